//! The one trait behind which a producer's names, order, defaults, settings and operations lie.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{ChangeFile, Context, Feed, Op};
use crate::config::{Settings, SourceSetting, Validity};
use crate::formats::{Fault, Field};
use crate::schema::{Type, column_key};
use crate::storage::ObjectInfo;
use crate::table::Ledger;
use crate::{Error, Result};

/// What a file's column is for, if it is not one of the table's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Role {
    /// It gives each row's operation.
    Op,
    Ignored,
    /// It gives each row's position in the source's log, as an array of
    /// [`POSITION_TYPE`](super::POSITION_TYPE).
    Position,
    /// It gives what this key column held before the change.
    OldKey(String),
    /// Where it is not absent, the row had the key that a delete with the same position has.
    MovedIn,
    /// It gives the time at which the source made each change, which only history keeps.
    CommitTime,
    /// Where it is true, the cell of this column keeps its stored value.
    Unchanged(String),
    /// It gives this column's values, which the producer has hashed already.
    Hashed(String),
}

/// A table's landing folder, as one listing found it.
pub struct Landing<'a> {
    pub settings: &'a Settings,
    /// Every change file, by its name in the ledger.
    pub files: &'a BTreeMap<String, ObjectInfo>,
    pub ledger: &'a Ledger,
}

pub struct WaitingFile<'a> {
    pub name: &'a str,
    /// False while it may still be growing.
    pub is_ready: bool,
    /// The table holds the rows of other content that had this name.
    pub is_overwritten: bool,
}

/// Why waiting files cannot be applied.
pub enum Holdup {
    /// The file at this position, and those after it, wait for what the text says.
    Wait(usize, String),
    /// No file is applied until a person acts.
    Block(Error),
}

pub trait Dialect: Sync {
    // Settings.

    fn settings(&self) -> &'static [SourceSetting] {
        &[]
    }

    /// Gives the general settings that the user has not set the producer's own values.
    fn apply_defaults(&self, _settings: &mut Settings) {}

    /// The name of a file beside the change files, in which the producer describes the table.
    fn metadata_file(&self) -> Option<&'static str> {
        None
    }

    /// The settings that such a file stands for. Unless the table is known to have this source, a
    /// file that is not clearly the producer's gives none.
    fn metadata_settings(
        &self,
        _content: &[u8],
        _is_known: bool,
    ) -> Result<BTreeMap<String, String>> {
        Ok(BTreeMap::new())
    }

    // Files.

    /// The schema that a landing folder of this name is for, if the producer spells it another way.
    fn schema_of_folder<'a>(&self, _folder: &'a str) -> Option<&'a str> {
        None
    }

    /// The positions of `names` in the order in which their files apply. They come in the order
    /// that the user gave or, in a landing folder, that `file_order` gives.
    fn order(&self, names: &[&str], _is_landing: bool) -> Vec<usize> {
        (0..names.len()).collect()
    }

    /// Whether a landing file goes before the others of its batch, for what it holds.
    fn goes_first(&self, _context: &mut Context, _file: &ChangeFile) -> bool {
        false
    }

    /// Whether a file's changes mean the same whatever other files its batch has. Only then can
    /// several steps each read a piece of a backlog.
    fn has_independent_files(&self) -> bool {
        true
    }

    /// Whether the files are a log that Lakewright itself writes. Each appears whole, under a higher
    /// name than all before it, and is of no use once it has been applied.
    fn is_own_log(&self) -> bool {
        false
    }

    /// Whether a file of this name has no rows, but an [`Alter`](crate::config::Alter) to carry out.
    fn alters_table(&self, _name: &str) -> bool {
        false
    }

    /// Whether a file of this name starts a copy of the whole source table.
    fn starts_full_load(&self, _name: &str) -> bool {
        false
    }

    /// What holds up the `waiting` files, which are in order.
    fn holdup(&self, _landing: &Landing, _waiting: &[WaitingFile]) -> Option<Holdup> {
        None
    }

    /// The files that `reload` is to skip, since a full load among the `waiting` ones replaces them.
    fn superseded<'a>(&self, _landing: &Landing<'a>, _waiting: &[String]) -> Vec<&'a String> {
        Vec::new()
    }

    /// Opens a batch's files in order, and adds a feed for each until one is refused.
    fn open_batch(
        &self,
        context: &mut Context,
        files: &[ChangeFile],
        feeds: &mut Vec<Feed>,
    ) -> Result<()> {
        files.iter().try_for_each(|file| self.open(context, file).map(|feed| feeds.push(feed)))
    }

    fn open(&self, context: &mut Context, file: &ChangeFile) -> Result<Feed> {
        let feed = context
            .open(file, |context, text| context.open_csv(file, text, context.csv_options()))?;
        Ok(Feed { default_op: file.op.unwrap_or_default(), ..feed })
    }

    // Columns.

    /// The role of the column with this [`column_key`]. `header` is empty if the file has none.
    fn role(&self, key: &str, is_first: bool, header: &[Arc<Field>])
    -> Result<Option<Role>, Fault>;

    /// Reads a cell of the column of operations.
    fn op(&self, text: &[u8]) -> Result<Op, Fault> {
        Op::named(text)
    }

    /// The type of a column that the producer adds to every table, by its [`column_key`].
    fn system_type(&self, _key: &str) -> Option<Type> {
        None
    }

    /// The columns of a table that keeps history.
    fn validity(&self) -> Validity {
        Validity::default()
    }

    /// Whether its changes say when the source made them, which may be long before they arrive.
    fn has_commit_times(&self) -> bool {
        false
    }

    /// The column in which a table stores each change's position, if it is its `order_by`.
    fn position_column(&self) -> Option<&'static str> {
        None
    }
}

/// The key column whose earlier value a file's column holds, by the setting `old_key_prefix`.
pub fn old_key_of<'a>(settings: &'a Settings, name: &str) -> Option<&'a String> {
    let prefix = settings.old_key_prefix.as_deref().filter(|prefix| !prefix.is_empty())?;
    let name = column_key(name);
    let is_key = settings.key.iter().any(|key| column_key(key) == name);
    let has_prefix = |key: &&String| column_key(&format!("{prefix}{}", key.trim())) == name;
    settings.key.iter().find(has_prefix).filter(|_| !is_key)
}
