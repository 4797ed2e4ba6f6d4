//! A column whose cells are text of some kind: what CSV and JSON give.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray, BooleanArray, UInt8Array};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::UInt8Type;

use crate::Result;
use crate::datafile::extend_from_span;
use crate::schema::Hint;

/// What the file says about a cell, beyond its text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Kind {
    /// The row does not have this field.
    Absent,
    Null,
    /// A CSV cell, which may be of any type.
    Csv,
    /// CSV's `""`: the empty string in a column of text, NULL in any other.
    CsvEmpty,
    /// A string in a format that has no dates, so it may be one.
    JsonString,
    /// A JSON number or boolean.
    JsonLiteral,
    /// The text of a JSON value, which was checked.
    Json,
    /// A string in a format that has types.
    String,
    /// The text of a value that is no string, in a format that has types.
    Value,
    /// The text of a value whose type a schema gives: that of its field. The text of `binary` is the
    /// bytes themselves.
    Described,
    /// The cell keeps its stored value.
    Unchanged,
}

impl Kind {
    const ALL: [Self; 11] = [
        Self::Absent,
        Self::Null,
        Self::Csv,
        Self::CsvEmpty,
        Self::JsonString,
        Self::JsonLiteral,
        Self::Json,
        Self::String,
        Self::Value,
        Self::Described,
        Self::Unchanged,
    ];

    #[inline]
    pub fn hint(self) -> Hint {
        match self {
            Self::JsonString => Hint::StringOrTime,
            Self::String => Hint::String,
            Self::Json => Hint::Nested,
            _ => Hint::None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct TextArray {
    kinds: Vec<Kind>,
    text: BinaryArray,
}

impl TextArray {
    pub fn repeated(kind: Kind, text: &[u8], rows: usize) -> Self {
        Self { kinds: vec![kind; rows], text: BinaryArray::new_repeated(text, rows) }
    }

    #[inline]
    pub fn get(&self, row: usize) -> (Kind, &[u8]) {
        (self.kinds[row], self.text.value(row))
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (Kind, &[u8])> {
        let (bytes, spans) = (self.text.value_data(), self.text.value_offsets().windows(2));
        self.kinds
            .iter()
            .zip(spans)
            .map(|(kind, span)| (*kind, &bytes[span[0] as usize..span[1] as usize]))
    }

    pub fn kinds(&self) -> &[Kind] {
        &self.kinds
    }

    pub fn text(&self) -> &BinaryArray {
        &self.text
    }

    pub fn len(&self) -> usize {
        self.kinds.len()
    }

    pub fn slice(&self, start: usize, rows: usize) -> Self {
        Self { kinds: self.kinds[start..start + rows].to_vec(), text: self.text.slice(start, rows) }
    }

    pub fn filter(&self, keep: &BooleanArray) -> Result<Self> {
        let kinds = keep.values().set_indices().map(|row| self.kinds[row]).collect();
        Ok(Self { kinds, text: arrow::compute::filter(&self.text, keep)?.as_binary().clone() })
    }

    /// The kinds and the text, to be stored.
    pub fn into_arrays(self) -> [ArrayRef; 2] {
        let kinds = UInt8Array::from_iter_values(self.kinds.iter().map(|kind| *kind as u8));
        [std::sync::Arc::new(kinds), std::sync::Arc::new(self.text)]
    }

    pub fn from_arrays(kinds: &dyn Array, text: &dyn Array) -> Option<Self> {
        let codes = kinds.as_primitive_opt::<UInt8Type>()?.values().iter();
        let kinds = codes.map(|code| Kind::ALL.get(usize::from(*code)).copied());
        Some(Self { kinds: kinds.collect::<Option<_>>()?, text: text.as_binary_opt()?.clone() })
    }
}

/// Takes less than 2 GiB of text, which the limits on a row and on a batch see to.
pub struct TextBuilder {
    kinds: Vec<Kind>,
    offsets: Vec<i32>,
    bytes: Vec<u8>,
}

impl Default for TextBuilder {
    fn default() -> Self {
        Self { kinds: Vec::new(), offsets: vec![0], bytes: Vec::new() }
    }
}

impl TextBuilder {
    pub fn rows(&self) -> usize {
        self.kinds.len()
    }

    #[inline]
    pub fn push(&mut self, kind: Kind, text: &[u8]) {
        self.push_span(kind, text, 0..text.len());
    }

    #[inline(always)]
    pub fn push_span(&mut self, kind: Kind, source: &[u8], span: Range<usize>) {
        extend_from_span(&mut self.bytes, source, span);
        self.kinds.push(kind);
        self.offsets.push(self.bytes.len() as i32);
    }

    /// Adds absent cells until there are this many `rows`.
    #[inline]
    pub fn pad(&mut self, rows: usize) {
        if self.kinds.len() < rows {
            self.kinds.resize(rows, Kind::Absent);
            self.offsets.resize(rows + 1, self.bytes.len() as i32);
        }
    }

    /// Gives an array of this many `rows`, and leaves the builder empty.
    pub fn finish(&mut self, rows: usize) -> TextArray {
        self.pad(rows);
        let Self { kinds, offsets, bytes } = std::mem::take(self);
        let text = BinaryArray::new(OffsetBuffer::new(offsets.into()), bytes.into(), None);
        TextArray { kinds, text }
    }
}
