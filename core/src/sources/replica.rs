//! The files in which Lakewright lands a database's changes. `docs/format.md` describes them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{
    ChangeFile, Context, Dialect, Feed, Holdup, Landing, Reach, Role, Truncate, WaitingFile,
};
use crate::config::Settings;
use crate::formats::{Content, Fault, Field};
use crate::{Error, Result, format};

pub const ROWS_SUFFIX: &str = ".parquet";
pub const ALTER_SUFFIX: &str = ".alter.json";
pub const TRUNCATE_SUFFIX: &str = ".truncate.json";

/// The start of the name of every column that is not the table's.
pub const OWN_PREFIX: &str = "_lakewright.";
pub const OP_COLUMN: &str = "_lakewright.op";
pub const TIME_COLUMN: &str = "_lakewright.time";
/// The name of one of the table's columns follows each of these.
pub const OLD_KEY_PREFIX: &str = "_lakewright.old.";
pub const UNCHANGED_PREFIX: &str = "_lakewright.unchanged.";
pub const HASHED_PREFIX: &str = "_lakewright.hashed.";

/// The content of a file that removes every row.
#[derive(Serialize, Deserialize)]
pub struct TruncateFile {
    pub time_micros: i64,
}

pub(super) struct Replica;

impl Dialect for Replica {
    /// A lake's defaults for other producers' text must not change a database's values.
    fn apply_defaults(&self, settings: &mut Settings) {
        (settings.null, settings.unchanged, settings.date_format) = Default::default();
        (settings.null_list, settings.old_key_prefix, settings.path_columns) = Default::default();
    }

    fn order(&self, names: &[&str], _: bool) -> Vec<usize> {
        let mut positions: Vec<_> = (0..names.len()).collect();
        positions.sort_by_key(|position| names[*position]);
        positions
    }

    fn is_own_log(&self) -> bool {
        true
    }

    fn alters_table(&self, name: &str) -> bool {
        name.ends_with(ALTER_SUFFIX)
    }

    /// The ledger forgets the files that are gone, so one that comes back is known by its name.
    fn holdup(&self, landing: &Landing, waiting: &[WaitingFile]) -> Option<Holdup> {
        let (newest, _) = landing.ledger.iter().rfind(|(_, entry)| entry.state.is_applied())?;
        let name = waiting.first().map(|file| file.name).filter(|name| *name <= &**newest)?;
        let refusal =
            Error::refused(format!("{name:?} is no newer than {newest:?}, which is applied"));
        Some(Holdup::Block(refusal.with_remedy("remove it").blaming(name)))
    }

    fn open(&self, context: &mut Context, file: &ChangeFile) -> Result<Feed> {
        let input = file.input();
        if file.name.ends_with(TRUNCATE_SUFFIX) {
            let json = std::io::read_to_string(input.open()?).map_err(|it| input.unreadable(it))?;
            let TruncateFile { time_micros } =
                format::decode(json.as_bytes()).map_err(|error| input.refuse(error))?;
            let reach = Reach::All { position: None, micros: Some(time_micros) };
            let truncates = vec![Truncate { position: 0, rows_before: 0, reach }];
            return Ok(Feed { truncates, ..Feed::default() });
        }
        let Content::Typed(rows) = context.unpack(file)? else {
            let refusal =
                input.refuse("the table is a replica, and `replicate` did not write this");
            return Err(refusal.with_remedy("make the change in the source database"));
        };
        let header = rows.header().unwrap_or_default();
        let has = |prefix| header.iter().any(|field| field.name.starts_with(prefix));
        let moves_unchanged_cells = has(OLD_KEY_PREFIX) && has(UNCHANGED_PREFIX);
        Ok(Feed { rows: Some(rows), moves_unchanged_cells, ..Feed::default() })
    }

    fn role(&self, key: &str, _: bool, _: &[Arc<Field>]) -> Result<Option<Role>, Fault> {
        let after = |prefix| key.strip_prefix(prefix).map(str::to_owned);
        Ok(match key {
            OP_COLUMN => Some(Role::Op),
            TIME_COLUMN => Some(Role::CommitTime),
            _ => after(OLD_KEY_PREFIX)
                .map(Role::OldKey)
                .or_else(|| after(UNCHANGED_PREFIX).map(Role::Unchanged))
                .or_else(|| after(HASHED_PREFIX).map(Role::Hashed)),
        })
    }

    fn has_commit_times(&self) -> bool {
        true
    }
}
