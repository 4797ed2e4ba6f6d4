//! How far each of a lake's slots is behind its database.

use std::time::Duration;

use bytesize::ByteSize;
use lakewright_core::{Error, Lake, Result, TableName, replica};
use serde::Serialize;

use crate::log::{self, Snapshot};
use crate::session::Server;
use crate::set_up;
use crate::slot::{Facts, Slot};
use crate::state::State;

/// A slot that holds more of the log is warned of.
const MUCH_LOG_BYTES: u64 = 1_000_000_000;

#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct SlotStatus {
    pub slot: String,
    /// The database's URL, with no password.
    pub database: String,
    #[serde(skip)]
    pub tables: Vec<TableName>,
    /// How much the server has logged since the last change that was landed.
    pub lag_bytes: Option<u64>,
    /// How long ago that was, or 0 if it has logged nothing since.
    pub lag_seconds: Option<u64>,
    /// How much of the log the server keeps for the slot.
    pub retained_bytes: Option<u64>,
    /// How much more it may log before it gives the slot up, if it has a limit.
    pub safe_bytes: Option<u64>,
    /// Why the figures are missing: the server cannot be asked, or the slot is lost.
    pub error: Option<String>,
}

/// Asks the server of each slot that feeds the lake.
pub fn slots(lake: &Lake) -> Result<Vec<SlotStatus>> {
    let status = |(slot, state): (String, State)| {
        let (database, tables) =
            (state.address.to_string(), state.tables.keys().cloned().collect());
        let mut status = SlotStatus { slot, database, tables, ..SlotStatus::default() };
        status.error = measure(lake, &state, &mut status).err().map(|error| error.to_string());
        status
    };
    Ok(replica::states(lake)?.into_iter().map(status).collect())
}

fn measure(lake: &Lake, state: &State, status: &mut SlotStatus) -> Result<()> {
    crate::slot::check_name(&status.slot)?;
    let session =
        Server::new(state.address.clone(), None, state.password_secret.as_deref(), &lake.options)?
            .connect()?;
    set_up::check_identity(state, &Facts::read(&session)?)?;
    let found = Slot::find(&session, &status.slot)?;
    // A run commits before it advances the slot, so the state must be the newer of the two.
    let newer = replica::states::<State>(lake)?.into_iter().find(|(name, _)| *name == status.slot);
    let Some(progress) = newer.and_then(|(_, state)| state.progress) else { return Ok(()) };
    let slot = Slot::check(found, &session, &status.slot, progress.position)?;
    let lag_bytes = log::flushed(&session)?.0.saturating_sub(progress.position.0);
    let lag_micros = Snapshot::current(&session)?.time_micros - progress.time_micros;
    let count = |count: i64| count.max(0).unsigned_abs();
    status.lag_bytes = Some(lag_bytes);
    status.lag_seconds = Some(if lag_bytes == 0 { 0 } else { count(lag_micros) / 1_000_000 });
    (status.retained_bytes, status.safe_bytes) =
        (slot.retained_bytes.map(count), slot.safe_bytes.map(count));
    Ok(())
}

impl SlotStatus {
    /// Set if the slot holds much of the log, or half of what the server allows it.
    pub fn warning(&self) -> Option<String> {
        let (slot, retained_bytes) = (&self.slot, self.retained_bytes?);
        let size = |bytes| ByteSize(bytes).display().si();
        let danger = match self.safe_bytes {
            Some(safe_bytes) if safe_bytes <= retained_bytes => {
                format!("is lost after {} more", size(safe_bytes))
            }
            _ if retained_bytes >= MUCH_LOG_BYTES => "may fill the server's disk".to_owned(),
            _ => return None,
        };
        Some(format!(
            "the slot {slot} holds {} of the log, and {danger}; run `replicate`, or end it with --drop-slot",
            size(retained_bytes)
        ))
    }

    /// Fails if the slot is lost or out of reach, is warned of, or is `max_lag` behind.
    pub fn check(&self, max_lag: Duration) -> Result<()> {
        let late = self.lag_seconds.filter(|seconds| *seconds > 0 && *seconds >= max_lag.as_secs());
        let late =
            late.map(|seconds| format!("the slot {} is {seconds} seconds behind", self.slot));
        self.error
            .clone()
            .or_else(|| self.warning())
            .or(late)
            .map_or(Ok(()), |it| Err(Error::failed(it)))
    }
}
