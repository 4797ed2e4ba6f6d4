//! A run of one column's cells, laid out as a PLAIN page holds them.

use std::ops::Range;

use arrow::array::{Array, AsArray, GenericByteArray};
use arrow::compute::{filter, is_not_null};
use arrow::datatypes::{
    ArrowPrimitiveType, ByteArrayType, DataType, Date32Type, Decimal128Type, Float32Type,
    Float64Type, Int32Type, Int64Type, TimestampMicrosecondType, ToByteSlice,
};

use super::{Physical, Validity, corrupt, extend_from_span};
use crate::{Error, Result};

pub(super) const LENGTH_BYTES: usize = 4;

/// The values that are not NULL lie end to end, so a run of rows is copied as one run of bytes.
#[derive(Clone, Debug)]
pub struct Cells {
    physical: Physical,
    /// The size of each value, or 0 where it varies.
    width: usize,
    validity: Validity,
    data: Vec<u8>,
    /// Where the width varies: where each value's length stands in `data`, and the end.
    starts: Vec<usize>,
}

impl Cells {
    pub fn new(physical: Physical) -> Self {
        let width = physical.width().unwrap_or(0);
        let starts = if width == 0 { vec![0] } else { Vec::new() };
        Self { physical, width, validity: Validity::default(), data: Vec::new(), starts }
    }

    pub fn from_arrow(physical: Physical, array: &dyn Array) -> Result<Self> {
        let mut cells = Self::new(physical);
        cells.extend_from_arrow(array)?;
        Ok(cells)
    }

    /// Takes over a page's values, checking that they are as many as its rows need.
    pub(super) fn from_plain(
        physical: Physical,
        validity: Validity,
        data: Vec<u8>,
    ) -> Result<Self> {
        let mut cells = Self { validity, data, ..Self::new(physical) };
        let count = cells.value_count();
        let mut end = count * cells.width;
        if cells.width == 0 {
            cells.starts.reserve(count);
            for _ in 0..count {
                let length = cells.data.get(end..).and_then(<[u8]>::first_chunk);
                let length = length.ok_or_else(|| corrupt("a page ends inside a value"))?;
                end += LENGTH_BYTES + u32::from_le_bytes(*length) as usize;
                cells.starts.push(end);
            }
        }
        if end != cells.data.len() {
            return Err(corrupt("a page's size does not match its values"));
        }
        Ok(cells)
    }

    pub fn physical(&self) -> Physical {
        self.physical
    }

    pub fn len(&self) -> usize {
        self.validity.len()
    }

    pub(super) fn validity(&self) -> &Validity {
        &self.validity
    }

    /// How many rows before `row` are not NULL.
    #[inline]
    pub fn rank(&self, row: usize) -> usize {
        self.validity.rank(row)
    }

    pub fn value_count(&self) -> usize {
        self.rank(self.len())
    }

    #[inline]
    pub fn get(&self, row: usize) -> Option<&[u8]> {
        self.validity.has_value(row).then(|| self.value(self.rank(row)))
    }

    /// The value that has `rank` others before it.
    #[inline]
    pub fn value(&self, rank: usize) -> &[u8] {
        match self.width {
            0 => &self.data[self.starts[rank] + LENGTH_BYTES..self.starts[rank + 1]],
            width => &self.data[rank * width..][..width],
        }
    }

    pub fn values(&self, rows: Range<usize>) -> impl Iterator<Item = &[u8]> {
        (self.rank(rows.start)..self.rank(rows.end)).map(|rank| self.value(rank))
    }

    /// Where the width varies: the place of each value, with its length, in the [plain](Self::plain)
    /// bytes of all rows.
    pub(super) fn spans(&self) -> impl Iterator<Item = Range<usize>> {
        self.starts.windows(2).map(|ends| ends[0]..ends[1])
    }

    /// The values of `rows`, end to end.
    pub fn plain(&self, rows: Range<usize>) -> &[u8] {
        &self.data[self.offset(rows.start)..self.offset(rows.end)]
    }

    fn offset(&self, row: usize) -> usize {
        match self.width {
            0 => self.starts[self.rank(row)],
            width => self.rank(row) * width,
        }
    }

    /// The same rows and NULLs with other values, such as their indexes in a dictionary.
    pub fn with_values(&self, physical: Physical, data: Vec<u8>) -> Result<Self> {
        Self::from_plain(physical, self.validity.clone(), data)
    }

    /// An empty run with room for about as much as this one holds.
    pub fn empty_like(&self) -> Self {
        let mut cells = Self::new(self.physical);
        cells.data.reserve(self.data.len() + self.data.len() / 16);
        cells.starts.reserve(self.starts.len());
        cells
    }

    /// Keeps the buffers for the next rows, unless a huge value has made them too large.
    pub fn clear(&mut self) {
        self.data.shrink_to(2 * self.data.len());
        self.validity.clear();
        self.data.clear();
        self.starts.truncate(1);
    }

    pub fn push(&mut self, cell: Option<&[u8]>) {
        let Some(value) = cell else { return self.push_nulls(1) };
        self.push_value(value);
        self.validity.push_run(true, 1);
    }

    pub fn push_nulls(&mut self, count: usize) {
        self.validity.push_run(false, count);
    }

    pub fn extend_from(&mut self, other: &Self, rows: Range<usize>) {
        let (first, last) = (other.rank(rows.start), other.rank(rows.end));
        if self.width == 0 {
            let (base, origin) = (self.data.len(), other.starts[first]);
            self.starts.extend(other.starts[first + 1..=last].iter().map(|at| at - origin + base));
        }
        self.data.extend_from_slice(other.plain(rows.clone()));
        self.validity.extend_from(&other.validity, rows);
    }

    pub fn extend_from_arrow(&mut self, array: &dyn Array) -> Result<()> {
        if *array.data_type() == DataType::Null {
            self.push_nulls(array.len());
            return Ok(());
        }
        let Some(nulls) = array.nulls().filter(|nulls| nulls.null_count() > 0) else {
            self.validity.push_run(true, array.len());
            return self.push_values(array);
        };
        self.validity.extend_from_arrow(nulls);
        self.push_values(&filter(array, &is_not_null(array)?)?)
    }

    /// The array has no NULL.
    fn push_values(&mut self, array: &dyn Array) -> Result<()> {
        use {DataType as Arrow, Physical as Stored};
        match (array.data_type(), self.physical) {
            (Arrow::Boolean, Stored::Boolean) => {
                self.data.extend(array.as_boolean().values().iter().map(u8::from));
            }
            (Arrow::Int32, Stored::Int32) => self.push_native::<Int32Type>(array),
            (Arrow::Date32, Stored::Int32) => self.push_native::<Date32Type>(array),
            (Arrow::Int64, Stored::Int64) => self.push_native::<Int64Type>(array),
            (Arrow::Timestamp(arrow::datatypes::TimeUnit::Microsecond, _), Stored::Int64) => {
                self.push_native::<TimestampMicrosecondType>(array);
            }
            (Arrow::Float32, Stored::Float) => self.push_native::<Float32Type>(array),
            (Arrow::Float64, Stored::Double) => self.push_native::<Float64Type>(array),
            (Arrow::Decimal128(..), Stored::Int32 | Stored::Int64 | Stored::FixedLength(_)) => {
                self.push_decimals(array.as_primitive::<Decimal128Type>().values());
            }
            (Arrow::Utf8, Stored::Text) => self.push_slices(array.as_string::<i32>()),
            (Arrow::Binary, Stored::Binary) => self.push_slices(array.as_binary::<i32>()),
            (arrow, stored) => {
                return Err(Error::failed(format!("{arrow} cannot be stored as {stored:?}")));
            }
        }
        Ok(())
    }

    fn push_native<T: ArrowPrimitiveType>(&mut self, array: &dyn Array) {
        const { assert!(cfg!(target_endian = "little"), "Parquet is little-endian") };
        self.data.extend_from_slice(array.as_primitive::<T>().values().to_byte_slice());
    }

    /// The column's precision, checked when the values were read, makes each cast exact.
    fn push_decimals(&mut self, values: &[i128]) {
        let (data, values) = (&mut self.data, values.iter());
        match self.physical {
            Physical::Int32 => data.extend(values.flat_map(|value| (*value as i32).to_le_bytes())),
            Physical::Int64 => data.extend(values.flat_map(|value| (*value as i64).to_le_bytes())),
            Physical::FixedLength(16) => data.extend(values.flat_map(|value| value.to_be_bytes())),
            _ => values.for_each(|value| data.extend(&value.to_be_bytes()[16 - self.width..])),
        }
    }

    fn push_slices<T: ByteArrayType<Offset = i32>>(&mut self, array: &GenericByteArray<T>) {
        let (offsets, bytes) = (array.value_offsets(), array.value_data());
        // A local vector keeps its length in a register.
        let mut data = std::mem::take(&mut self.data);
        self.starts.extend(offsets.windows(2).map(|ends| {
            data.extend_from_slice(&(ends[1] - ends[0]).to_le_bytes());
            extend_from_span(&mut data, bytes, ends[0] as usize..ends[1] as usize);
            data.len()
        }));
        self.data = data;
    }

    #[inline]
    fn push_value(&mut self, value: &[u8]) {
        if self.width == 0 {
            self.data.extend_from_slice(&(value.len() as u32).to_le_bytes());
            self.starts.push(self.data.len() + value.len());
        }
        self.data.extend_from_slice(value);
    }
}
