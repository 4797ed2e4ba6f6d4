//! What the reading of a file needs to know from its survey.

use super::binding::Bindings;
use super::columns::{Columns, Seen};
use crate::formats::{Cursor, Format, Span};

pub(super) struct SurveyedFile {
    pub rows: Box<dyn Format>,
    pub bindings: Bindings,
    pub segments: Vec<Segment>,
    /// Where the last of those ends.
    pub end: Cursor,
    /// The spans of those that showed something new about the columns.
    pub lessons: Vec<Span>,
    /// Set if the rest of the file is only presumed to be like the segments.
    pub rest: Option<Rest>,
    /// Of the segments, with the skipped ones.
    pub row_count: u64,
    /// The positions of the bad rows, from 0 and rising.
    pub skipped: Vec<u64>,
}

/// Rows that can be read without those before them.
pub(super) struct Segment {
    pub span: Span,
    pub first_row: u64,
    pub rows: u64,
    pub size_bytes: u64,
}

pub(super) struct Rest {
    pub estimated_rows: u64,
    /// Each of the file's slots, as the segments left it.
    pub seen: Vec<(usize, Seen)>,
}

impl SurveyedFile {
    /// Without the bad ones. Those of the rest are estimated.
    pub fn good_rows(&self) -> u64 {
        let rest = self.rest.as_ref().map_or(0, |rest| rest.estimated_rows);
        (self.row_count - self.skipped.len() as u64).saturating_add(rest)
    }

    /// Whether the rest can be checked against `columns`, since no later file has changed them.
    pub fn can_be_checked(&self, columns: &Columns) -> bool {
        let mut seen = self.rest.iter().flat_map(|rest| &rest.seen);
        seen.all(|(slot, seen)| seen.has_same_outcome(&columns.slots[*slot].seen))
    }
}
