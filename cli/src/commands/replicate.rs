//! `replicate`.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use clap::Args;
use lakewright_core::{Lake, Report, Result, TableName};
use lakewright_postgres::{Event, Options};
use serde_json::json;

use super::report::describe;
use crate::terminal::{Terminal, count};
use crate::{flags, signals};

/// Copy a PostgreSQL database's tables into the lake, then their changes
///
/// It makes a publication and a replication slot, catches up, and ends. Until the slot is dropped,
/// the server keeps its log for the next run. A table that cannot be followed blocks no other; the
/// exit status is then 3.
#[derive(Args)]
#[command(after_help = "\
Examples:
  lakewright replicate postgres://reader@db/shop --tables 'public.*'
  lakewright replicate postgres://reader@db/shop --watch
  lakewright replicate postgres://reader@db/shop --drop-slot")]
pub struct Replicate {
    /// postgres://USER@HOST:PORT/DATABASE, with libpq's parameters such as ?sslmode=require
    url: String,

    /// Names such as public.orders,sales.* [default: those of the last run, or else all]
    #[arg(long, value_delimiter = ',', value_name = "NAMES")]
    tables: Vec<String>,

    /// The name of the replication slot, and of the publication
    #[arg(long, default_value = "lakewright", value_name = "NAME")]
    slot: String,

    /// A reference to the password, such as env:NAME [default: $PGPASSWORD, or ~/.pgpass]
    #[arg(long, value_name = "REFERENCE")]
    password_secret: Option<String>,

    /// Keep running, and apply changes as they are committed
    #[arg(long)]
    watch: bool,

    /// How long a watch rests once it has caught up
    #[arg(long, requires = "watch", default_value = "5s", value_name = "DURATION")]
    #[arg(value_parser = flags::duration)]
    interval: Duration,

    /// Leave the change files in the landing zone, for `sync` or a deployment to merge
    #[arg(long)]
    land_only: bool,

    /// Drop the slot and the publication, and end; the lake's tables stay
    #[arg(long, conflicts_with_all = ["watch", "land_only"])]
    drop_slot: bool,
}

/// What a run has done to one table.
#[derive(Default)]
struct Outcome {
    landed_files: usize,
    merged: Option<Report>,
}

impl Replicate {
    pub fn run(self, lake: &Lake, terminal: &Terminal) -> Result<()> {
        let mut options = Options::default();
        (options.tables, options.slot) = (self.tables, self.slot);
        (options.password_secret, options.land_only) = (self.password_secret, self.land_only);
        if self.drop_slot {
            return drop_slot(lake, &self.url, &options, terminal);
        } else if self.watch {
            (options.watch, options.stop) = (Some(self.interval), signals::on_terminate()?);
            return watch(lake, &self.url, &options, &terminal.with_times());
        }
        let (outcomes, errors) =
            (Mutex::new(BTreeMap::<_, Outcome>::new()), Mutex::new(Vec::new()));
        let ended = lakewright_postgres::replicate(lake, &self.url, &options, &|event| {
            let mut outcomes = outcomes.lock().unwrap_or_else(PoisonError::into_inner);
            match event {
                Event::Landed { table, files } => {
                    outcomes.entry(table.clone()).or_default().landed_files += files
                }
                Event::Merged(report) => {
                    match &mut outcomes.entry(report.table.clone()).or_default().merged {
                        Some(sum) => sum.add(report.clone()),
                        none => *none = Some(report.clone()),
                    }
                }
                Event::Error(error) => {
                    errors.lock().unwrap_or_else(PoisonError::into_inner).push(error.clone())
                }
                event => show_progress(terminal, event),
            }
        });
        let outcomes = outcomes.into_inner().unwrap_or_else(PoisonError::into_inner);
        let errors = errors.into_inner().unwrap_or_else(PoisonError::into_inner);
        if !outcomes.is_empty() || (ended.is_ok() && errors.is_empty()) {
            let json = Vec::from_iter(outcomes.iter().map(|(table, it)| it.json(table)));
            let lines = Vec::from_iter(outcomes.iter().map(|(table, it)| it.text(table)));
            let text = || {
                if lines.is_empty() { "No table has changed.".to_owned() } else { lines.join("\n") }
            };
            terminal.result(&json, text)?;
        }
        errors.iter().for_each(|error| terminal.fail(error));
        ended
    }
}

impl Outcome {
    fn json(&self, table: &TableName) -> serde_json::Value {
        let mut json =
            self.merged.as_ref().map_or_else(|| json!({"table": table}), |report| json!(report));
        json["landed_files"] = self.landed_files.into();
        json
    }

    fn text(&self, table: &TableName) -> String {
        let landed = || format!("{table}: files landed: {}", count(self.landed_files as u64));
        self.merged.as_ref().map_or_else(landed, describe)
    }
}

fn watch(lake: &Lake, url: &str, options: &Options, terminal: &Terminal) -> Result<()> {
    let print = |table, outcome: Outcome| {
        let printed = terminal.result(&outcome.json(&table), || outcome.text(&table));
        printed.unwrap_or_else(|error| terminal.error(&error));
    };
    lakewright_postgres::replicate(lake, url, options, &|event| match event {
        Event::Landed { table, files } if options.land_only => {
            print(table.clone(), Outcome { landed_files: files, merged: None });
        }
        Event::Merged(report) => _ = terminal.result(report, || describe(report)),
        Event::Error(error) => terminal.error(error),
        event => show_progress(terminal, event),
    })
}

fn drop_slot(lake: &Lake, url: &str, options: &Options, terminal: &Terminal) -> Result<()> {
    let dropped =
        lakewright_postgres::drop_slot(lake, url, options, &|it| show_progress(terminal, it))?;
    let slot = &options.slot;
    terminal.result(&json!({"slot": slot, "dropped": dropped}), || match dropped {
        true => format!("The slot {slot} is dropped."),
        false => format!("The database has no slot {slot}."),
    })
}

fn show_progress(terminal: &Terminal, event: Event) {
    match event {
        Event::Warning(warning) => terminal.warning(warning),
        Event::Copying { table, rows, estimated_rows } => {
            terminal.bars().set(table, rows, estimated_rows)
        }
        Event::Copied(table) => terminal.bars().remove(table),
        _ => {}
    }
}
