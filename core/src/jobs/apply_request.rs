//! The request of `apply`.

use serde::{Deserialize, Serialize};

use crate::changes::{ArrowInput, Op};

/// One commit from the files that a user names.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Apply {
    /// Paths or URLs, in the order in which they apply. Each is a file, a folder, a glob or a table.
    pub files: Vec<String>,
    /// Rows that are given in memory, which apply after the files. They cannot be sent to a step in
    /// another process.
    #[serde(skip)]
    pub streams: Vec<ArrowInput>,
    pub op: Option<Op>,
    /// Names and values, as `--set` takes them.
    pub settings: Vec<(String, String)>,
    /// The files' rows take the place of all stored ones.
    pub replace: bool,
    pub batch_id: Option<String>,
    /// Tells one command from another, where stage is called several times for each.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) command: Option<uuid::Uuid>,
}
