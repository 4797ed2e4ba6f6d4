//! Finds four bytes in a text, with the vector instructions that the processor turns out to have.

/// A bit for each byte of a text, which is set where it is one of those that were looked for.
#[derive(Default)]
pub(super) struct Marks {
    words: Vec<u64>,
}

impl Marks {
    pub fn find(&mut self, text: &[u8], wanted: [u8; 4]) {
        let (blocks, rest) = text.as_chunks();
        self.words.clear();
        mark_blocks(blocks, wanted, &mut self.words);
        let last = rest.iter().rfold(0, |word, byte| word << 1 | u64::from(wanted.contains(byte)));
        self.words.push(last);
    }

    /// The positions of the marked bytes from `start` on, counted from `origin`.
    #[inline(always)]
    pub fn after(&self, origin: usize, start: usize) -> impl Iterator<Item = usize> {
        let mut index = (origin + start) / 64;
        let mut word = self.words[index] & (u64::MAX << ((origin + start) % 64));
        std::iter::from_fn(move || {
            while word == 0 {
                index += 1;
                word = *self.words.get(index)?;
            }
            let position = index * 64 + word.trailing_zeros() as usize;
            word &= word - 1;
            Some(position - origin)
        })
    }
}

fn mark_blocks(blocks: &[[u8; 64]], wanted: [u8; 4], words: &mut Vec<u64>) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[allow(unsafe_code)]
        // SAFETY: the function asks only that the processor has AVX2.
        return unsafe { mark_with_avx2(blocks, wanted, words) };
    }
    words.extend(blocks.iter().map(|block| mark_by_words(block, wanted)));
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn mark_with_avx2(blocks: &[[u8; 64]], wanted: [u8; 4], words: &mut Vec<u64>) {
    use std::arch::x86_64::*;
    words.reserve(blocks.len() + 1);
    for block in blocks {
        let mut word = 0;
        for (half, bytes) in block.as_chunks::<32>().0.iter().enumerate() {
            let part = |number: usize| i64::from_le_bytes(bytes.as_chunks().0[number]);
            let bytes = _mm256_setr_epi64x(part(0), part(1), part(2), part(3));
            let mut found = _mm256_setzero_si256();
            for byte in wanted {
                found =
                    _mm256_or_si256(found, _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(byte as i8)));
            }
            word |= u64::from(_mm256_movemask_epi8(found) as u32) << (32 * half);
        }
        words.push(word);
    }
}

fn mark_by_words(block: &[u8; 64], wanted: [u8; 4]) -> u64 {
    const ONES: u64 = u64::MAX / 255;
    const LOW_BITS: u64 = ONES * 0x7f;
    // Multiplying by it moves the lowest bit of each byte into the highest byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    block.as_chunks::<8>().0.iter().rfold(0, |marks, word| {
        let found = wanted.iter().fold(0, |found, byte| {
            let other = u64::from_le_bytes(*word) ^ (ONES * u64::from(*byte));
            found | !(((other & LOW_BITS) + LOW_BITS) | other | LOW_BITS)
        });
        marks << 8 | (found >> 7).wrapping_mul(GATHER) >> 56
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn every_way_finds_what_a_loop_does(
            text in prop::collection::vec(prop::sample::select(b"\0\x01,-\"\n\x80\xac\xff".to_vec()), 0..300),
            start: prop::sample::Index,
        ) {
            let (wanted, mut marks, start) = (*b"\0,\"\xff", Marks::default(), start.index(text.len() + 1));
            marks.find(&text, wanted);
            let expected = (start..text.len()).filter(|at| wanted.contains(&text[*at]));
            prop_assert!(marks.after(0, start).eq(expected));
            for (block, word) in text.as_chunks().0.iter().zip(&marks.words) {
                prop_assert_eq!(mark_by_words(block, wanted), *word);
            }
        }
    }
}
