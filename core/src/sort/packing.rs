//! Packs all of a row but its key into one short run of bytes, for as long as a large sort holds it.
//!
//! Picking such a row at random misses the processor's cache once, rather than once for each column.
//! Its numbers take only the bytes that they need, so fewer rows are spilled.
//!
//! A packed row has the number of its layout, a bit for each column that has NULLs, each column's
//! number or length, and then the bytes of its text and binary values.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayData, ArrayRef, AsArray, BinaryArray, BooleanArray, NullArray, StringArray,
    make_array,
};
use arrow::buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow::datatypes::DataType;

use super::block::{Block, SortOrder, gather};
use super::narrow::{Numbers, Place};
use crate::datafile::{SHORT_COPY_BYTES, extend_from_span};
use crate::{Error, Result};

/// A wider table is often sparse, and its packed rows would be mostly NULLs.
pub const MAX_COLUMNS: usize = 256;
const LAYOUT_NUMBER_BYTES: usize = size_of::<u16>();

/// A packed block has the key's columns, and then one of packed rows.
pub struct Packing {
    key: Vec<usize>,
    /// Each holds all that those before it do, so a column adds at most six.
    layouts: Vec<Layout>,
}

/// By the columns of an unpacked block. Those of the key, and those with no values yet, have none.
#[derive(Clone, PartialEq)]
struct Layout(Vec<Option<Slot>>);

#[derive(Clone, PartialEq)]
struct Slot {
    data_type: DataType,
    width: usize,
    has_nulls: bool,
}

/// A slot, and where it lies in a row.
struct Placed<'a> {
    column: usize,
    data_type: &'a DataType,
    place: Place,
    /// The byte, and the bit of it that is set for a value.
    validity: Option<(usize, u8)>,
}

impl Packing {
    /// For blocks like these, of which there is at least one. Also gives the order of packed blocks.
    pub fn new(order: &SortOrder, blocks: &[Block]) -> Result<(Self, SortOrder)> {
        let key = order.key.iter().map(|(column, _)| *column).collect();
        let mut packing = Self { key, layouts: vec![Layout(vec![None; blocks[0].len()])] };
        for block in blocks {
            packing.layouts[0] = packing.layout_for(block, &packing.numbers(block)?);
        }
        let key = order.key.iter().enumerate().map(|(at, (_, physical))| (at, *physical)).collect();
        Ok((packing, SortOrder { key, ..*order }))
    }

    /// Each column's values, or their lengths.
    fn numbers(&self, block: &Block) -> Result<Vec<Option<Numbers>>> {
        let of_column = |(column, array): (usize, &ArrayRef)| {
            Ok(Some(match (array.data_type(), byte_values(array)) {
                (data_type, _) if data_type.is_null() || self.key.contains(&column) => {
                    return Ok(None);
                }
                (_, Some((ends, _))) => {
                    Numbers::of(ends.windows(2).map(|it| it[1] - it[0]).collect())
                }
                (DataType::Boolean, _) => {
                    Numbers::of(array.as_boolean().values().iter().map(i8::from).collect())
                }
                (data_type, _) => {
                    let (width, data) = (number_width(data_type)?, array.to_data());
                    let (start, length) = (data.offset() * width, data.len() * width);
                    Numbers { values: data.buffers()[0].slice_with_length(start, length), width }
                }
            }))
        };
        block.iter().enumerate().map(of_column).collect()
    }

    /// The last layout, widened to hold `block`.
    fn layout_for(&self, block: &Block, numbers: &[Option<Numbers>]) -> Layout {
        let mut layout = self.layouts[self.layouts.len() - 1].clone();
        for ((slot, array), numbers) in layout.0.iter_mut().zip(block).zip(numbers) {
            if let Some(numbers) = numbers {
                let data_type = array.data_type().clone();
                let slot = slot.get_or_insert(Slot { data_type, width: 1, has_nulls: false });
                slot.width = slot.width.max(numbers.least_width());
            }
            slot.iter_mut().for_each(|slot| slot.has_nulls |= array.logical_null_count() > 0);
        }
        layout
    }

    /// The block must have a row.
    pub fn pack(&mut self, block: &Block) -> Result<Block> {
        let numbers = self.numbers(block)?;
        let layout = self.layout_for(block, &numbers);
        if self.layouts.last() != Some(&layout) {
            self.layouts.push(layout.clone());
        }
        let (slots, fixed_bytes) = layout.places();
        let variable = Vec::from_iter(slots.iter().filter_map(|it| byte_values(&block[it.column])));
        let rows = block[0].len();
        let sizes = variable.iter().map(|(ends, _)| (ends[rows] - ends[0]) as usize);
        let size_bytes = rows * fixed_bytes + sizes.sum::<usize>();
        i32::try_from(size_bytes)
            .map_err(|_| Error::failed("a block of rows is too large to sort"))?;

        let mut blank = vec![0; fixed_bytes + SHORT_COPY_BYTES];
        blank[..LAYOUT_NUMBER_BYTES]
            .copy_from_slice(&(self.layouts.len() as u16 - 1).to_le_bytes());
        let mut bytes = Vec::with_capacity(size_bytes + SHORT_COPY_BYTES);
        let mut starts = Vec::with_capacity(rows + 1);
        for row in 0..rows {
            starts.push(bytes.len() as i32);
            extend_from_span(&mut bytes, &blank, 0..fixed_bytes);
            for (ends, values) in &variable {
                extend_from_span(&mut bytes, values, ends[row] as usize..ends[row + 1] as usize);
            }
        }
        for Placed { column, place, validity, .. } in slots {
            let Some(numbers) = &numbers[column] else { continue };
            numbers.write(&mut bytes, &starts, place);
            let Some((offset, bit)) = validity else { continue };
            let set = |row: usize| bytes[starts[row] as usize + offset] |= bit;
            match block[column].nulls() {
                Some(nulls) => nulls.valid_indices().for_each(set),
                None => (0..rows).for_each(set),
            }
        }
        starts.push(bytes.len() as i32);
        let packed = BinaryArray::try_new(OffsetBuffer::new(starts.into()), bytes.into(), None)?;
        let key = self.key.iter().map(|column| block[*column].clone());
        Ok(key.chain([Arc::new(packed) as ArrayRef]).collect())
    }

    /// The block must have a row.
    pub fn unpack(&self, block: Block) -> Result<Block> {
        let packed = block[self.key.len()].as_binary::<i32>();
        let (bytes, starts) = (packed.value_data(), &packed.value_offsets()[..packed.len()]);
        let mut columns = match &self.layouts[..] {
            [only] => only.unpack(bytes, starts)?,
            _ => self.unpack_mixed(bytes, starts)?,
        };
        self.key.iter().zip(&block).for_each(|(column, array)| columns[*column] = array.clone());
        Ok(columns)
    }

    fn unpack_mixed(&self, bytes: &[u8], starts: &[i32]) -> Result<Block> {
        let mut parts: Vec<(u16, Vec<i32>)> = Vec::new();
        let pick = |start: &i32| {
            let number = u16::from_le_bytes([0, 1].map(|byte| bytes[*start as usize + byte]));
            let part = parts.iter().position(|(other, _)| *other == number).unwrap_or_else(|| {
                parts.push((number, Vec::new()));
                parts.len() - 1
            });
            parts[part].1.push(*start);
            (part, parts[part].1.len() - 1)
        };
        let picks = Vec::from_iter(starts.iter().map(pick));
        let unpack = |(number, starts): &(u16, Vec<i32>)| {
            self.layouts[usize::from(*number)].unpack(bytes, starts)
        };
        let mut parts: Vec<Block> = parts.iter().map(unpack).collect::<Result<_>>()?;
        if parts.len() == 1 { Ok(parts.remove(0)) } else { gather(&Vec::from_iter(&parts), &picks) }
    }
}

impl Layout {
    /// Also gives the size of a row without its text and binary values.
    fn places(&self) -> (Vec<Placed<'_>>, usize) {
        let with_nulls = self.0.iter().flatten().filter(|slot| slot.has_nulls).count();
        let (mut end, mut bits) = (LAYOUT_NUMBER_BYTES + with_nulls.div_ceil(8), 0..);
        let mut slots = Vec::new();
        for (column, slot) in self.0.iter().enumerate() {
            let Some(Slot { data_type, width, has_nulls }) = slot else { continue };
            let bit = has_nulls.then(|| bits.next()).flatten();
            let validity = bit.map(|bit| (LAYOUT_NUMBER_BYTES + bit / 8, 1 << (bit % 8)));
            let place = Place { offset: end, width: *width };
            slots.push(Placed { column, data_type, place, validity });
            end += width;
        }
        (slots, end)
    }

    fn unpack(&self, bytes: &[u8], starts: &[i32]) -> Result<Block> {
        let ((slots, fixed_bytes), rows) = (self.places(), starts.len());
        let mut columns = vec![Arc::new(NullArray::new(rows)) as ArrayRef; self.0.len()];
        // Where each row's next text or binary value starts.
        let mut cursors = Vec::from_iter(starts.iter().map(|start| *start as usize + fixed_bytes));
        for Placed { column, data_type, place, validity } in slots {
            let nulls = validity.map(|(offset, bit)| {
                let is_valid = |row: usize| bytes[starts[row] as usize + offset] & bit != 0;
                NullBuffer::new(BooleanBuffer::collect_bool(rows, is_valid))
            });
            let nulls = nulls.filter(|nulls| nulls.null_count() > 0);
            let values = Numbers::read(bytes, starts, place, number_width(data_type)?).values;
            columns[column] = match data_type {
                DataType::Utf8 => {
                    let (ends, text) = take_values(bytes, &mut cursors, values.typed_data());
                    Arc::new(StringArray::try_new(ends, text.into(), nulls)?)
                }
                DataType::Binary => {
                    let (ends, values) = take_values(bytes, &mut cursors, values.typed_data());
                    Arc::new(BinaryArray::try_new(ends, values.into(), nulls)?)
                }
                DataType::Boolean => {
                    let values = BooleanBuffer::collect_bool(rows, |row| values[row] != 0);
                    Arc::new(BooleanArray::new(values, nulls))
                }
                _ => {
                    let data = ArrayData::builder(data_type.clone()).len(rows).nulls(nulls);
                    make_array(data.add_buffer(values).build()?)
                }
            };
        }
        Ok(columns)
    }
}

/// Of a text or binary array: where its values end, and their bytes.
fn byte_values(array: &ArrayRef) -> Option<(&[i32], &[u8])> {
    let text = array.as_string_opt().map(|it| (it.value_offsets(), it.value_data()));
    text.or_else(|| array.as_binary_opt().map(|it| (it.value_offsets(), it.value_data())))
}

/// That of the type's values in memory, or of their lengths.
fn number_width(data_type: &DataType) -> Result<usize> {
    match data_type {
        DataType::Utf8 | DataType::Binary => Some(size_of::<i32>()),
        DataType::Boolean => Some(1),
        _ => data_type.primitive_width().filter(|width| *width <= size_of::<i128>()),
    }
    .ok_or_else(|| Error::failed(format!("a column of type {data_type} cannot be sorted")))
}

/// Takes a value of each of the `lengths` at each of the `cursors`, which move past it.
fn take_values(
    bytes: &[u8],
    cursors: &mut [usize],
    lengths: &[i32],
) -> (OffsetBuffer<i32>, Vec<u8>) {
    let ends = OffsetBuffer::<i32>::from_lengths(lengths.iter().map(|length| *length as usize));
    let mut values = Vec::with_capacity(ends[lengths.len()] as usize + SHORT_COPY_BYTES);
    for (cursor, length) in cursors.iter_mut().zip(lengths) {
        let start = std::mem::replace(cursor, *cursor + *length as usize);
        extend_from_span(&mut values, bytes, start..*cursor);
    }
    (ends, values)
}

#[cfg(test)]
mod tests {
    use arrow::array::{Decimal128Array, Float64Array, Int32Array, UInt8Array};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::datafile::Physical;

    /// Of any magnitude, with NULLs or without, and with any columns left blank.
    fn blocks() -> impl Strategy<Value = Block> {
        let cell = (any::<i128>(), 0..4_u8);
        let shape = (0..128_u32, any::<bool>(), any::<u16>(), 0..2_usize);
        (prop::collection::vec(cell, 2..20), shape).prop_map(
            |(cells, (shift, has_nulls, blank, skipped))| {
                let values = || {
                    cells
                        .iter()
                        .map(|(value, lot)| (!has_nulls || *lot > 0).then_some(value >> shift))
                };
                let text = || {
                    values().map(|it| it.map(|it| "é".repeat((it.unsigned_abs() % 200) as usize)))
                };
                let columns: [ArrayRef; 10] = [
                    Arc::new(StringArray::from_iter(text())),
                    Arc::new(Int32Array::from_iter(values().map(|it| it.map(|it| it as i32)))),
                    Arc::new(Decimal128Array::from_iter(values())),
                    Arc::new(Float64Array::from_iter(
                        values().map(|it| it.map(|it| f64::from_bits(it as u64))),
                    )),
                    Arc::new(BooleanArray::from_iter(values().map(|it| it.map(|it| it < 0)))),
                    Arc::new(BinaryArray::from_iter(values().map(|it| it.map(i128::to_le_bytes)))),
                    Arc::new(UInt8Array::from_iter(values().map(|it| it.map(|it| it as u8)))),
                    Arc::new(StringArray::from_iter(text().rev())),
                    Arc::new(Int32Array::from_iter(
                        values().rev().map(|it| it.map(|it| it as i32)),
                    )),
                    Arc::new(Decimal128Array::from_iter(values().rev())),
                ];
                let column = |(column, array): (usize, &ArrayRef)| match blank >> column & 3 {
                    0 => Arc::new(NullArray::new(cells.len() - skipped)) as ArrayRef,
                    _ => array.slice(skipped, cells.len() - skipped),
                };
                columns.iter().enumerate().map(column).collect()
            },
        )
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn packed_rows_are_picked_as_their_columns_are(
            blocks in prop::collection::vec(blocks(), 1..5),
            picks in prop::collection::vec(any::<[prop::sample::Index; 2]>(), 1..40),
        ) {
            let order = SortOrder { key: vec![(1, Physical::Int32)], fixed_row_bytes: 0 };
            let (mut packing, _) = Packing::new(&order, &blocks[..1]).unwrap();
            let packed = Vec::from_iter(blocks.iter().map(|block| packing.pack(block).unwrap()));
            let picks = Vec::from_iter(picks.iter().map(|[part, row]| {
                let part = part.index(blocks.len());
                (part, row.index(blocks[part][0].len()))
            }));
            let found = packing.unpack(gather(&Vec::from_iter(&packed), &picks).unwrap()).unwrap();
            for (found, expected) in found.iter().zip(gather(&Vec::from_iter(&blocks), &picks).unwrap()) {
                let is_blank = |array: &ArrayRef| array.logical_null_count() == picks.len();
                prop_assert!(*found == expected.clone() || (is_blank(found) && is_blank(&expected)));
            }
        }
    }
}
