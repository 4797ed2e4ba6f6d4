//! Statistics of a page, which add up to those of its chunk and its file.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::physical::scalar;
use super::{Cells, ColumnStats, Dictionary, Physical};
use crate::Result;
use crate::schema::Type;

/// Bounds are truncated to this many characters, or bytes of binary: enough to prune by keys that
/// share a long prefix. Truncating keeps order, so a file's bounds do not depend on where its pages
/// end.
const BOUND_LENGTH: usize = 256;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summary {
    pub nulls: u64,
    pub nans: u64,
    /// The least and the greatest of the other values, as stored.
    pub bounds: Option<(Vec<u8>, Vec<u8>)>,
}

impl Summary {
    pub fn of(cells: &Cells, rows: Range<usize>) -> Self {
        let nulls = (rows.len() - (cells.rank(rows.end) - cells.rank(rows.start))) as u64;
        let plain = cells.plain(rows.clone());
        match cells.physical() {
            Physical::Int32 => {
                let bounds = extremes(plain, i32::from_le_bytes, i32::to_le_bytes);
                Self { nulls, nans: 0, bounds }
            }
            Physical::Int64 => {
                let bounds = extremes(plain, i64::from_le_bytes, i64::to_le_bytes);
                Self { nulls, nans: 0, bounds }
            }
            Physical::FixedLength(16) => {
                let bounds = extremes(plain, i128::from_be_bytes, i128::to_be_bytes);
                Self { nulls, nans: 0, bounds }
            }
            physical => Self { nulls, ..Self::of_values(physical, cells.values(rows)) },
        }
    }

    /// Of a page of indexes into `dictionary`.
    pub fn of_indexes(
        indexes: &Cells,
        rows: Range<usize>,
        dictionary: &Dictionary,
    ) -> Result<Self> {
        let entries = dictionary.entries();
        let physical = entries.physical();
        let mut used = vec![false; entries.len()];
        Dictionary::flag_used(indexes.plain(rows.clone()), &mut used)?;
        let values = entries.values(0..entries.len()).zip(used);
        let mut summary =
            Self::of_values(physical, values.filter_map(|(value, used)| used.then_some(value)));
        summary.nulls = (rows.len() - indexes.plain(rows.clone()).len() / size_of::<u32>()) as u64;
        if summary.nans > 0 {
            let values = indexes.values(rows).filter_map(|index| dictionary.resolve(index).ok());
            summary.nans = values.filter(|value| is_nan(physical, value)).count() as u64;
        }
        Ok(summary)
    }

    fn of_values<'a>(physical: Physical, values: impl Iterator<Item = &'a [u8]>) -> Self {
        let mut nans = 0;
        let mut values = values.filter(|value| {
            let nan = is_nan(physical, value);
            nans += u64::from(nan);
            !nan
        });
        let bounds = values.next().map(|first| {
            let (min, max) = match physical {
                Physical::Text | Physical::Binary => values.fold((first, first), widen_bytes),
                _ => values.fold((first, first), |(min, max), value| {
                    let before = |a, b| physical.compare(a, b).is_lt();
                    let min = if before(value, min) { value } else { min };
                    (min, if before(max, value) { value } else { max })
                }),
            };
            (truncate_lower(physical, min), truncate_upper(physical, max))
        });
        Self { nulls: 0, nans, bounds }
    }

    pub fn sum<'a>(physical: Physical, parts: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut sum = Self::default();
        for part in parts {
            sum.nulls += part.nulls;
            sum.nans += part.nans;
            let Some((min, max)) = &part.bounds else { continue };
            let (least, greatest) = sum.bounds.get_or_insert_with(|| (min.clone(), max.clone()));
            if physical.compare(min, least).is_lt() {
                least.clone_from(min);
            }
            if physical.compare(max, greatest).is_gt() {
                greatest.clone_from(max);
            }
        }
        sum
    }

    pub fn stats(&self, ty: Type) -> ColumnStats {
        let bounds = self.bounds.as_ref().map(|(min, max)| (scalar(ty, min), scalar(ty, max)));
        let (min, max) = bounds.unzip();
        ColumnStats { nulls: self.nulls, nans: self.nans, min, max }
    }

    /// Whether a bound is surely a value of the column, rather than truncated from one.
    pub fn is_exact(bound: &[u8]) -> bool {
        bound.len() < BOUND_LENGTH
    }
}

fn is_nan(physical: Physical, value: &[u8]) -> bool {
    physical.float(value).is_some_and(f64::is_nan)
}

/// Nearly every value lies inside the bounds so far, and its first byte shows it.
#[inline]
fn widen_bytes<'a>((min, max): (&'a [u8], &'a [u8]), value: &'a [u8]) -> (&'a [u8], &'a [u8]) {
    let first = value.first();
    let min = if first <= min.first() && value < min { value } else { min };
    (min, if first >= max.first() && value > max { value } else { max })
}

fn extremes<const N: usize, T: Ord + Copy>(
    plain: &[u8],
    read: impl Fn([u8; N]) -> T,
    write: impl Fn(T) -> [u8; N],
) -> Option<(Vec<u8>, Vec<u8>)> {
    let mut values = plain.as_chunks().0.iter().map(|value| read(*value));
    let first = values.next()?;
    let (min, max) = values.fold((first, first), |(min, max), v| (min.min(v), max.max(v)));
    Some((write(min).to_vec(), write(max).to_vec()))
}

fn truncate_lower(physical: Physical, value: &[u8]) -> Vec<u8> {
    let end = match (physical, str::from_utf8(value)) {
        (Physical::Text, Ok(text)) => text.char_indices().nth(BOUND_LENGTH).map(|(at, _)| at),
        _ => Some(BOUND_LENGTH.min(value.len())),
    };
    value[..end.unwrap_or(value.len())].to_vec()
}

/// Rounds up by incrementing the last character or byte that is kept. If that one cannot be
/// incremented, the bound runs on to the next that can.
fn truncate_upper(physical: Physical, value: &[u8]) -> Vec<u8> {
    let raised = match (physical, str::from_utf8(value)) {
        (Physical::Text, Ok(text)) => {
            let mut units = text.char_indices().skip(BOUND_LENGTH - 1);
            let raised = units.find_map(|(at, unit)| Some((at, (unit..=char::MAX).nth(1)?)));
            let raised = raised.filter(|_| units.next().is_some());
            raised.map(|(at, unit)| format!("{}{unit}", &text[..at]).into_bytes())
        }
        _ => (BOUND_LENGTH - 1..value.len().saturating_sub(1))
            .find(|at| value[*at] < u8::MAX)
            .map(|at| [&value[..at], &[value[at] + 1]].concat()),
    };
    raised.unwrap_or_else(|| value.to_vec())
}

#[cfg(test)]
mod tests {
    use arrow::array::Float64Array;
    use proptest::prelude::*;

    use super::*;
    use crate::datafile::Scalar;

    #[test]
    fn nan_is_counted_and_negative_zero_sorts_first() {
        let array = Float64Array::from(vec![Some(f64::NAN), Some(0.0), None, Some(-0.0)]);
        let cells = Cells::from_arrow(Physical::Double, &array).unwrap();
        let bound = |value: f64| Some(Scalar::FloatBits(value.to_bits()));
        assert_eq!(
            Summary::of(&cells, 0..4).stats(Type::Double),
            ColumnStats { nulls: 1, nans: 1, min: bound(-0.0), max: bound(0.0) }
        );
    }

    proptest! {
        #[test]
        fn truncated_bounds_hold_their_value_and_keep_order(
            a in "[a\u{d7ff}\u{e000}\u{10ffff}]{0,6}",
            b in "[a\u{d7ff}\u{e000}\u{10ffff}]{0,6}",
            physical in prop::sample::select(vec![Physical::Text, Physical::Binary]),
        ) {
            let long = |tail: &str| format!("{}{tail}", "x".repeat(BOUND_LENGTH - 3)).into_bytes();
            let (low, high) = (long(&a).min(long(&b)), long(&a).max(long(&b)));
            prop_assert!(truncate_lower(physical, &low) <= low && low <= truncate_upper(physical, &low));
            prop_assert!(truncate_lower(physical, &low) <= truncate_lower(physical, &high));
            prop_assert!(truncate_upper(physical, &low) <= truncate_upper(physical, &high));
            prop_assert!(truncate_upper(physical, &low) == low || !Summary::is_exact(&truncate_upper(physical, &low)));
            prop_assert!(physical != Physical::Text || String::from_utf8(truncate_upper(physical, &low)).is_ok());
        }
    }
}
