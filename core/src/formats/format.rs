//! What every format offers.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Field, InputFile, RowBatch};
use crate::Result;

/// A place between two rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cursor {
    /// In bytes of text, or in row groups.
    pub offset: u64,
    /// The line or number of the next row.
    pub line: u64,
    /// In CSV, how many cells the first row had.
    pub first_width: Option<usize>,
    pub ended: bool,
}

/// The rows that start at or after a cursor, and before the offset `stop`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Span {
    pub from: Cursor,
    pub stop: u64,
    /// The start may be wrong, and lines are counted from 0.
    pub guessed: bool,
}

impl Span {
    pub const WHOLE: Self = Self {
        from: Cursor { offset: 0, line: 1, first_width: None, ended: false },
        stop: u64::MAX,
        guessed: false,
    };
}

/// Says which fields are wanted. A reader may give others too, and the wanted ones may only get
/// fewer from one batch to the next.
pub type Projection<'a> = &'a dyn Fn(&Field) -> bool;

/// An open file, which can be read any number of times.
pub trait Format: Send + Sync {
    fn file(&self) -> &InputFile;

    /// The fields, if every row has the same ones.
    fn header(&self) -> Option<&[Arc<Field>]>;

    fn read(&self, span: Span) -> Result<Box<dyn BatchReader + '_>>;

    /// How many rows the span has, if that is known without reading them.
    fn row_count(&self, _span: Span) -> Option<u64> {
        None
    }

    /// A likely start of a row, some megabytes after `offset`. `u64::MAX` stands for the end.
    fn next_boundary(&self, _offset: u64) -> Result<u64> {
        Ok(u64::MAX)
    }

    /// Whether spans that start at guessed boundaries are worth reading side by side.
    fn is_divisible(&self) -> bool {
        false
    }

    /// Where the last row ends, if it is cheap to open the file for some of its rows.
    fn end_offset(&self) -> Result<Option<u64>> {
        Ok(None)
    }

    /// Whether the reader drops digits of this field's times, which are finer than a microsecond.
    fn cuts_times(&self, _field: &Field) -> Result<bool> {
        Ok(false)
    }

    /// The Avro schema that the file's writer had, with all its annotations.
    fn avro_schema(&self) -> Option<&str> {
        None
    }
}

pub trait BatchReader {
    /// No batch is empty.
    fn next(&mut self, wanted: Projection) -> Result<Option<RowBatch>>;

    /// Where the span ended, once there is no next batch.
    fn cursor(&self) -> Cursor {
        Cursor { ended: true, ..Cursor::default() }
    }

    /// How many lines so far were passed over that could have been meant as rows of NULLs.
    fn blank_rows(&self) -> u64 {
        0
    }
}
