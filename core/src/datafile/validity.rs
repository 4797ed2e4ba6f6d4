//! Which cells of a column hold a value, and how many values precede each.

use std::ops::Range;

use arrow::buffer::NullBuffer;

const WORD_ROWS: usize = u32::BITS as usize;

/// It takes a quarter of a byte for each row, so that a column of NULLs costs almost nothing.
#[derive(Clone, Debug, Default)]
pub struct Validity {
    rows: usize,
    /// Empty while no row is NULL. Otherwise it also covers the row after the last.
    words: Vec<Word>,
}

#[derive(Clone, Copy, Debug)]
struct Word {
    /// A bit for each row, the lowest first, which is set if the row has a value.
    bits: u32,
    /// How many values the earlier words have.
    rank: u32,
}

impl Validity {
    /// What a row takes, once any is NULL.
    pub const ROWS_PER_BYTE: usize = WORD_ROWS / size_of::<Word>();

    pub fn without_nulls(rows: usize) -> Self {
        Self { rows, words: Vec::new() }
    }

    /// From Parquet's definition levels.
    pub fn of_levels(levels: &[[u8; 4]]) -> Self {
        let mut validity = Self::default();
        for levels in levels.chunks(WORD_ROWS) {
            let bits = levels.iter().rfold(0, |bits, level| bits << 1 | u32::from(level[0] & 1));
            validity.push_bits(bits, levels.len());
        }
        validity
    }

    /// The definition levels of `rows`.
    pub fn levels(&self, rows: Range<usize>) -> Vec<[u8; 4]> {
        let mut levels = vec![[0; 4]; rows.len()];
        for (levels, start) in levels.chunks_mut(WORD_ROWS).zip(rows.step_by(WORD_ROWS)) {
            let bits = self.bits(start, levels.len());
            if bits != 0 {
                (0..).zip(levels).for_each(|(bit, level)| *level = (bits >> bit & 1).to_le_bytes());
            }
        }
        levels
    }

    pub fn len(&self) -> usize {
        self.rows
    }

    /// How many rows before `row` have a value.
    #[inline]
    pub fn rank(&self, row: usize) -> usize {
        self.words.get(row / WORD_ROWS).map_or(row, |word| {
            (word.rank + (word.bits & low_bits(row % WORD_ROWS)).count_ones()) as usize
        })
    }

    #[inline]
    pub fn has_value(&self, row: usize) -> bool {
        self.words.get(row / WORD_ROWS).is_none_or(|word| word.bits >> (row % WORD_ROWS) & 1 == 1)
    }

    /// Keeps the buffer for the next rows.
    pub fn clear(&mut self) {
        self.rows = 0;
        self.words.clear();
    }

    /// Appends `count` rows that all have a value, or are all NULL.
    pub fn push_run(&mut self, has_value: bool, count: usize) {
        if has_value && self.words.is_empty() {
            self.rows += count;
            return;
        }
        for start in (0..count).step_by(WORD_ROWS) {
            let count = WORD_ROWS.min(count - start);
            self.push_bits(if has_value { low_bits(count) } else { 0 }, count);
        }
    }

    pub fn extend_from(&mut self, other: &Self, rows: Range<usize>) {
        if other.rank(rows.end) - other.rank(rows.start) == rows.len() {
            return self.push_run(true, rows.len());
        }
        for start in rows.clone().step_by(WORD_ROWS) {
            let count = WORD_ROWS.min(rows.end - start);
            self.push_bits(other.bits(start, count), count);
        }
    }

    pub fn extend_from_arrow(&mut self, nulls: &NullBuffer) {
        let chunks = nulls.inner().bit_chunks();
        let words = chunks.iter_padded().flat_map(|bits| [bits as u32, (bits >> WORD_ROWS) as u32]);
        for (bits, start) in words.zip((0..nulls.len()).step_by(WORD_ROWS)) {
            self.push_bits(bits, WORD_ROWS.min(nulls.len() - start));
        }
    }

    /// The bits of up to a word of rows.
    fn bits(&self, start: usize, count: usize) -> u32 {
        let word = |at: usize| self.words.get(at).map_or(u32::MAX, |word| word.bits);
        let at = start / WORD_ROWS;
        let both = u64::from(word(at + 1)) << WORD_ROWS | u64::from(word(at));
        (both >> (start % WORD_ROWS)) as u32 & low_bits(count)
    }

    /// Appends up to a word of rows.
    fn push_bits(&mut self, bits: u32, count: usize) {
        if self.words.is_empty() {
            let word = |start: usize| Word {
                bits: low_bits(WORD_ROWS.min(self.rows - start)),
                rank: start as u32,
            };
            self.words.extend((0..=self.rows).step_by(WORD_ROWS).map(word));
        }
        let (last, used) = (&mut self.words[self.rows / WORD_ROWS], self.rows % WORD_ROWS);
        let both = u64::from(bits) << used;
        last.bits |= both as u32;
        if used + count >= WORD_ROWS {
            let rank = last.rank + last.bits.count_ones();
            self.words.push(Word { bits: (both >> WORD_ROWS) as u32, rank });
        }
        self.rows += count;
    }
}

#[inline]
fn low_bits(count: usize) -> u32 {
    ((1_u64 << count) - 1) as u32
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn runs() -> impl Strategy<Value = Vec<(bool, usize)>> {
        prop::collection::vec((any::<bool>(), prop_oneof![0..4_usize, 30..70_usize]), 0..8)
    }

    fn build(runs: &[(bool, usize)]) -> (Validity, Vec<bool>) {
        let mut validity = Validity::default();
        runs.iter().for_each(|(has_value, count)| validity.push_run(*has_value, *count));
        (validity, runs.iter().flat_map(|(has_value, count)| vec![*has_value; *count]).collect())
    }

    proptest! {
        #[test]
        fn it_agrees_with_a_list_of_booleans(
            first in runs(),
            second in runs(),
            ends in any::<[prop::sample::Index; 2]>(),
        ) {
            let ((mut validity, mut expected), (other, others)) = (build(&first), build(&second));
            let [a, b] = ends.map(|end| end.index(others.len() + 1));
            let rows = a.min(b)..a.max(b);
            let levels = others[rows.clone()].iter().map(|it| u32::from(*it).to_le_bytes());
            prop_assert_eq!(other.levels(rows.clone()), levels.collect::<Vec<_>>());

            let mut from_arrow = validity.clone();
            from_arrow.extend_from_arrow(&NullBuffer::from(&others[..]).slice(rows.start, rows.len()));
            validity.extend_from(&other, rows.clone());
            expected.extend(&others[rows]);
            let copy = Validity::of_levels(&validity.levels(0..validity.len()));
            for found in [validity, copy, from_arrow] {
                let rows = (0..found.len()).map(|row| found.has_value(row));
                prop_assert_eq!(&rows.collect::<Vec<_>>(), &expected);
                for row in 0..=expected.len() {
                    prop_assert_eq!(found.rank(row), expected[..row].iter().filter(|it| **it).count());
                }
            }
        }
    }
}
