//! A table's columns and storage, and what a change of those means for its rows.
//!
//! The log has no DDL, so the catalog is read before each batch and compared with the last reading.
//! Whatever may have changed rows unseen, or leaves a doubt about which column is which, calls for a
//! new copy of the table.

use lakewright_core::replica::{SourceColumn, SourceTable};
use serde::{Deserialize, Serialize};

use crate::values::{Converter, SourceType};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shape {
    pub oid: u32,
    /// The id of its place in the publication. It gets another if it is taken out and put back.
    pub membership: Option<u32>,
    pub is_partitioned: bool,
    /// The ids of the table and of its partitions, each with that of its file. A rewrite and a truncate
    /// make a new file.
    pub storage: Vec<(u32, u32)>,
    /// The highest number that any column has had.
    last_number: i16,
    pub key: Vec<i16>,
    /// In the order of their numbers.
    pub columns: Vec<Column>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Column {
    pub number: i16,
    pub name: String,
    /// It changes with any edit of the column.
    revision: String,
    /// What it holds in the rows that are older than itself.
    pub default: Option<String>,
    /// Each partition has a default of its own.
    has_unknown_default: bool,
    #[serde(rename = "type")]
    pub ty: SourceType,
    /// What the text of its values depends on: an enum's labels, or a composite's fields.
    labels: Vec<String>,
}

impl Shape {
    pub fn position(&self, number: i16) -> Option<usize> {
        self.columns.binary_search_by_key(&number, |column| column.number).ok()
    }

    fn column(&self, number: i16) -> Option<&Column> {
        self.position(number).map(|position| &self.columns[position])
    }

    pub fn key_positions(&self) -> Vec<usize> {
        self.key.iter().filter_map(|number| self.position(*number)).collect()
    }

    pub fn has_part(&self, oid: u32) -> bool {
        self.storage.iter().any(|(part, _)| *part == oid)
    }

    pub fn source_table(&self) -> SourceTable {
        let describe = |Column { number, name, default, ty, .. }: &Column| {
            let mut converter = Converter::new(*ty, ty.lake_type(), false);
            let default = default.as_ref().map(|text| converter.convert(text.as_bytes()).to_vec());
            SourceColumn { id: (*number).into(), name: name.clone(), ty: ty.lake_type(), default }
        };
        SourceTable {
            columns: self.columns.iter().map(describe).collect(),
            key: self.key_positions(),
        }
    }

    /// Why the log may not lead from the rows of this shape to those of the `next`, if it may not. New
    /// partitions are left to the caller.
    pub fn reason_to_copy(&self, next: &Self) -> Option<&'static str> {
        let pairs = || self.columns.iter().filter_map(|was| Some((was, next.column(was.number)?)));
        let mut added = next.columns.iter().filter(|now| self.column(now.number).is_none());
        let is_edited = pairs().any(|(was, now)| was.revision != now.revision);
        let (has_added, has_dropped) =
            (next.last_number > self.last_number, self.has_dropped(next));
        let is_rewritten = self.storage.iter().any(|file| !next.storage.contains(file));
        let reasons = [
            (self.oid != next.oid, "another table has taken its name"),
            (self.membership != next.membership, "it was out of the publication for a time"),
            (self.key != next.key, "its key has changed"),
            (
                is_rewritten && self.is_partitioned,
                "a partition was removed, truncated or rewritten",
            ),
            (is_rewritten && (is_edited || has_added), "it was rewritten"),
            (
                has_dropped && (is_edited || has_added),
                "a column was dropped while others were changed",
            ),
            (pairs().any(|(was, now)| !was.ty.prints_like(now.ty)), "a column's type has changed"),
            (
                pairs()
                    .any(|(was, now)| was.labels.iter().any(|label| !now.labels.contains(label))),
                "an enum or a composite type has changed",
            ),
            (
                added.any(|now| now.has_unknown_default || now.number <= self.last_number),
                "a new column has values that the log lacks",
            ),
        ];
        reasons.into_iter().find(|(applies, _)| *applies).map(|(_, reason)| reason)
    }

    /// Also counts a column that was added only in between.
    fn has_dropped(&self, next: &Self) -> bool {
        let numbers = self.columns.iter().map(|column| column.number);
        numbers.chain(self.last_number + 1..=next.last_number).any(|it| next.column(it).is_none())
    }

    /// The numbers of the columns that had these `names` at some time between this shape and the
    /// `next`, between which there is no [reason to copy](Self::reason_to_copy). A column that has
    /// been dropped has none.
    pub fn numbers_of(&self, next: &Self, names: &[&str]) -> Option<Vec<Option<i16>>> {
        if !self.has_dropped(next) {
            // Columns may have been renamed, but each new one has gone to the end.
            let columns =
                next.columns.get(..names.len()).filter(|it| it.len() >= self.columns.len())?;
            return Some(columns.iter().map(|column| Some(column.number)).collect());
        }
        let find =
            |name: &&str| next.columns.iter().find(|it| it.name == *name).map(|it| it.number);
        let numbers: Vec<_> = names.iter().map(find).collect();
        (numbers.iter().flatten().count() == next.columns.len()).then_some(numbers)
    }
}
