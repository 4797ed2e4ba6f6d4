//! Merges sorted runs into one.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use super::block::{
    Block, BlockSize, KeyedBlock, Run, SortOrder, gather_in_parallel, variable_bytes,
};
use crate::Result;
use crate::datafile::Keys;
use crate::host::Host;

/// Merges sorted runs. Of equal keys, the earlier run's come first.
pub fn merge_runs<'a>(host: &'a Host, order: SortOrder, mut runs: Vec<Run<'a>>) -> Result<Run<'a>> {
    if runs.len() == 1 {
        return Ok(runs.remove(0));
    }
    let mut cursors = Vec::new();
    for mut run in runs {
        if let Some(block) = next_block(&order, &mut run)? {
            cursors.push(Cursor { lengths: variable_bytes(&block.columns), run, block, row: 0 });
        }
    }
    let heads = cursors.iter().enumerate();
    let heads = heads.map(|(run, cursor)| {
        let mut head = Head { prefix: 0, rest: Vec::new(), run };
        head.move_to(&cursor.block.keys, 0);
        Reverse(head)
    });
    let heads = heads.collect();
    let mut merge = Merge { host, size: BlockSize::new(host, &order), order, cursors, heads };
    Ok(Box::new(std::iter::from_fn(move || merge.next_block().transpose())))
}

/// The next key of a run.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Head {
    prefix: u128,
    rest: Vec<u8>,
    run: usize,
}

impl Head {
    #[inline]
    fn move_to(&mut self, keys: &Keys, row: usize) {
        self.prefix = keys.prefix(row);
        self.rest.clear();
        if let Some(rest) = keys.get(row).get(Keys::PREFIX_BYTES..) {
            self.rest.extend_from_slice(rest);
        }
    }
}

struct Cursor<'a> {
    run: Run<'a>,
    block: KeyedBlock,
    lengths: Vec<u32>,
    row: usize,
}

struct Merge<'a> {
    host: &'a Host,
    order: SortOrder,
    size: BlockSize,
    cursors: Vec<Cursor<'a>>,
    /// One for each run that has more rows.
    heads: BinaryHeap<Reverse<Head>>,
}

impl Merge<'_> {
    fn next_block(&mut self) -> Result<Option<Block>> {
        let mut parts: Vec<Block> = Vec::new();
        let mut part_of_run = vec![None; self.cursors.len()];
        let (mut picks, mut bytes) = (Vec::new(), 0);
        while !self.size.is_reached(picks.len(), bytes)
            && let Some(mut head) = self.heads.peek_mut()
        {
            let run = head.0.run;
            let cursor = &mut self.cursors[run];
            let part = *part_of_run[run].get_or_insert_with(|| {
                parts.push(cursor.block.columns.clone());
                parts.len() - 1
            });
            picks.push((part, cursor.row));
            bytes += cursor.lengths[cursor.row] as usize;
            cursor.row += 1;
            if cursor.row == cursor.block.len() {
                let Some(block) = next_block(&self.order, &mut cursor.run)? else {
                    PeekMut::pop(head);
                    continue;
                };
                (cursor.lengths, cursor.block, cursor.row) =
                    (variable_bytes(&block.columns), block, 0);
                part_of_run[run] = None;
            }
            head.0.move_to(&cursor.block.keys, cursor.row);
        }
        (!picks.is_empty()).then(|| gather_in_parallel(self.host, &parts, &picks)).transpose()
    }
}

fn next_block(order: &SortOrder, run: &mut Run) -> Result<Option<KeyedBlock>> {
    let next = run.find(|block| !block.as_ref().is_ok_and(|block| block[0].is_empty()));
    next.map(|block| KeyedBlock::new(order, block?)).transpose()
}
