//! A stable sort by key, in bounded memory: sorted runs are spilled, then merged.

use super::block::{
    Block, BlockSize, KeyedBlock, Run, SortOrder, gather, gather_in_parallel, variable_bytes,
};
use super::merge::merge_runs;
use super::spill::Spill;
use crate::Result;
use crate::host::Host;

/// From this many blocks, rows that are picked at random no longer come from the processor's cache.
const UNCACHED_BLOCKS: usize = 8;

pub struct Sorter<'a> {
    host: &'a Host,
    order: SortOrder,
    held: Vec<KeyedBlock>,
    held_bytes: usize,
    /// How many of the held blocks, from the first, are each sorted in themselves.
    presorted: usize,
    spills: Vec<Spill>,
}

impl<'a> Sorter<'a> {
    pub fn new(host: &'a Host, order: SortOrder) -> Self {
        Self { host, order, held: Vec::new(), held_bytes: 0, presorted: 0, spills: Vec::new() }
    }

    pub fn push(&mut self, columns: Block) -> Result<()> {
        let block = KeyedBlock::new(&self.order, columns)?;
        self.held_bytes += block.size_bytes() + block.len() * Entry::SORTING_BYTES;
        self.held.push(block);
        self.presort()?;
        if self.held_bytes > self.budget_bytes() { self.spill_held() } else { Ok(()) }
    }

    pub fn finish(mut self) -> Result<Run<'a>> {
        if self.spills.is_empty() {
            return self.sort_held();
        }
        self.spill_held()?;
        // A merge holds up to two blocks of each run. Neighbours are merged, to keep it stable.
        let fan_in =
            (self.budget_bytes() / (2 * BlockSize::new(self.host, &self.order).bytes)).max(2);
        let mut next = 0;
        while self.spills.len() > fan_in {
            let count = fan_in.min(self.spills.len() - fan_in + 1);
            next = if next + count > self.spills.len() { 0 } else { next };
            let spilled_bytes = self.spilled_bytes();
            let neighbours = self.spills.drain(next..next + count).collect();
            let merged = Spill::write(self.host, self.merge(neighbours)?, spilled_bytes)?;
            self.spills.insert(next, merged);
            next += 1;
        }
        let spills = std::mem::take(&mut self.spills);
        self.merge(spills)
    }

    /// This copies every row once more, but then each block is read from front to back. It takes a few
    /// blocks at a time, so that the next ones can use the memory that these leave.
    fn presort(&mut self) -> Result<()> {
        let count = self.held.len();
        if count >= UNCACHED_BLOCKS && count - self.presorted >= self.host.threads {
            let fresh = self.held.split_off(self.presorted);
            self.held.extend(self.host.map(fresh, |block| sorted(&self.order, block))?);
            self.presorted = count;
        }
        Ok(())
    }

    fn budget_bytes(&self) -> usize {
        self.host.memory_bytes / 4
    }

    fn spilled_bytes(&self) -> u64 {
        self.spills.iter().map(Spill::size_bytes).sum()
    }

    fn merge(&self, spills: Vec<Spill>) -> Result<Run<'a>> {
        let runs = spills.into_iter().map(|spill| Box::new(spill.read()) as Run);
        merge_runs(self.host, self.order.clone(), runs.collect())
    }

    fn spill_held(&mut self) -> Result<()> {
        let spill = Spill::write(self.host, self.sort_held()?, self.spilled_bytes())?;
        self.spills.push(spill);
        Ok(())
    }

    fn sort_held(&mut self) -> Result<Run<'a>> {
        let host = self.host;
        let parts = std::mem::take(&mut self.held);
        (self.held_bytes, self.presorted) = (0, 0);
        let mut places = in_key_order(&parts);
        let size = BlockSize::new(host, &self.order);
        let parts: Vec<Block> = parts.into_iter().map(|part| part.columns).collect();
        let lengths: Vec<_> = parts.iter().map(variable_bytes).collect();
        Ok(Box::new(std::iter::from_fn(move || {
            let (mut picks, mut bytes) = (Vec::new(), 0);
            while !size.is_reached(picks.len(), bytes)
                && let Some((part, row)) = places.next()
            {
                bytes += lengths[part][row] as usize;
                picks.push((part, row));
            }
            (!picks.is_empty()).then(|| gather_in_parallel(host, &parts, &picks))
        })))
    }
}

fn sorted(order: &SortOrder, block: KeyedBlock) -> Result<KeyedBlock> {
    let picks: Vec<_> = in_key_order(std::slice::from_ref(&block)).collect();
    if picks.is_sorted() {
        Ok(block)
    } else {
        KeyedBlock::new(order, gather(&[&block.columns], &picks)?)
    }
}

/// A row to sort. The key's first bytes settle most comparisons without a look at its block.
struct Entry {
    prefix: [u64; 2],
    part: u32,
    row: u32,
}

impl Entry {
    /// A stable sort borrows room for half of what it sorts.
    const SORTING_BYTES: usize = size_of::<Self>() * 3 / 2;

    fn new(prefix: u128, part: usize, row: usize) -> Self {
        Self { prefix: [(prefix >> 64) as u64, prefix as u64], part: part as u32, row: row as u32 }
    }

    fn prefix(&self) -> u128 {
        u128::from(self.prefix[0]) << 64 | u128::from(self.prefix[1])
    }
}

/// Each row's part and its place there. Parts that are sorted already are only merged.
fn in_key_order(parts: &[KeyedBlock]) -> impl Iterator<Item = (usize, usize)> + use<> {
    let mut entries = Vec::with_capacity(parts.iter().map(KeyedBlock::len).sum());
    for (part, block) in parts.iter().enumerate() {
        entries.extend((0..block.len()).map(|row| Entry::new(block.keys.prefix(row), part, row)));
    }
    let key = |entry: &Entry| parts[entry.part as usize].keys.get(entry.row as usize);
    entries.sort_by(|a, b| {
        if a.prefix == b.prefix { key(a).cmp(key(b)) } else { a.prefix().cmp(&b.prefix()) }
    });
    entries.into_iter().map(|entry| (entry.part as usize, entry.row as usize))
}
