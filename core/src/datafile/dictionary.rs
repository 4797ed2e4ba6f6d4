//! A chunk's distinct values, and a hash table from each value to its index.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::cells::LENGTH_BYTES;
use super::index_cache::{Cache, Key, ShortText};
use super::rle::Word;
use super::{Cells, Physical, corrupt};
use crate::Result;

/// Beyond these, PLAIN with zstd is both smaller and cheaper.
const MAX_ENTRIES: usize = 1 << 14;
const MAX_BYTES: usize = 512 << 10;
/// Drawn from `MAX_ENTRIES` values, this many would repeat about 32 times. With far fewer repeats,
/// the column has too many values, and the dictionary is given up before it has cost much.
const TRIAL_ENTRIES: usize = 1 << 10;
const TRIAL_REPEATS: usize = 8;

pub struct Dictionary {
    entries: Cells,
    /// Each entry's index, beside its tag, which settle most comparisons. It is filled at
    /// the first look-up: reading a chunk needs none.
    table: HashTable<(Tag, u32)>,
    hasher: RandomState,
}

/// All of a value of up to eight bytes; of a longer one, its hash. Then its length.
type Tag = (u64, u32);

impl Dictionary {
    pub fn new(entries: Cells) -> Self {
        Self { entries, table: HashTable::new(), hasher: RandomState::default() }
    }

    /// The dictionary and indexes of `cells`, if their values repeat enough to gain by it.
    pub fn encode(cells: &Cells) -> Result<Option<(Self, Cells)>> {
        let max_entries = MAX_ENTRIES.min(cells.value_count() / 2);
        if max_entries == 0 || cells.physical() == Physical::Boolean {
            return Ok(None);
        }
        let mut dictionary = Self::new(Cells::new(cells.physical()));
        let (rows, count) = (0..cells.len(), cells.value_count());
        let (plain, limits) = (cells.plain(rows.clone()), (count, max_entries));
        let indexes = match cells.physical().width() {
            Some(4) => dictionary.index_all(fixed_values(plain, u32::from_le_bytes), limits),
            Some(8) => dictionary.index_all(fixed_values(plain, u64::from_le_bytes), limits),
            Some(16) => dictionary.index_all(fixed_values(plain, u128::from_be_bytes), limits),
            Some(_) => dictionary.index_all(cells.values(rows).map(|it| (None::<u32>, it)), limits),
            None => {
                let value = |span: Range<usize>| {
                    (
                        ShortText::at(plain, span.clone()),
                        &plain[span.start + LENGTH_BYTES..span.end],
                    )
                };
                dictionary.index_all(cells.spans().map(value), limits)
            }
        };
        let Some(indexes) = indexes else { return Ok(None) };
        Ok(Some((dictionary, cells.with_values(Physical::Int32, indexes.into_flattened())?)))
    }

    /// Each value comes with its key in the cache, if it can have one.
    fn index_all<'a, K: Key>(
        &mut self,
        values: impl Iterator<Item = (Option<K>, &'a [u8])>,
        (count, max_entries): (usize, usize),
    ) -> Option<Vec<Word>> {
        let (mut indexes, mut cache) = (vec![Word::default(); count], Cache::new(count));
        self.table.reserve(max_entries.min(TRIAL_ENTRIES), |entry| mix(entry.0));
        for (position, (index, (key, value))) in indexes.iter_mut().zip(values).enumerate() {
            let mut look_up = || self.find_or_add(value, position, max_entries);
            let entry_number = match key {
                Some(key) => cache.get_or(key, look_up)?,
                None => look_up()?,
            };
            *index = entry_number.to_le_bytes();
        }
        Some(indexes)
    }

    /// `None` if the dictionary is to be given up, at the value that has this `position`.
    #[inline(never)]
    fn find_or_add(&mut self, value: &[u8], position: usize, max_entries: usize) -> Option<u32> {
        self.find(value).or_else(|| {
            let entries = self.entries.len();
            let fails_trial = entries == TRIAL_ENTRIES && position < TRIAL_ENTRIES + TRIAL_REPEATS;
            (entries < max_entries && !self.is_too_large() && !fails_trial).then(|| self.add(value))
        })
    }

    pub fn entries(&self) -> &Cells {
        &self.entries
    }

    pub fn is_too_large(&self) -> bool {
        self.entries.len() > MAX_ENTRIES
            || self.entries.plain(0..self.entries.len()).len() > MAX_BYTES
    }

    /// The value that a cell of a page of indexes stands for.
    pub fn resolve(&self, index: &[u8]) -> Result<&[u8]> {
        let entry_number = u32::from_le_bytes(super::physical::fixed(index)) as usize;
        if entry_number >= self.entries.len() {
            return Err(corrupt("a page points outside its dictionary"));
        }
        Ok(self.entries.value(entry_number))
    }

    /// The index of `value`, which is appended if it is new.
    pub fn index_of(&mut self, value: &[u8]) -> Word {
        self.table.reserve(self.entries.len() - self.table.len(), |entry| mix(entry.0));
        for entry_number in self.table.len()..self.entries.len() {
            self.register(entry_number);
        }
        self.find(value).unwrap_or_else(|| self.add(value)).to_le_bytes()
    }

    /// Sets `used` for each entry that `indexes` points to.
    pub fn flag_used(indexes: &[u8], used: &mut [bool]) -> Result<()> {
        for index in indexes.as_chunks().0 {
            let slot = used.get_mut(u32::from_le_bytes(*index) as usize);
            *slot.ok_or_else(|| corrupt("a page points outside its dictionary"))? = true;
        }
        Ok(())
    }

    #[inline(always)]
    fn find(&self, value: &[u8]) -> Option<u32> {
        let tag = self.tag(value);
        let same = |(other, entry_number): &(Tag, u32)| {
            *other == tag
                && (value.len() <= 8 || self.entries.value(*entry_number as usize) == value)
        };
        self.table.find(mix(tag), same).map(|(_, entry_number)| *entry_number)
    }

    #[cold]
    fn add(&mut self, value: &[u8]) -> u32 {
        let entry_number = self.entries.len();
        self.entries.push(Some(value));
        self.register(entry_number);
        entry_number as u32
    }

    fn register(&mut self, entry_number: usize) {
        let tag = self.tag(self.entries.value(entry_number));
        self.table.insert_unique(mix(tag), (tag, entry_number as u32), |entry| mix(entry.0));
    }

    #[inline(always)]
    fn tag(&self, value: &[u8]) -> Tag {
        let bytes = match (value.first_chunk(), value.last_chunk()) {
            _ if value.len() > 8 => self.hasher.hash_one(value),
            (Some(first), Some(last)) => {
                u64::from(u32::from_le_bytes(*first)) | u64::from(u32::from_le_bytes(*last)) << 32
            }
            _ => value.iter().fold(0, |sum, byte| sum << 8 | u64::from(*byte)),
        };
        (bytes, value.len() as u32)
    }
}

fn fixed_values<const N: usize, K>(
    plain: &[u8],
    key: impl Fn([u8; N]) -> K,
) -> impl Iterator<Item = (Option<K>, &[u8])> {
    plain.as_chunks().0.iter().map(move |value| (Some(key(*value)), &value[..]))
}

#[inline(always)]
fn mix((bytes, _): Tag) -> u64 {
    let product = u128::from(bytes ^ 0x243f_6a88_85a3_08d3) * 0x9e37_79b9_7f4a_7c15;
    product as u64 ^ (product >> 64) as u64
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn the_cache_gives_the_indexes_that_the_table_alone_does(
            physical in prop::sample::select(vec![
                Physical::Int32, Physical::Double, Physical::FixedLength(9), Physical::FixedLength(16), Physical::Binary,
            ]),
            values in prop::collection::vec("\0{0,2}|a{25,31}[ab]|[a-c]{1,17}", 1..80),
        ) {
            let (mut cells, mut alone) = (Cells::new(physical), Dictionary::new(Cells::new(physical)));
            let mut expected = Vec::new();
            for value in values.iter().chain(values.iter().rev()) {
                let mut bytes = value.clone().into_bytes();
                bytes.resize(physical.width().unwrap_or(bytes.len()), 0);
                cells.push(Some(&bytes));
                expected.extend(alone.index_of(&bytes));
            }
            let (_, indexes) = Dictionary::encode(&cells).unwrap().unwrap();
            prop_assert_eq!(indexes.plain(0..indexes.len()), expected);
        }
    }
}
