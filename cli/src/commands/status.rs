//! `status`.

use std::time::Duration;

use clap::Args;
use lakewright_core::{Lake, Result, StatusEntry, TableName, TableState, TableStatus};
use lakewright_postgres::SlotStatus;
use serde::Serialize;

use super::report::no_tables;
use crate::flags;
use crate::terminal::{Terminal, count, grid, size, time};

const SHOWN_FILES: usize = 10;

/// Show each table's version, the files that wait for it, and what blocks it
///
/// It reads the waiting files to see whether one would be refused, and writes nothing.
#[derive(Args)]
#[command(
    after_help = "Examples:\n  lakewright status\n  lakewright status shop.orders --json\n  lakewright status --check --max-lag 5m"
)]
pub struct Status {
    /// schema.table [default: every table]
    table: Option<TableName>,

    /// Exit with status 1 if a table is blocked, late or has a catalog behind, if the landing zone
    /// is missing, or if a replication slot is late or lost
    #[arg(long)]
    check: bool,

    /// A table is late once a landing file has waited this long [default: 30m]
    #[arg(long, value_name = "DURATION", value_parser = flags::duration)]
    max_lag: Option<Duration>,
}

impl Status {
    pub fn run(self, lake: &Lake, terminal: &Terminal) -> Result<()> {
        let status = lake.status(self.table.as_ref())?;
        let max_lag = self.max_lag.unwrap_or(TableState::DEFAULT_MAX_LAG);
        let mut slots = lakewright_postgres::slots(lake)?;
        slots.retain(|slot| self.table.as_ref().is_none_or(|table| slot.tables.contains(table)));
        terminal.warnings(&status.warnings);
        terminal.warnings(&Vec::from_iter(slots.iter().filter_map(SlotStatus::warning)));
        let slot_of = |table| slots.iter().find(|slot| slot.tables.contains(table));
        let entries =
            status.tables.iter().map(|entry| Entry { entry, slot: slot_of(&entry.status.table) });
        terminal.result(&Vec::from_iter(entries), || {
            if status.tables.is_empty() && slots.is_empty() {
                return no_tables(lake);
            }
            let tables = status.by_state(max_lag);
            let header = ["TABLE", "VERSION>", "LAST COMMIT", "WAITING>", "OLDEST>", "STATE"];
            let rows =
                tables.iter().map(|(state, entry)| row(&entry.status, status.lag(entry), *state));
            let notes = tables.iter().flat_map(|(_, entry)| notes(&entry.status));
            let notes: Vec<_> = slots.iter().map(slot_note).chain(notes).collect();
            format!("{}\n\n{}", grid(&header, rows), notes.join("\n")).trim_end().into()
        })?;
        if !self.check {
            return Ok(());
        }
        status.check(max_lag)?;
        slots.iter().try_for_each(|slot| slot.check(max_lag))
    }
}

/// In JSON, a table with the slot that feeds it.
#[derive(Serialize)]
struct Entry<'a> {
    #[serde(flatten)]
    entry: &'a StatusEntry,
    #[serde(skip_serializing_if = "Option::is_none")]
    slot: Option<&'a SlotStatus>,
}

fn slot_note(status: &SlotStatus) -> String {
    let SlotStatus { slot, database, lag_bytes, lag_seconds, retained_bytes, error, .. } = status;
    let state = match (lag_bytes, lag_seconds, retained_bytes) {
        (Some(bytes), Some(seconds), Some(retained)) => {
            format!(
                "{} and {seconds} s behind, holding {} of the log",
                size(*bytes),
                size(*retained)
            )
        }
        _ => error.clone().unwrap_or_else(|| "not made yet".to_owned()),
    };
    format!("slot {slot} of {database}: {state}")
}

fn row(status: &TableStatus, lag: Option<Duration>, state: TableState) -> Vec<String> {
    // The largest unit is enough, as in `3h`.
    let age = |lag| humantime::format_duration(lag).to_string().split(' ').take(1).collect();
    vec![
        status.table.to_string(),
        status.version.map_or("-".into(), |version| version.to_string()),
        status.last_commit.map_or("-".into(), time),
        count(status.waiting as u64),
        lag.map_or("-".into(), age),
        state.to_string(),
    ]
}

fn notes(status: &TableStatus) -> Vec<String> {
    let TableStatus { table, blocked, held, skipped, bad_rows, .. } = status;
    let mut notes = Vec::from_iter(blocked.iter().map(|why| format!("{table} is blocked: {why}")));
    notes.extend(held.iter().map(|why| format!("{table} waits: {why}")));
    notes.extend(status.catalogs_behind.iter().map(|behind| format!("{table}: {behind}")));
    let skips = skipped.iter().map(|file| format!("{table} skipped {file:?}"));
    let lists = bad_rows.iter().map(|bad| {
        format!(
            "{table} left out bad rows of {:?}: {}{}",
            bad.file,
            count(bad.count),
            bad.list.as_ref().map(|list| format!(", listed in {list}")).unwrap_or_default()
        )
    });
    notes.extend(skips.take(SHOWN_FILES).chain(lists.take(SHOWN_FILES)));
    if skipped.len().max(bad_rows.len()) > SHOWN_FILES {
        notes.push(format!("{table} has more of these; --json lists them all"));
    }
    notes
}
