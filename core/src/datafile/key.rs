//! Keys as byte strings that sort as the keys do, and the range of keys that statistics allow.
//!
//! NULL sorts first and equals NULL. -0.0 and 0.0 are two keys; every NaN is one, and sorts last.

use std::cmp::Ordering;

use arrow::array::ArrayRef;

use super::physical::fixed;
use super::{Cells, DataFile, Physical, Summary};
use crate::Result;
use crate::schema::{Column, Origin};

const NULL: u8 = 0;
const PRESENT: u8 = 1;
/// Sorts after any cell that could stand in its position.
const BEYOND: u8 = 0xff;

#[inline]
pub fn encode_key_cell(physical: Physical, cell: Option<&[u8]>, key: &mut Vec<u8>) {
    const SIGN: u64 = 1 << 63;
    let Some(value) = cell else { return key.push(NULL) };
    key.push(PRESENT);
    match physical {
        Physical::Boolean => key.push(value[0]),
        Physical::Int32 => key.extend((u32::from_le_bytes(fixed(value)) ^ 1 << 31).to_be_bytes()),
        Physical::Int64 => key.extend((u64::from_le_bytes(fixed(value)) ^ SIGN).to_be_bytes()),
        Physical::Float | Physical::Double => {
            let number = physical.float(value).filter(|number| !number.is_nan());
            let ordered = |bits: u64| if bits & SIGN == 0 { bits ^ SIGN } else { !bits };
            key.extend(number.map(f64::to_bits).map_or(u64::MAX, ordered).to_be_bytes());
        }
        Physical::FixedLength(_) => {
            key.push(value[0] ^ 0x80);
            key.extend_from_slice(&value[1..]);
        }
        Physical::Text | Physical::Binary => {
            // Two zeros end the value, so a zero inside it is followed by something greater.
            let mut start = 0;
            for zero in memchr::memchr_iter(0, value) {
                key.extend_from_slice(&value[start..=zero]);
                key.push(1);
                start = zero + 1;
            }
            key.extend_from_slice(&value[start..]);
            key.extend([0, 0]);
        }
    }
}

/// The first cell of a key, if that is an integer and is not NULL.
#[inline]
pub fn leading_integer(physical: Physical, key: &[u8]) -> Option<i64> {
    let cell = key.strip_prefix(&[PRESENT])?;
    match physical {
        Physical::Int32 => Some((i32::from_be_bytes(*cell.first_chunk()?) ^ i32::MIN).into()),
        Physical::Int64 => Some(i64::from_be_bytes(*cell.first_chunk()?) ^ i64::MIN),
        _ => None,
    }
}

/// The keys of a run of rows.
#[derive(Clone, Debug, Default)]
pub struct Keys {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Keys {
    pub const PREFIX_BYTES: usize = size_of::<u128>();

    /// `key` gives each key column's position in `columns`, and its type.
    pub fn new(key: &[(usize, Physical)], columns: &[ArrayRef]) -> Result<Self> {
        let cells = key.iter().map(|(at, physical)| Cells::from_arrow(*physical, &columns[*at]));
        let cells: Vec<Cells> = cells.collect::<Result<_>>()?;
        let rows = columns.first().map_or(0, |column| column.len());
        let is_plain_integer = |cells: &Cells| {
            matches!(cells.physical(), Physical::Int32 | Physical::Int64)
                && cells.value_count() == rows
        };
        if !cells.is_empty() && cells.iter().all(is_plain_integer) {
            return Ok(Self::of_integers(&cells, rows));
        }
        let size_bytes = cells.iter().map(|cells| cells.plain(0..rows).len() + rows).sum();
        let mut keys =
            Self { bytes: Vec::with_capacity(size_bytes), ends: Vec::with_capacity(rows) };
        for row in 0..rows {
            for column in &cells {
                encode_key_cell(column.physical(), column.get(row), &mut keys.bytes);
            }
            keys.ends.push(keys.bytes.len());
        }
        Ok(keys)
    }

    /// The fast path for integers with no NULL, whose keys all have one length.
    fn of_integers(columns: &[Cells], rows: usize) -> Self {
        fn fill<const N: usize>(keys: std::slice::ChunksExactMut<u8>, at: usize, plain: &[u8]) {
            for (key, value) in keys.zip(plain.as_chunks::<N>().0) {
                let mut value = *value;
                value.reverse();
                value[0] ^= 0x80;
                key[at + 1..][..N].copy_from_slice(&value);
            }
        }
        let width = |cells: &Cells| 1 + cells.physical().width().unwrap_or(0);
        let key_bytes: usize = columns.iter().map(width).sum();
        let (mut bytes, mut at) = (vec![PRESENT; rows * key_bytes], 0);
        for cells in columns {
            let fill = if cells.physical() == Physical::Int32 { fill::<4> } else { fill::<8> };
            fill(bytes.chunks_exact_mut(key_bytes), at, cells.plain(0..rows));
            at += width(cells);
        }
        Self { bytes, ends: (0..rows).map(|row| (row + 1) * key_bytes).collect() }
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn size_bytes(&self) -> usize {
        self.bytes.len() + size_of_val(&self.ends[..])
    }

    #[inline]
    pub fn get(&self, row: usize) -> &[u8] {
        &self.bytes[self.start(row)..self.ends[row]]
    }

    #[inline]
    fn start(&self, row: usize) -> usize {
        row.checked_sub(1).map_or(0, |before| self.ends[before])
    }

    /// The key's first [`Self::PREFIX_BYTES`], padded with zeros. Where two differ, they sort as their
    /// keys do.
    #[inline]
    pub fn prefix(&self, row: usize) -> u128 {
        let (start, key) = (self.start(row), self.get(row));
        match self.bytes[start..].first_chunk() {
            Some(bytes) => {
                let beyond = u128::MAX.checked_shr(8 * key.len().min(Self::PREFIX_BYTES) as u32);
                u128::from_be_bytes(*bytes) & !beyond.unwrap_or(0)
            }
            None => u128::from_be_bytes(std::array::from_fn(|at| key.get(at).map_or(0, |it| *it))),
        }
    }

    /// How each key compares with the next.
    #[inline]
    pub fn steps(&self) -> impl Iterator<Item = Ordering> {
        let mut last = if self.ends.is_empty() { 0 } else { self.prefix(0) };
        (1..self.len()).map(move |row| {
            let before = std::mem::replace(&mut last, self.prefix(row));
            before.cmp(&last).then_with(|| self.get(row - 1).cmp(self.get(row)))
        })
    }

    /// Whether the keys are sorted, and none comes twice.
    pub fn rise(&self) -> bool {
        self.steps().all(Ordering::is_lt)
    }

    /// For the keys of a single column: the key, unless its cell is NULL.
    pub fn present(&self, row: usize) -> Option<&[u8]> {
        Some(self.get(row)).filter(|key| *key != [NULL])
    }

    /// Of sorted keys, the length of the prefix for which `is_before` holds.
    pub fn partition_point(&self, is_before: impl Fn(&[u8]) -> bool) -> usize {
        let (mut low, mut high) = (0, self.len());
        while low < high {
            let middle = low.midpoint(high);
            if is_before(self.get(middle)) { low = middle + 1 } else { high = middle }
        }
        low
    }

    /// Of sorted keys, the rows that lie in `range`.
    pub fn within(&self, range: &KeyRange) -> std::ops::Range<usize> {
        let start = self.partition_point(|key| key < &range.lower[..]);
        start..self.partition_point(|key| key <= &range.upper[..]).max(start)
    }
}

/// Keys that a file, a row group or a page may hold, both ends included.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct KeyRange {
    pub lower: Vec<u8>,
    pub upper: Vec<u8>,
}

impl KeyRange {
    /// From the summaries of the key's leading columns. With none, every key is in range.
    pub fn of(columns: impl IntoIterator<Item = (Physical, Summary)>) -> Self {
        let (mut lower, mut upper) = (Vec::new(), Vec::new());
        for (physical, summary) in columns {
            let (min, max) = summary.bounds.unzip();
            encode_key_cell(physical, min.as_deref().filter(|_| summary.nulls == 0), &mut lower);
            match summary.nans {
                0 => encode_key_cell(physical, max.as_deref(), &mut upper),
                _ => upper.push(BEYOND),
            }
        }
        upper.push(BEYOND);
        Self { lower, upper }
    }

    /// A key column whose bounds are missing, or belong to another type, limits nothing.
    pub fn of_file<'a>(file: &DataFile, key: impl IntoIterator<Item = &'a Column>) -> Self {
        Self::of(key.into_iter().map_while(|column| {
            let physical = Physical::of(column.ty);
            if column.origin == Origin::Pending {
                return Some((physical, Summary { nulls: file.rows, ..Summary::default() }));
            }
            let stats = file.stats.get(&column.id)?;
            let bounds = if stats.nulls + stats.nans == file.rows {
                None
            } else {
                Some((physical.store(stats.min.as_ref()?)?, physical.store(stats.max.as_ref()?)?))
            };
            Some((physical, Summary { nulls: stats.nulls, nans: stats.nans, bounds }))
        }))
    }

    pub fn between(lower: &[u8], upper: &[u8]) -> Self {
        Self { lower: lower.to_vec(), upper: upper.to_vec() }
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.lower <= other.upper && other.lower <= self.upper
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{Int32Array, Int64Array};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    type Key = (Option<Vec<u8>>, Option<i64>);

    fn keys() -> impl Strategy<Value = Key> {
        let bytes = prop::collection::vec(prop::sample::select(vec![0, 1, 0xff]), 0..3);
        (prop::option::of(bytes), prop::option::of(prop_oneof![-2..2_i64, any::<i64>()]))
    }

    fn encode((bytes, number): &Key) -> Vec<u8> {
        let mut key = Vec::new();
        encode_key_cell(Physical::Binary, bytes.as_deref(), &mut key);
        let number = number.map(i64::to_le_bytes);
        encode_key_cell(Physical::Int64, number.as_ref().map(|bytes| &bytes[..]), &mut key);
        key
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn the_fast_paths_agree_with_keys_that_are_encoded_cell_by_cell(
            rows in prop::collection::vec((prop_oneof![-1..1_i64, any::<i64>()], -1..1_i32, -2..2_i64), 0..30),
            width in 1..=3_usize,
        ) {
            let columns: [ArrayRef; 3] = [
                Arc::new(Int64Array::from_iter_values(rows.iter().map(|row| row.0))),
                Arc::new(Int32Array::from_iter_values(rows.iter().map(|row| row.1))),
                Arc::new(Int64Array::from_iter_values(rows.iter().map(|row| row.2))),
            ];
            let key = &[(0, Physical::Int64), (1, Physical::Int32), (2, Physical::Int64)][..width];
            let plain = rows.iter().map(|(a, b, c)| {
                let (cells, mut bytes) = ([&a.to_le_bytes()[..], &b.to_le_bytes(), &c.to_le_bytes()], Vec::new());
                key.iter().for_each(|(at, physical)| encode_key_cell(*physical, Some(cells[*at]), &mut bytes));
                bytes
            });
            let (plain, keys) = (plain.collect::<Vec<_>>(), Keys::new(key, &columns).unwrap());
            prop_assert!((0..keys.len()).map(|row| keys.get(row)).eq(&plain));
            prop_assert!(keys.steps().eq(plain.windows(2).map(|pair| pair[0].cmp(&pair[1]))));
        }

        #[test]
        fn encoded_keys_sort_as_their_values(a in keys(), b in keys()) {
            prop_assert_eq!(encode(&a).cmp(&encode(&b)), a.cmp(&b));
        }
    }
}
