//! Reads eight bytes of text at a time, as one little-endian word.
//!
//! The parsers here are fast paths. Each takes the text from a cell's start on, and the cell's
//! length. What one of them does not take, the plain parser of its type still may.

use super::number::POWERS_OF_TEN;

const ONES: u64 = u64::MAX / 255;
const HIGH_BITS: u64 = ONES << 7;
const ZEROS: u64 = ONES * b'0' as u64;

#[inline(always)]
pub(crate) fn first_word(text: &[u8]) -> Option<u64> {
    text.first_chunk().map(|bytes| u64::from_le_bytes(*bytes))
}

/// Sets the high bit of the first of eight bytes that is below `limit`, and maybe of later ones.
#[inline(always)]
pub(crate) fn below(word: u64, limit: u8) -> u64 {
    word.wrapping_sub(ONES * u64::from(limit)) & !word & HIGH_BITS
}

/// As [`below`], for the first that equals `byte`.
#[inline(always)]
pub(crate) fn equal(word: u64, byte: u8) -> u64 {
    below(word ^ (ONES * u64::from(byte)), 1)
}

/// As [`below`], for the first that is no digit.
#[inline(always)]
pub(crate) fn not_digit(word: u64) -> u64 {
    let values = word ^ ZEROS;
    (values | values.wrapping_add(ONES * (0x80 - 10))) & HIGH_BITS
}

/// The four numbers of two digits that eight digits spell, in 16 bits each.
#[inline(always)]
fn pairs(word: u64) -> Option<u64> {
    let digits = word ^ ZEROS;
    (not_digit(word) == 0)
        .then(|| digits.wrapping_mul(10).wrapping_add(digits >> 8) & 0x00ff_00ff_00ff_00ff)
}

/// The number that the first `count` bytes spell. That is from 1 to 8.
#[inline(always)]
fn number(word: u64, count: usize) -> Option<u64> {
    let pairs = pairs(((word ^ ZEROS) << (64 - 8 * count)) ^ ZEROS)?;
    let fours = pairs.wrapping_mul(100).wrapping_add(pairs >> 16) & 0x0000_ffff_0000_ffff;
    Some(fours.wrapping_mul(10_000).wrapping_add(fours >> 32) & 0xffff_ffff)
}

#[inline(always)]
fn has_leading_zero(word: u64, digits: usize) -> bool {
    (word as u8 == b'0') & (digits > 1)
}

#[inline(always)]
pub(crate) fn short_integer(text: &[u8], length: usize) -> Option<i64> {
    let word = first_word(text).filter(|_| (1..=8).contains(&length))?;
    number(word, length).filter(|_| !has_leading_zero(word, length)).map(|it| it as i64)
}

/// In units of `scale`.
#[inline(always)]
pub(crate) fn short_decimal(text: &[u8], length: usize, precision: u8, scale: u8) -> Option<i128> {
    let word = first_word(text).filter(|_| (1..=8).contains(&length))?;
    let whole = (equal(word, b'.').trailing_zeros() as usize / 8).min(length);
    let places = (length - whole).saturating_sub(1);
    let zeros = usize::from(scale).checked_sub(places)?;
    if whole == 0
        || whole + 1 == length
        || whole > usize::from(precision - scale)
        || has_leading_zero(word, whole)
    {
        return None;
    }
    let before = u64::MAX >> (64 - 8 * whole);
    let digits = number(word & before | (word >> 8) & !before, whole + places)?;
    Some((u128::from(digits) * POWERS_OF_TEN[zeros]) as i128)
}

/// The days since 1970 of `YYYY-MM-DD`. It leaves the 29th of February to the plain parser.
#[inline(always)]
pub(crate) fn short_date(text: &[u8], length: usize) -> Option<i32> {
    const LENGTHS: [u32; 12] = [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
    /// Counted from March, so that a leap day comes last.
    const STARTS: [u32; 12] = [306, 337, 0, 31, 61, 92, 122, 153, 184, 214, 245, 275];
    /// From the March of the year -400, in which the count starts.
    const DAYS_TO_1970: i32 = 865_565;
    let [.., b'-', _, _, b'-', d0, d1] = *text.first_chunk::<10>().filter(|_| length == 10)? else {
        return None;
    };
    let (word, day) = (first_word(text)?, u64::from(u16::from_le_bytes([d0, d1])));
    let pairs = pairs(word & 0xffff_ffff | (word >> 8) & 0xffff_0000_0000 | day << 48)?;
    let [century, year, month, day] = [0, 16, 32, 48].map(|bit| u32::from((pairs >> bit) as u8));
    let (month, day) = (month.wrapping_sub(1) as usize, day.wrapping_sub(1));
    let year = 400 + century * 100 + year - u32::from(month < 2);
    (day < *LENGTHS.get(month)?).then(|| {
        (year * 365 + year / 4 - year / 100 + year / 400 + STARTS[month] + day) as i32
            - DAYS_TO_1970
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::schema::{DAY_MICROS, ParsedTime, plain_decimal, plain_integer};

    proptest! {
        #![proptest_config(ProptestConfig { cases: 20_000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn numbers_are_those_of_the_plain_parsers(
            cell in "[0-9]{0,9}|[0-9]{0,6}\\.[0-9]{0,6}|[-0-1./:é]{1,8}",
            after in "[0-9.,]{8}",
            whole in 0..9_u8,
            scale in 0..12_u8,
        ) {
            let (text, cell) = (format!("{cell}{after}").into_bytes(), cell.as_bytes());
            let is_taken = cell.len() <= 8 && !cell.starts_with(b"-");
            prop_assert_eq!(short_integer(&text, cell.len()), plain_integer(cell).filter(|_| is_taken));
            prop_assert_eq!(
                short_decimal(&text, cell.len(), whole + scale, scale),
                plain_decimal(cell, whole + scale, scale).filter(|_| is_taken)
            );
        }

        #[test]
        fn dates_are_those_of_the_plain_parser(cell in "[0-9]{4}-[01][0-9]-[0-3][0-9]|[0-2:/]{4}[-/][0-2]{2}[-0][0-2a]{1,3}") {
            let plain = ParsedTime::iso(cell.as_bytes()).filter(|_| !cell.ends_with("02-29"));
            prop_assert_eq!(short_date(cell.as_bytes(), cell.len()), plain.map(|it| (it.micros / DAY_MICROS) as i32));
        }
    }
}
