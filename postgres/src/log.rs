//! Places in the write-ahead log, and which transactions a snapshot sees.

use std::fmt;
use std::time::{Duration, Instant};

use lakewright_core::Result;
use serde::{Deserialize, Serialize};

use crate::options::Caller;
use crate::session::Session;

const POLL: Duration = Duration::from_millis(20);
/// A wait that takes longer is explained.
const PATIENCE: Duration = Duration::from_secs(5);

/// A log sequence number. A query gives one as its distance from `0/0`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Lsn(pub u64);

impl fmt::Display for Lsn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:X}/{:X}", self.0 >> 32, self.0 as u32)
    }
}

/// A transaction that has committed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Transaction {
    pub id: u32,
    /// Where its commit record starts.
    pub commit: Lsn,
    pub time_micros: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    /// The first transaction id that had not been given out.
    next_id: u64,
    running: Vec<u64>,
    /// Every commit that it sees lies before this.
    pub end: Lsn,
    pub time_micros: i64,
}

impl Snapshot {
    /// That of the session's transaction.
    pub fn current(session: &Session) -> Result<Self> {
        session.value(
            "json_build_object(
                'next_id', pg_snapshot_xmax(pg_current_snapshot())::text::numeric,
                'running', ARRAY(SELECT pg_snapshot_xip(pg_current_snapshot())::text::numeric),
                'end', pg_current_wal_insert_lsn() - '0/0',
                'time_micros', (extract(epoch FROM clock_timestamp()) * 1000000)::bigint)",
        )
    }

    /// The log has only the low half of an id, which wraps around. A crash may also give an id out
    /// again, so the commit's place counts too.
    pub fn sees(&self, transaction: &Transaction) -> bool {
        transaction.commit < self.end
            && (transaction.id.wrapping_sub(self.next_id as u32) as i32) < 0
            && !self.running.iter().any(|id| *id as u32 == transaction.id)
    }
}

/// How far the log is on disk, which is as far as a slot reads.
pub fn flushed(session: &Session) -> Result<Lsn> {
    session.value("pg_current_wal_flush_lsn() - '0/0'")
}

/// Waits until the log is on disk up to `end`. An asynchronous commit is visible before that, and
/// a crash could take back what the lake has seen of it.
pub fn flush(session: &Session, end: Lsn, caller: &Caller) -> Result<()> {
    if flushed(session)? < end {
        // The server soon writes out a commit, and with it all that came before.
        session.run("SELECT pg_current_xact_id()")?;
        while flushed(session)? < end {
            caller.ensure_running()?;
            caller.rest(POLL);
        }
    }
    Ok(())
}

/// Waits for every transaction that has begun to write.
pub fn wait_for_writers(session: &Session, caller: &Caller) -> Result<()> {
    let start = Instant::now();
    // A snapshot lists no id above the last that has ended, so this ends one.
    let own: String = session.value("pg_current_xact_id()::text")?;
    while !session.value::<bool>(&format!("pg_snapshot_xmin(pg_current_snapshot()) > '{own}'"))? {
        if start.elapsed() > PATIENCE {
            caller.warn(
                "a new table is copied once the open transactions end; pg_stat_activity lists them",
            );
        }
        caller.ensure_running()?;
        caller.rest(POLL);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_snapshot_sees_the_transactions_that_had_ended_although_their_ids_wrap_around() {
        let next_id = (1 << 32) + 10;
        let snapshot =
            Snapshot { next_id, running: vec![next_id - 2], end: Lsn(100), time_micros: 0 };
        let sees =
            |id, commit| snapshot.sees(&Transaction { id, commit: Lsn(commit), time_micros: 0 });
        assert_eq!(
            [u32::MAX, 7, 8, 9, 10].map(|id| sees(id, 99)),
            [true, true, false, true, false]
        );
        assert!(!sees(7, 100));
    }
}
