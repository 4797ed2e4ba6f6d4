//! A stable sort by key, in bounded memory: sorted runs are spilled, then merged.

use std::ops::ControlFlow;

use super::block::{
    Block, BlockSize, KeyedBlock, Run, SortOrder, gather_in_parallel, variable_bytes,
};
use super::key_order::{BYTES_PER_ROW, in_key_order};
use super::merge::merge_runs;
use super::packing::{MAX_COLUMNS, Packing};
use super::spill::Spill;
use crate::Result;
use crate::host::Host;

/// From this many blocks, rows that are picked at random no longer come from the processor's cache.
const UNCACHED_BLOCKS: usize = 8;

pub struct Sorter<'a> {
    host: &'a Host,
    /// That of the blocks as they are held.
    order: SortOrder,
    /// Once it is set, all blocks that are held or spilled are packed.
    packing: Option<Packing>,
    held: Vec<KeyedBlock>,
    held_bytes: usize,
    spills: Vec<Spill>,
}

impl<'a> Sorter<'a> {
    pub fn new(host: &'a Host, order: SortOrder) -> Self {
        Self { host, order, packing: None, held: Vec::new(), held_bytes: 0, spills: Vec::new() }
    }

    pub fn push(&mut self, columns: Block) -> Result<()> {
        if columns.first().is_none_or(|column| column.is_empty()) {
            return Ok(());
        }
        let may_pack = self.packing.is_none() && columns.len() <= MAX_COLUMNS;
        self.hold(columns)?;
        if may_pack && (self.held.len() >= UNCACHED_BLOCKS || self.is_full()) {
            self.start_packing()?;
        }
        if self.is_full() { self.spill_held() } else { Ok(()) }
    }

    pub fn finish(mut self) -> Result<Run<'a>> {
        // A merge holds up to two blocks of each run.
        let fan_in =
            (self.budget_bytes() / (2 * BlockSize::new(self.host, &self.order).bytes)).max(2);
        // Beside a few spills, the last run can stay in memory.
        if self.spills.len() > fan_in / 4 {
            self.spill_held()?;
        }
        // Neighbours are merged, to keep it stable.
        let mut next = 0;
        while self.spills.len() > fan_in {
            let count = fan_in.min(self.spills.len() - fan_in + 1);
            next = if next + count > self.spills.len() { 0 } else { next };
            let mut merged = Spill::new(self.host, self.spilled_bytes())?;
            let neighbours = self.spills.drain(next..next + count).map(read).collect();
            merge_runs(self.host, self.order.clone(), neighbours)?
                .try_for_each(|block| merged.append(self.host, block?))?;
            self.spills.insert(next, merged);
            next += 1;
        }
        let mut runs = Vec::from_iter(self.spills.into_iter().map(read));
        if !self.held.is_empty() {
            runs.push(sorted(self.host, &self.order, self.held));
        }
        let run = merge_runs(self.host, self.order, runs)?;
        Ok(match self.packing {
            Some(packing) => Box::new(run.map(move |block| packing.unpack(block?))),
            None => run,
        })
    }

    fn hold(&mut self, mut columns: Block) -> Result<()> {
        if let Some(packing) = &mut self.packing {
            columns = packing.pack(&columns)?;
        }
        let block = KeyedBlock::new(&self.order, columns)?;
        self.held_bytes += block.size_bytes() + block.len() * BYTES_PER_ROW;
        self.held.push(block);
        Ok(())
    }

    fn start_packing(&mut self) -> Result<()> {
        let blocks = Vec::from_iter(self.take_held().into_iter().map(|block| block.columns));
        let (packing, order) = Packing::new(&self.order, &blocks)?;
        (self.packing, self.order) = (Some(packing), order);
        blocks.into_iter().try_for_each(|block| self.hold(block))
    }

    fn take_held(&mut self) -> Vec<KeyedBlock> {
        self.held_bytes = 0;
        std::mem::take(&mut self.held)
    }

    fn budget_bytes(&self) -> usize {
        self.host.memory_bytes / 4
    }

    fn is_full(&self) -> bool {
        self.held_bytes > self.budget_bytes()
    }

    fn spilled_bytes(&self) -> u64 {
        self.spills.iter().map(Spill::size_bytes).sum()
    }

    /// One thread picks the rows, while another writes them.
    fn spill_held(&mut self) -> Result<()> {
        let (held, mut spill) = (self.take_held(), Spill::new(self.host, self.spilled_bytes())?);
        let (host, order) = (self.host, &self.order);
        let produce = |send: &mut dyn FnMut(Block) -> Result<ControlFlow<()>>| {
            for block in sorted(host, order, held) {
                if send(block?)?.is_break() {
                    break;
                }
            }
            Ok(())
        };
        host.pipeline(1, produce, &mut |block| {
            spill.append(host, block).map(ControlFlow::Continue)
        })?;
        self.spills.push(spill);
        Ok(())
    }
}

fn read<'a>(spill: Spill) -> Run<'a> {
    Box::new(spill.read())
}

fn sorted<'a>(host: &'a Host, order: &SortOrder, parts: Vec<KeyedBlock>) -> Run<'a> {
    let (mut places, size) = (in_key_order(&parts), BlockSize::new(host, order));
    let parts: Vec<Block> = parts.into_iter().map(|part| part.columns).collect();
    let lengths: Vec<_> = parts.iter().map(variable_bytes).collect();
    Box::new(std::iter::from_fn(move || {
        let (mut picks, mut bytes) = (Vec::new(), 0);
        while !size.is_reached(picks.len(), bytes)
            && let Some((part, row)) = places.next()
        {
            bytes += lengths[part][row] as usize;
            picks.push((part, row));
        }
        (!picks.is_empty()).then(|| gather_in_parallel(host, &parts, &picks))
    }))
}
