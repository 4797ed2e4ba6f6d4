//! Blocks of rows: their size, their keys, and picking rows from several.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryArray, GenericByteArray, NullArray, new_null_array,
};
use arrow::buffer::OffsetBuffer;
use arrow::compute::interleave;
use arrow::datatypes::{BinaryType, ByteArrayType, DataType, Utf8Type};

use crate::Result;
use crate::datafile::{Keys, Physical, SHORT_COPY_BYTES, extend_from_span, size_in_memory};
use crate::host::Host;
use crate::schema::Column;

const BLOCK_BYTES: usize = 4 << 20;
const BLOCK_ROWS: usize = 1 << 14;

/// An array for each column. A `NullArray` may stand for a column of any type.
pub type Block = Vec<ArrayRef>;

/// Blocks in key order.
pub type Run<'a> = Box<dyn Iterator<Item = Result<Block>> + 'a>;

/// What to sort by.
#[derive(Clone, Debug)]
pub struct SortOrder {
    /// Each key column's position in a block, and its type.
    pub key: Vec<(usize, Physical)>,
    /// What a row takes in memory, apart from its text and binary values.
    pub fixed_row_bytes: usize,
}

impl SortOrder {
    /// For blocks of these `columns`.
    pub fn new(key: Vec<(usize, Physical)>, columns: &[Column]) -> Self {
        let widths = columns.iter().map(|column| column.ty.arrow().primitive_width());
        Self { key, fixed_row_bytes: widths.map(|width| width.unwrap_or(size_of::<i32>())).sum() }
    }
}

/// A block, with each row's key.
pub(super) struct KeyedBlock {
    pub columns: Block,
    pub keys: Keys,
}

impl KeyedBlock {
    pub fn new(order: &SortOrder, columns: Block) -> Result<Self> {
        Ok(Self { keys: Keys::new(&order.key, &columns)?, columns })
    }

    pub fn len(&self) -> usize {
        self.keys.len()
    }

    pub fn size_bytes(&self) -> usize {
        size_bytes(&self.columns) + self.keys.size_bytes()
    }
}

pub(super) fn size_bytes(block: &Block) -> usize {
    size_in_memory(block) + block.len() * size_of::<BinaryArray>()
}

/// When a block is full.
#[derive(Clone, Copy)]
pub(super) struct BlockSize {
    pub bytes: usize,
    fixed_row_bytes: usize,
}

impl BlockSize {
    pub fn new(host: &Host, order: &SortOrder) -> Self {
        let bytes = BLOCK_BYTES.min(host.memory_bytes / 128).max(1);
        Self { bytes, fixed_row_bytes: order.fixed_row_bytes }
    }

    pub fn is_reached(self, rows: usize, variable_bytes: usize) -> bool {
        rows >= BLOCK_ROWS || rows * self.fixed_row_bytes + variable_bytes >= self.bytes
    }
}

/// For each row, the length of its text and binary values.
pub(super) fn variable_bytes(block: &Block) -> Vec<u32> {
    let mut lengths = vec![0_u32; block.first().map_or(0, |array| array.len())];
    for array in block {
        let ends = match array.data_type() {
            DataType::Utf8 => array.as_string::<i32>().value_offsets(),
            DataType::Binary => array.as_binary::<i32>().value_offsets(),
            _ => continue,
        };
        for (length, ends) in lengths.iter_mut().zip(ends.windows(2)) {
            *length = length.saturating_add((ends[1] - ends[0]) as u32);
        }
    }
    lengths
}

/// Picks rows, each named by its block and its position there.
pub fn gather(blocks: &[&Block], picks: &[(usize, usize)]) -> Result<Block> {
    let width = blocks.first().map_or(0, |block| block.len());
    (0..width).map(|column| gather_column(&arrays_of(blocks, column), picks)).collect()
}

/// As [`gather`], with the columns side by side.
pub(super) fn gather_in_parallel(
    host: &Host,
    blocks: &[Block],
    picks: &[(usize, usize)],
) -> Result<Block> {
    let width = blocks.first().map_or(0, Vec::len);
    let blocks: Vec<_> = blocks.iter().collect();
    host.map(0..width, |column| gather_column(&arrays_of(&blocks, column), picks))
}

fn arrays_of<'a>(blocks: &[&'a Block], column: usize) -> Vec<&'a dyn Array> {
    blocks.iter().map(|block| block[column].as_ref()).collect()
}

/// Picks cells from arrays of one type, among which there may be `NullArray`s.
pub fn gather_column(arrays: &[&dyn Array], picks: &[(usize, usize)]) -> Result<ArrayRef> {
    let is_blank = |array: &dyn Array| *array.data_type() == DataType::Null;
    let Some(typed) = arrays.iter().find(|array| !is_blank(**array)) else {
        return Ok(Arc::new(NullArray::new(picks.len())));
    };
    let without_nulls = match typed.data_type() {
        DataType::Utf8 => gather_bytes::<Utf8Type>(arrays, picks),
        DataType::Binary => gather_bytes::<BinaryType>(arrays, picks),
        _ => None,
    };
    if let Some(gathered) = without_nulls {
        return Ok(gathered);
    } else if !arrays.iter().any(|array| is_blank(*array)) {
        return Ok(interleave(arrays, picks)?);
    }
    let null = new_null_array(typed.data_type(), 1);
    let pick =
        |&(block, row): &(usize, usize)| (block, if is_blank(arrays[block]) { 0 } else { row });
    let picks: Vec<_> = picks.iter().map(pick).collect();
    let arrays: Vec<_> =
        arrays.iter().map(|it| if is_blank(*it) { null.as_ref() } else { *it }).collect();
    Ok(interleave(&arrays, &picks)?)
}

/// The fast path for text and binary values. `None` if there is a NULL, or one array cannot hold them.
fn gather_bytes<T: ByteArrayType<Offset = i32>>(
    arrays: &[&dyn Array],
    picks: &[(usize, usize)],
) -> Option<ArrayRef> {
    /// So many values are fetched from memory together, and then copied.
    const FETCHED_VALUES: usize = 64;
    let arrays = arrays.iter().map(|it| it.as_bytes_opt::<T>().filter(|it| it.null_count() == 0));
    let parts = arrays.map(|array| array.map(|it| (it.value_offsets(), it.value_data())));
    let parts: Vec<_> = parts.collect::<Option<_>>()?;
    let span = |&(part, row): &(usize, usize)| {
        let (ends, bytes) = parts[part];
        (bytes, ends[row] as usize..ends[row + 1] as usize)
    };
    let spans = Vec::from_iter(picks.iter().map(span));
    let size_bytes: usize = spans.iter().map(|(_, span)| span.len()).sum();
    i32::try_from(size_bytes).ok()?;
    // The last short copy must not make it grow.
    let mut bytes = Vec::with_capacity(size_bytes + SHORT_COPY_BYTES);
    let mut offsets = Vec::with_capacity(picks.len() + 1);
    offsets.push(0);
    for spans in spans.chunks(FETCHED_VALUES) {
        let ends = spans.iter().flat_map(|(source, it)| [source.get(it.start), source.get(it.end)]);
        std::hint::black_box(ends.flatten().fold(0, |all, byte| all | byte));
        for (source, span) in spans {
            extend_from_span(&mut bytes, source, span.clone());
            offsets.push(bytes.len() as i32);
        }
    }
    let ends = OffsetBuffer::new(offsets.into());
    Some(Arc::new(GenericByteArray::<T>::try_new(ends, bytes.into(), None).ok()?))
}

#[cfg(test)]
mod tests {
    use arrow::array::StringArray;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn text_is_gathered_as_arrow_does_it(
            texts in prop::collection::vec("[aé]{0,50}", 20),
            picks in prop::collection::vec((0..2_usize, 0..10_usize), 0..40),
        ) {
            let all = StringArray::from(texts);
            let (first, second) = (all.slice(0, 10), all.slice(10, 10));
            let expected = interleave(&[&first, &second], &picks).unwrap();
            prop_assert_eq!(&gather_bytes::<Utf8Type>(&[&first, &second], &picks).unwrap(), &expected);
        }
    }
}
