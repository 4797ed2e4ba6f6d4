//! Finds the order of the rows that a sort holds.

use super::block::KeyedBlock;

/// For each row: a number to sort, and half as much again where a stable sort settles ties.
pub const BYTES_PER_ROW: usize = size_of::<u128>() * 3 / 2;

/// Each row's part and its place there. Rows with equal keys keep their order.
///
/// A row is sorted as one number: the first bits in which keys differ, then its part and its place.
/// Only rows that tie in those bits have their whole keys compared.
pub fn in_key_order(parts: &[KeyedBlock]) -> impl Iterator<Item = (usize, usize)> + use<> {
    let prefixes =
        |part: usize| (0..parts[part].len()).map(move |row| parts[part].keys.prefix(row));
    let all = || (0..parts.len()).flat_map(prefixes);
    let first = all().next().unwrap_or(0);
    let common_bits = all().fold(1, |differing, prefix| differing | prefix ^ first).leading_zeros();

    let bits = |count: usize| count.next_power_of_two().ilog2();
    let row_bits = bits(parts.iter().map(KeyedBlock::len).max().unwrap_or(0));
    let place_mask = (1_u128 << (row_bits + bits(parts.len()))) - 1;
    let place = move |entry: u128| {
        let place = (entry & place_mask) as usize;
        (place >> row_bits, place & ((1 << row_bits) - 1))
    };

    let mut entries = Vec::with_capacity(parts.iter().map(KeyedBlock::len).sum());
    for part in 0..parts.len() {
        let entry = |(row, prefix): (usize, u128)| {
            prefix << common_bits & !place_mask | (part << row_bits | row) as u128
        };
        entries.extend(prefixes(part).enumerate().map(entry));
    }
    entries.sort_unstable();
    for ties in entries.chunk_by_mut(|a, b| a ^ b <= place_mask).filter(|ties| ties.len() > 1) {
        ties.sort_by_key(|entry| {
            let (part, row) = place(*entry);
            parts[part].keys.get(row)
        });
    }
    entries.into_iter().map(place)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{ArrayRef, BinaryArray};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::datafile::Physical;
    use crate::sort::SortOrder;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn the_order_is_that_of_a_stable_sort_of_the_keys(
            common in "a{0,17}",
            parts in prop::collection::vec(prop::collection::vec("(a{12,15})?[\0ab]{0,3}", 0..9), 0..6),
        ) {
            let order = SortOrder { key: vec![(0, Physical::Binary)], fixed_row_bytes: 0 };
            let block = |keys: &Vec<String>| {
                let keys = BinaryArray::from_iter_values(keys.iter().map(|key| format!("{common}{key}")));
                KeyedBlock::new(&order, vec![Arc::new(keys) as ArrayRef]).unwrap()
            };
            let places = |(part, keys): (usize, &Vec<_>)| (0..keys.len()).map(move |row| (part, row));
            let mut expected = Vec::from_iter(parts.iter().enumerate().flat_map(places));
            expected.sort_by_key(|(part, row)| &parts[*part][*row]);
            let blocks = Vec::from_iter(parts.iter().map(block));
            prop_assert_eq!(Vec::from_iter(in_key_order(&blocks)), expected);
        }
    }
}
