//! A large file's hash, from those of its ranges, which several steps can make at once.
//!
//! BLAKE3 is a tree of hashes, and a range whose size is a power of two is one of its subtrees.

use std::io::{self, Read};

use blake3::hazmat::{
    ChainingValue, HasherExt, Mode, merge_subtrees_non_root, merge_subtrees_root,
};

/// The size of the ranges of a file of over 2 KiB, so that there are at least two.
pub fn range_bytes(size_bytes: u64, wanted_bytes: u64) -> u64 {
    1 << wanted_bytes.min(size_bytes - 1).max(blake3::CHUNK_LEN as u64).ilog2()
}

/// `range` gives the bytes of a range that starts at `offset`.
pub fn hash_range(offset: u64, range: impl Read) -> io::Result<ChainingValue> {
    Ok(blake3::Hasher::new().set_input_offset(offset).update_reader(range)?.finalize_non_root())
}

/// The hash as the ledger has it.
pub fn join_hashes(ranges: &[ChainingValue]) -> String {
    let [left, right] = children(ranges);
    merge_subtrees_root(&left, &right, Mode::Hash).to_hex().to_string()
}

fn children(ranges: &[ChainingValue]) -> [ChainingValue; 2] {
    let halves: [_; 2] = ranges.split_at(ranges.len().next_power_of_two() / 2).into();
    halves.map(|ranges| match ranges {
        [only] => *only,
        _ => {
            let [left, right] = children(ranges);
            merge_subtrees_non_root(&left, &right, Mode::Hash)
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ranges_give_the_hash_of_the_whole() {
        let content: Vec<_> = (0..20_000_u32).map(|n| (n % 251) as u8).collect();
        for size_bytes in [2049, 4096, 4097, 7000, 20_000] {
            for wanted_bytes in [1, 3000, 1 << 20] {
                let (content, step) =
                    (&content[..size_bytes], range_bytes(size_bytes as u64, wanted_bytes));
                let ranges = content.chunks(step as usize).zip(0..);
                let hashes =
                    Vec::from_iter(ranges.map(|(range, n)| hash_range(n * step, range).unwrap()));
                assert_eq!(join_hashes(&hashes), *blake3::hash(content).to_hex());
            }
        }
    }
}
