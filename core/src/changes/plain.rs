//! The fast path for a column of text whose values are all spelled as a program prints its type.
//!
//! Such values can teach the survey nothing, so they need no check but that of their spelling.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, NullArray, PrimitiveArray, StringArray};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::{
    ArrowPrimitiveType, Date32Type, Decimal128Type, Int32Type, Int64Type, TimestampMicrosecondType,
};

use super::columns::{Slot, Table};
use crate::formats::{Field, Kind, TextArray};
use crate::schema::word::{short_date, short_decimal, short_integer};
use crate::schema::{DAY_MICROS, NumberFormat, ParsedTime, Type, plain_decimal, plain_integer};

const NULLS: u16 = set_of(&[Kind::Absent, Kind::Null]);

const fn set_of(kinds: &[Kind]) -> u16 {
    match kinds {
        [] => 0,
        [kind, others @ ..] => 1 << *kind as u8 | set_of(others),
    }
}

/// The column's array, if every cell is NULL or plain.
pub(super) fn decode(
    table: &Table,
    slot: &Slot,
    (field, numbers): (&Field, NumberFormat),
    cells: &TextArray,
) -> Option<ArrayRef> {
    let kinds = cells.kinds().iter().fold(0, |set, kind| set | 1_u16 << *kind as u8);
    if kinds & !NULLS == 0 {
        return Some(Arc::new(NullArray::new(cells.len())));
    }
    let ty = slot.ty()?;
    let mut markers = table.null_markers.iter().chain(&table.definition.settings.unchanged);
    if kinds & !NULLS & !plain_kinds(table, slot, field, ty) != 0
        || markers.any(|marker| cells.iter().any(|(_, text)| text == marker.as_bytes()))
    {
        return None;
    }
    let has_value = |row: usize| !matches!(cells.kinds()[row], Kind::Absent | Kind::Null);
    let nulls =
        (kinds & NULLS != 0).then(|| BooleanBuffer::collect_bool(cells.len(), has_value).into());
    let column = Column { cells, nulls, ty };
    let integer = |text: &[u8], length| {
        short_integer(text, length).or_else(|| plain_integer(&text[..length]))
    };
    match ty {
        Type::String if slot.seen.inference.is_string() => {
            let (offsets, bytes, _) = cells.text().clone().into_parts();
            Some(Arc::new(StringArray::try_new(offsets, bytes, column.nulls).ok()?))
        }
        Type::Long => column.parse::<Int64Type>(integer),
        Type::Int => {
            column.parse::<Int32Type>(|text, length| integer(text, length)?.try_into().ok())
        }
        Type::Decimal { precision, scale }
            if matches!(numbers, NumberFormat::Plain | NumberFormat::Point) =>
        {
            column.parse::<Decimal128Type>(|text, length| {
                short_decimal(text, length, precision, scale)
                    .or_else(|| plain_decimal(&text[..length], precision, scale))
            })
        }
        Type::LocalDate => column.parse::<Date32Type>(|text, length| {
            short_date(text, length).or_else(|| {
                let time = ParsedTime::iso(&text[..length]).filter(|time| !time.timed)?;
                Some((time.micros / DAY_MICROS) as i32)
            })
        }),
        Type::LocalDateTime | Type::Instant => {
            column.parse::<TimestampMicrosecondType>(|text, length| {
                let time = ParsedTime::iso(&text[..length])?;
                (time.timed && !time.cut && time.zoned == (ty == Type::Instant))
                    .then_some(time.micros)
            })
        }
        Type::Boolean => {
            let values = column.values(|text, length| match &text[..length] {
                b"true" => Some(true),
                b"false" => Some(false),
                _ => None,
            })?;
            let values = BooleanBuffer::collect_bool(values.len(), |row| values[row]);
            Some(Arc::new(BooleanArray::new(values, column.nulls)))
        }
        _ => None,
    }
}

/// The kinds of cell that leave a slot of type `ty` as it is, if they are well spelled.
fn plain_kinds(table: &Table, slot: &Slot, field: &Field, ty: Type) -> u16 {
    use Kind::*;
    let base = slot.seen.inference.base();
    let kinds = match ty {
        _ if base.is_some_and(|base| base != ty) => return 0,
        Type::String => set_of(&[Csv, CsvEmpty, JsonString, JsonLiteral, Json]),
        // The user's format may give any spelling another meaning.
        _ if table.date_format.is_some() => return 0,
        _ if base.is_some() || ty.is_time() => set_of(&[Csv, JsonString, JsonLiteral]),
        _ => set_of(&[Csv, JsonLiteral]),
    };
    let stays =
        |described| base == Some(described) || (slot.is_declared && described != Type::Binary);
    kinds | if field.described.is_some_and(stays) { set_of(&[Described]) } else { 0 }
}

struct Column<'a> {
    cells: &'a TextArray,
    nulls: Option<NullBuffer>,
    ty: Type,
}

impl Column<'_> {
    #[inline(always)]
    fn parse<T: ArrowPrimitiveType>(
        self,
        parse: impl Fn(&[u8], usize) -> Option<T::Native>,
    ) -> Option<ArrayRef> {
        let array = PrimitiveArray::<T>::new(self.values(parse)?.into(), self.nulls);
        Some(Arc::new(array.with_data_type(self.ty.arrow())))
    }

    /// `parse` is given the text from a cell's start on, and the cell's length.
    #[inline(always)]
    fn values<T: Clone + Default>(
        &self,
        parse: impl Fn(&[u8], usize) -> Option<T>,
    ) -> Option<Vec<T>> {
        let (bytes, offsets) = (self.cells.text().value_data(), self.cells.text().value_offsets());
        let mut values = vec![T::default(); self.cells.len()];
        let cell = |ends: &[i32]| (&bytes[ends[0] as usize..], (ends[1] - ends[0]) as usize);
        match &self.nulls {
            None => {
                for (value, (text, length)) in values.iter_mut().zip(offsets.windows(2).map(cell)) {
                    *value = parse(text, length)?;
                }
            }
            Some(nulls) => {
                for row in nulls.valid_indices() {
                    let (text, length) = cell(&offsets[row..]);
                    values[row] = parse(text, length)?;
                }
            }
        }
        Some(values)
    }
}
