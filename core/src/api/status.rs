//! `status`.

use std::collections::BTreeSet;
use std::fmt;
use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::Serialize;

use super::landing_check::LandingCheck;
use super::replica;
use super::table_command::Warnings;
use crate::host::TASK_MEMORY_BYTES;
use crate::landing::Zone;
use crate::schema::TableName;
use crate::steps::{self, TableStatus};
use crate::table::{Lake, Table};
use crate::{Error, Result};

/// What [`Lake::status`] found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LakeStatus {
    /// The tables that exist, and those for which landing files wait, in order of name.
    pub tables: Vec<StatusEntry>,
    /// About the landing zone.
    pub warnings: Vec<String>,
    /// Whether the landing zone is a folder that is gone, or has lost all the files that it had.
    pub landing_missing: bool,
    /// When this was found.
    pub time: DateTime<Utc>,
}

/// How a table is doing. The worst comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum TableState {
    /// A person must act.
    Blocked,
    LandingMissing,
    /// A landing file has waited for too long.
    Late,
    CatalogBehind,
    /// Files wait although nothing is wrong with them.
    Held,
    /// Files wait for the next sync.
    Behind,
    UpToDate,
}

/// One table of a [`LakeStatus`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct StatusEntry {
    #[serde(flatten)]
    pub status: TableStatus,
    /// The table has had landing files, and its landing folder is now missing.
    pub landing_missing: bool,
}

impl TableState {
    /// How long a landing file may wait before its table is late, as in the clouds' alarms.
    pub const DEFAULT_MAX_LAG: Duration = Duration::from_mins(30);

    pub fn is_problem(self) -> bool {
        self <= Self::CatalogBehind
    }
}

impl fmt::Display for TableState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Blocked => "blocked",
            Self::LandingMissing => "landing missing",
            Self::Late => "late",
            Self::CatalogBehind => "catalog behind",
            Self::Held => "held",
            Self::Behind => "behind",
            Self::UpToDate => "up to date",
        })
    }
}

impl LakeStatus {
    /// How long the table's oldest landing file has waited, in whole seconds.
    pub fn lag(&self, entry: &StatusEntry) -> Option<Duration> {
        let waited = self.time - entry.status.waiting_since?;
        Some(Duration::from_secs(waited.num_seconds().max(0) as u64))
    }

    /// The tables with their states, the worst first.
    pub fn by_state(&self, max_lag: Duration) -> Vec<(TableState, &StatusEntry)> {
        let state = |entry: &StatusEntry| match &entry.status {
            TableStatus { blocked: Some(_), .. } => TableState::Blocked,
            _ if entry.landing_missing => TableState::LandingMissing,
            _ if self.lag(entry).is_some_and(|lag| lag >= max_lag) => TableState::Late,
            status if !status.catalogs_behind.is_empty() => TableState::CatalogBehind,
            TableStatus { held: Some(_), .. } => TableState::Held,
            TableStatus { waiting: 1.., .. } => TableState::Behind,
            _ => TableState::UpToDate,
        };
        let mut tables: Vec<_> = self.tables.iter().map(|entry| (state(entry), entry)).collect();
        tables.sort_by_key(|(state, _)| *state);
        tables
    }

    /// Fails if the landing zone is missing, or if a table has a [problem](TableState::is_problem).
    pub fn check(&self, max_lag: Duration) -> Result<()> {
        let mut problems = self.by_state(max_lag);
        problems.retain(|(state, _)| state.is_problem());
        match &problems[..] {
            _ if self.landing_missing => Err(Error::failed("the landing zone is missing")),
            [] => Ok(()),
            [(state, entry)] => Err(Error::failed(format!("{}: {state}", entry.status.table))),
            _ => Err(Error::failed(format!("{} tables have a problem", problems.len()))),
        }
    }
}

impl Warnings for LakeStatus {
    fn warnings(&mut self) -> &mut Vec<String> {
        &mut self.warnings
    }
}

impl Lake {
    /// Gives the version of a table, or of every table, the files that wait for it, and what
    /// blocks it. It reads the waiting files to see whether one would be refused, and writes
    /// nothing.
    pub fn status(&self, table: Option<&TableName>) -> Result<LakeStatus> {
        self.on_tables("status", table, |lake| status(lake, table))
    }
}

fn status(lake: &Lake, only: Option<&TableName>) -> Result<LakeStatus> {
    let zone = Zone::find(lake)?;
    let lake = &zone.as_ref().map_or_else(|| lake.clone(), |zone| zone.attached_to(lake));
    let listed = zone.as_ref().map(Zone::tables).transpose()?.unwrap_or_default();
    let mut blocked_replicas = replica::blocked_tables(lake)?;
    let (names, mut warnings) = match only {
        Some(table) => (BTreeSet::from([table.clone()]), Vec::new()),
        None => {
            let names = listed.names.iter().cloned().chain(Table::list(&lake.storage)?);
            (names.chain(blocked_replicas.keys().cloned()).collect(), listed.warnings)
        }
    };
    let check = zone.map(|zone| LandingCheck::of(lake, &zone, &listed.names, &names));
    let check = check.transpose()?.unwrap_or_default();

    // Each table may read a batch of files, so they share the memory and the disk.
    let requests = lake.host.requests(&*lake.storage).holding(TASK_MEMORY_BYTES as u64);
    let mut shared = lake.clone();
    shared.host = lake.host.share(requests.width().min(names.len()).max(1));
    let of = |name| steps::status(&shared, name).map_err(|error| error.in_table(name));
    let mut tables = Vec::new();
    for (name, mut status) in names.iter().zip(requests.map(&names, of)?) {
        status.blocked = status.blocked.or(blocked_replicas.remove(name));
        if status.version.is_some() || status.waiting > 0 || status.blocked.is_some() {
            tables.push(StatusEntry { status, landing_missing: check.missing.contains(name) });
        }
    }
    if let Some(table) = only.filter(|_| tables.is_empty()) {
        lake.existing(&lake.table(table))?;
    }
    let landing_missing = check.is_zone_missing;
    warnings.extend(check.into_warnings());
    Ok(LakeStatus { tables, warnings, landing_missing, time: lake.host.now() })
}
