//! What the page of one table shows besides its figures.

use serde::Serialize;

use super::figures::TableFigures;
use crate::Result;
use crate::api::{Description, HistoryEntry, HistoryOptions};
use crate::catalog::{Client, Engine, Setup};
use crate::table::Lake;

const SHOWN_VERSIONS: usize = 60;
const ENGINES: [(&str, Engine); 6] = [
    ("DuckDB", Engine::DuckDb),
    ("PyIceberg", Engine::PyIceberg),
    ("Spark", Engine::Spark),
    ("Trino", Engine::Trino),
    ("Snowflake", Engine::Snowflake),
    ("Dremio", Engine::Dremio),
];

#[derive(Default, Serialize)]
pub(super) struct Details {
    /// The command that gets past the file at fault.
    skip: Option<String>,
    description: Option<Description>,
    /// Newest first.
    versions: Vec<HistoryEntry>,
    /// The most rows that one of those changed.
    most_changed: u64,
    /// Each engine's name, and the text that attaches it or why there is none.
    engines: Vec<(&'static str, String)>,
}

pub(super) fn details(
    lake: &Lake,
    table: &TableFigures,
    client: Option<&Client>,
    own_url: Option<&str>,
) -> Result<Details> {
    let name = &table.status.table;
    // A file's name is users' text, and this line is meant for a shell.
    let skip =
        |file: &String| format!("lakewright skip {name} -- '{}'", file.replace('\'', r"'\''"));
    let mut details =
        Details { skip: table.status.blocked_by.as_ref().map(skip), ..Details::default() };
    if table.summary.is_none() {
        return Ok(details);
    }
    details.description = Some(lake.describe(name)?);
    details.versions =
        lake.history(name, &HistoryOptions { limit: Some(SHOWN_VERSIONS) })?.versions;
    let changed = details
        .versions
        .iter()
        .map(|it| it.counts.inserted + it.counts.updated + it.counts.deleted);
    details.most_changed = changed.max().unwrap_or(0);
    let stored_url = lake.config()?.rest.and_then(|rest| rest.url);
    let mut setup = Setup::new(lake, stored_url.as_deref().or(own_url), "lake")?;
    if let Some(client) = client {
        setup = setup.client(client.clone(), None);
    }
    let text = |engine| setup.text(engine).unwrap_or_else(|error| error.to_string());
    details.engines = ENGINES.map(|(name, engine)| (name, text(engine))).into();
    Ok(details)
}
