//! Flags that several commands share, and their values.

use std::time::Duration;

use bytesize::ByteSize;
use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, Utc};
use clap::Args;
use lakewright_core::{Confirm, Lake, Result, SettingEdits, TableName};

use crate::terminal::Terminal;

const MIN_LIMIT: ByteSize = ByteSize::mb(16);

/// The flags that set a table's settings.
#[derive(Args)]
#[command(next_help_heading = "Table settings (stored in the table)")]
pub struct TableFlags {
    /// The columns that tell rows apart, with commas between them
    #[arg(long, value_name = "COLUMNS")]
    key: Option<String>,

    /// Insert every upsert, with no look-up
    #[arg(long)]
    append: bool,

    /// The producer's dialect: native, dms, debezium, fivetran, fabric or replica
    #[arg(long, value_name = "SOURCE")]
    source: Option<String>,

    /// Declare a column's type rather than have it inferred, as in amount:decimal(10,2)
    #[arg(long = "column", value_name = "NAME:TYPE")]
    columns: Vec<String>,

    /// Any setting, such as deletes=soft or order_by=updated_at; `describe --json` shows them all
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = setting)]
    settings: Vec<(String, String)>,

    /// Do not ask before switching history off, or merge-on-read on where Athena reads the lake
    #[arg(long)]
    yes: bool,
}

impl TableFlags {
    /// Agrees with --yes. Without it, asks a user at a terminal, and refuses elsewhere.
    pub fn confirm(&self, terminal: &Terminal) -> Confirm {
        let yes = self.yes;
        terminal.prompt().filter(|_| !yes).unwrap_or_else(|| Confirm::new(move |_| yes))
    }

    /// The edits, once a user at a terminal has agreed to those that cannot be undone.
    pub fn confirmed(
        self,
        lake: &Lake,
        table: &TableName,
        terminal: &Terminal,
    ) -> Result<SettingEdits> {
        let prompt = terminal.prompt().filter(|_| !self.yes);
        let settings = self.into_settings();
        if let Some(prompt) = prompt {
            lake.confirm_settings(table, &settings, &prompt)?;
        }
        Ok(settings)
    }

    fn into_settings(self) -> SettingEdits {
        let named = [
            ("key", self.key),
            ("append", self.append.then(|| "true".into())),
            ("source", self.source),
        ];
        let named = named.into_iter().filter_map(|(name, value)| Some((name, value?)));
        let named = named.chain(self.columns.into_iter().map(|column| ("columns", column)));
        named.fold(self.settings.into(), |edits, (name, value)| edits.set(name, value))
    }
}

#[derive(Args)]
pub struct DryRun {
    /// Do all the work and report it, but write nothing to the lake
    #[arg(long)]
    dry_run: bool,
}

impl DryRun {
    /// The lake to work on.
    pub fn lake(&self, lake: &Lake) -> Result<Lake> {
        if self.dry_run { lake.dry_run() } else { Ok(lake.clone()) }
    }
}

pub fn setting(text: &str) -> Result<(String, String), String> {
    let (name, value) = text.split_once('=').ok_or("write NAME=VALUE, such as deletes=soft")?;
    Ok((name.trim().to_owned(), value.to_owned()))
}

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    humantime::parse_duration(text)
        .map_err(|_| "write a number and its unit, such as 7d, 36h or 10s")
}

pub fn time(text: &str) -> Result<DateTime<Utc>, &'static str> {
    let text = text.replacen(' ', "T", 1);
    let local = || NaiveDateTime::parse_from_str(&text, "%FT%R").or_else(|_| text.parse());
    let midnight = || text.parse().map(|date: NaiveDate| date.and_time(NaiveTime::MIN));
    text.parse().or_else(|_| local().or_else(|_| midnight()).map(|time| time.and_utc())).map_err(
        |_| "write a time such as 2026-03-01, '2026-03-01 09:00' or 2026-03-01T09:00:00+01:00",
    )
}

pub fn limit(text: &str) -> Result<usize, String> {
    match text.parse::<ByteSize>() {
        Ok(size) if size >= MIN_LIMIT => Ok(usize::try_from(size.as_u64()).unwrap_or(usize::MAX)),
        _ => Err(format!("write a size of at least {}, such as 1GB", MIN_LIMIT.display().si())),
    }
}
