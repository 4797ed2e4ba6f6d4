//! Keeps numbers in as few bytes as they need, at one place in each of many rows.
//!
//! A value of any type is taken as a signed integer of its width, so it comes back bit for bit.

use arrow::buffer::{Buffer, ScalarBuffer};
use arrow::datatypes::ArrowNativeType;

/// Evaluates an expression with a name for the signed integer of so many bytes.
macro_rules! with_integer {
    ($bytes:expr, $name:ident => $expression:expr) => {
        match $bytes {
            1 => {
                type $name = i8;
                $expression
            }
            2 => {
                type $name = i16;
                $expression
            }
            4 => {
                type $name = i32;
                $expression
            }
            8 => {
                type $name = i64;
                $expression
            }
            _ => {
                type $name = i128;
                $expression
            }
        }
    };
}

/// One column's numbers, each of which takes 1, 2, 4, 8 or 16 bytes.
pub struct Numbers {
    pub values: Buffer,
    pub width: usize,
}

/// Where a number lies in a row.
#[derive(Clone, Copy)]
pub struct Place {
    pub offset: usize,
    pub width: usize,
}

impl Numbers {
    pub fn of<T: ArrowNativeType>(values: ScalarBuffer<T>) -> Self {
        Self { values: values.into_inner(), width: size_of::<T>() }
    }

    /// The least width that holds them all.
    pub fn least_width(&self) -> usize {
        let bits = with_integer!(self.width, Wide => {
            let magnitude = |value: &Wide| value ^ (value >> (Wide::BITS - 1));
            let all = self.values.typed_data().iter().fold(0, |all, value| all | magnitude(value));
            Wide::BITS - all.leading_zeros() + 1
        });
        bits.div_ceil(8).next_power_of_two() as usize
    }

    /// Puts each into the row that has the next of the `starts`.
    pub fn write(&self, rows: &mut [u8], starts: &[i32], place: Place) {
        let rows = &mut rows[place.offset..];
        with_integer!(place.width, Narrow => {
            const WIDTH: usize = size_of::<Narrow>();
            for (value, start) in self.values.chunks_exact(self.width).zip(starts) {
                rows[*start as usize..][..WIDTH].copy_from_slice(&value[..WIDTH]);
            }
        });
    }

    pub fn read(rows: &[u8], starts: &[i32], place: Place, width: usize) -> Self {
        let rows = &rows[place.offset..];
        with_integer!(place.width, Narrow => {
            let value = |start: &i32| {
                let bytes = rows[*start as usize..].first_chunk();
                bytes.map_or(0, |bytes| Narrow::from_le_bytes(*bytes))
            };
            with_integer!(width, Wide => Self::of(starts.iter().map(|start| value(start) as Wide).collect()))
        })
    }
}
