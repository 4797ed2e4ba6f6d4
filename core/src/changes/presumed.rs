//! Reads the rest of a file, which the survey has only presumed to be like its start.

use super::decode::Decoded;
use crate::Result;
use crate::formats::lanes::LANE_BYTES;
use crate::formats::segment::Pass;
use crate::formats::{Cursor, Field, Format, Presumption, RowBatch, Span};

/// Any fault breaks the presumption. The survey that follows will name it.
pub(super) struct RestPass<'a> {
    pub rows: &'a dyn Format,
    pub is_read: &'a (dyn Fn(&Field) -> bool + Sync),
    /// It must check the values.
    pub decode: &'a (dyn Fn(RowBatch) -> Result<Decoded> + Sync),
    /// Whether the survey would have warned of blank rows.
    pub counts_blank_rows: bool,
}

impl Pass for RestPass<'_> {
    type Segment = Vec<Decoded>;

    fn stop(&self, offset: u64) -> Result<u64> {
        self.rows.next_boundary(offset)
    }

    fn attempt(&self, span: Span) -> Option<(Cursor, Vec<Decoded>)> {
        let (mut reader, mut all, mut held_bytes) = (self.rows.read(span).ok()?, Vec::new(), 0);
        while let Some(batch) = reader.next(self.is_read).ok()? {
            // Sparse rows take far more room than their text, and are left to a reading that streams.
            if held_bytes > LANE_BYTES {
                return None;
            }
            let decoded = (self.decode)(batch).ok()?;
            held_bytes += decoded.changes.size_bytes();
            all.push(decoded);
        }
        (reader.blank_rows() == 0 || !self.counts_blank_rows).then(|| (reader.cursor(), all))
    }

    fn take(&mut self, span: Span) -> Result<(Cursor, Vec<Decoded>)> {
        self.attempt(span).ok_or_else(Presumption::broken)
    }
}
