//! A table of a source database, as its producer describes it.

use crate::schema::Type;

#[derive(Clone, Debug)]
pub struct SourceTable {
    pub columns: Vec<SourceColumn>,
    /// The positions of the key's columns.
    pub key: Vec<usize>,
}

#[derive(Clone, Debug)]
pub struct SourceColumn {
    /// It stays with the column through a rename, and is never that of another.
    pub id: i32,
    pub name: String,
    pub ty: Type,
    /// What it holds in the rows that are older than itself, spelled as for a
    /// [`ChangeWriter`](super::ChangeWriter).
    pub default: Option<Vec<u8>>,
}

impl SourceTable {
    pub(super) fn key_names(&self) -> impl Iterator<Item = &str> {
        self.key.iter().map(|position| &*self.columns[*position].name)
    }
}
