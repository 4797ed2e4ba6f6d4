//! Remembers the indexes of a dictionary's short values. Each has one slot that it may be in, so a
//! hit costs a fraction of a look-up in the hash table.

use std::ops::Range;

const MAX_BYTES: usize = 512 << 10;
const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;

/// All of a value, in a form that is quick to compare.
pub(super) trait Key: Copy + Default + PartialEq {
    /// The value in 64 bits, which other values may share.
    fn folded(self) -> u64;
}

impl Key for u32 {
    fn folded(self) -> u64 {
        self.into()
    }
}

impl Key for u64 {
    fn folded(self) -> u64 {
        self
    }
}

impl Key for u128 {
    fn folded(self) -> u64 {
        self as u64 ^ (self >> 64) as u64
    }
}

/// A value's length and its bytes, padded with zeros.
#[derive(Clone, Copy, Default)]
pub(super) struct ShortText([u64; 4]);

impl ShortText {
    const BYTES: usize = size_of::<Self>();

    /// Of `plain[span]`, unless that is too long or too near the end.
    #[inline(always)]
    pub fn at(plain: &[u8], span: Range<usize>) -> Option<Self> {
        static MASKS: [[u8; ShortText::BYTES]; 2] =
            [[u8::MAX; ShortText::BYTES], [0; ShortText::BYTES]];
        let mask = &MASKS.as_flattened()[Self::BYTES.checked_sub(span.end - span.start)?..];
        let [bytes, mask] =
            [plain[span.start..].first_chunk::<{ Self::BYTES }>()?, mask.first_chunk()?];
        let word = |bytes: &[u8], number: usize| u64::from_le_bytes(bytes.as_chunks().0[number]);
        Some(Self(std::array::from_fn(|number| word(bytes, number) & word(mask, number))))
    }
}

impl PartialEq for ShortText {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        self.0.iter().zip(other.0).fold(0, |differences, (a, b)| differences | (a ^ b)) == 0
    }
}

impl Key for ShortText {
    #[inline(always)]
    fn folded(self) -> u64 {
        let [a, b, c, d] = self.0;
        a ^ b.rotate_left(13) ^ c.rotate_left(29) ^ d.rotate_left(43)
    }
}

pub(super) struct Cache<K> {
    /// Each with one more than its index, or with 0 if it is empty.
    slots: Vec<(K, u32)>,
    shift: u32,
}

impl<K: Key> Cache<K> {
    /// For so many look-ups.
    pub fn new(count: usize) -> Self {
        let bits = (count / 4).clamp(2, MAX_BYTES / size_of::<(K, u32)>()).ilog2();
        Self { slots: vec![Default::default(); 1 << bits], shift: u64::BITS - bits }
    }

    #[inline(always)]
    pub fn get_or(&mut self, key: K, look_up: impl FnOnce() -> Option<u32>) -> Option<u32> {
        let slot =
            &mut self.slots[(key.folded().wrapping_mul(GOLDEN_RATIO) >> self.shift) as usize];
        if slot.0 != key || slot.1 == 0 {
            *slot = (key, look_up()? + 1);
        }
        Some(slot.1 - 1)
    }
}
