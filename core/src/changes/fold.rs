//! Puts each key's changes in the order in which they apply, and drops those that cannot matter.

use std::ops::Range;

use arrow::array::Array;

use super::overwritten::Overwritten;
use super::{Changes, Keyed, MergeRules, gather};
use crate::Result;
use crate::datafile::Keys;
use crate::sources::Op;

/// Takes blocks sorted by key, and gives blocks that never split a key.
pub struct Fold<'a> {
    rules: &'a MergeRules,
    /// Folded already. Its last key may go on in the next block.
    pending: Option<Keyed>,
    /// More changes of the only key in `pending`. They wait until they are as many as those, so
    /// that a key whose changes all matter is not folded again for every block.
    unfolded: Vec<Changes>,
}

impl<'a> Fold<'a> {
    pub fn new(rules: &'a MergeRules) -> Self {
        Self { rules, pending: None, unfolded: Vec::new() }
    }

    pub fn push(&mut self, changes: Changes) -> Result<Option<Keyed>> {
        if changes.is_empty() {
            return Ok(None);
        }
        let mut block = Keyed::new(self.rules, changes)?;
        if let Some(pending) = &self.pending
            && pending.keys.get(0) == block.keys.get(block.len() - 1)
            && self.unfolded.iter().map(Changes::len).sum::<usize>() + block.len() < pending.len()
        {
            self.unfolded.push(block.changes);
            return Ok(None);
        }
        let mut ready = self.take_pending()?;
        if let Some(before) = &ready {
            let split = before.keys.partition_point(|key| key < block.keys.get(0));
            if split < before.len() {
                block = self.concat(&[before.changes.slice(split..before.len()), block.changes])?;
                let head =
                    (split > 0).then(|| Keyed::new(self.rules, before.changes.slice(0..split)));
                ready = head.transpose()?;
            }
        }
        self.pending = Some(self.fold(block)?);
        Ok(ready)
    }

    pub fn finish(mut self) -> Result<Option<Keyed>> {
        self.take_pending()
    }

    fn take_pending(&mut self) -> Result<Option<Keyed>> {
        let Some(pending) = self.pending.take() else { return Ok(None) };
        if self.unfolded.is_empty() {
            return Ok(Some(pending));
        }
        let parts: Vec<_> = [pending.changes].into_iter().chain(self.unfolded.drain(..)).collect();
        self.fold(self.concat(&parts)?).map(Some)
    }

    fn concat(&self, parts: &[Changes]) -> Result<Keyed> {
        Keyed::new(self.rules, super::concat(parts)?)
    }

    /// Folding again after more changes of a key arrive gives the row that folding all at once would.
    fn fold(&self, block: Keyed) -> Result<Keyed> {
        if self.rules.history.is_some() || block.keys.rise() {
            return Ok(block);
        }
        let orders = self.rules.orders(&block.changes.columns)?;
        let is_ordered = |row: usize| orders.as_ref().is_none_or(|it| it.present(row).is_some());
        let mut picks = Vec::with_capacity(block.len());
        for group in block.groups(0..block.len()) {
            let mut rows = in_order(group, orders.as_ref());
            // A change with no order applies even where a later one is older than the stored row,
            // and takes its place from those before it. So it overrides nothing.
            let ordered = &rows[..rows.iter().take_while(|row| is_ordered(**row)).count()];
            let first = ordered.iter().rposition(|row| self.overrides(&block.changes, *row));
            rows.drain(..first.unwrap_or(0));
            if rows.len() > 1 {
                let mut overwritten = Overwritten::new(self.rules, &block.changes);
                rows.reverse();
                rows.retain(|row| overwritten.is_needed(*row, is_ordered(*row)));
                rows.reverse();
            }
            picks.extend(rows.into_iter().map(|row| (0, row)));
        }
        Keyed::new(self.rules, gather(&[&block.changes], &picks)?)
    }

    /// Whether the row's state after this change is the same whatever came before it.
    fn overrides(&self, changes: &Changes, row: usize) -> bool {
        match changes.ops[row] {
            _ if self.rules.mode.always_inserts() => false,
            Op::Upsert => changes.kept.is_null(row),
            Op::Update => false,
            Op::Delete => self.rules.flag.is_none(),
        }
    }
}

/// A change with no order goes after all that came before it.
pub fn in_order(rows: Range<usize>, orders: Option<&Keys>) -> Vec<usize> {
    let Some(orders) = orders else { return rows.collect() };
    let mut latest = None;
    let rank = |row| {
        latest = latest.max(orders.present(row));
        (orders.present(row).or(latest), row)
    };
    let mut ranked: Vec<_> = rows.map(rank).collect();
    ranked.sort_unstable();
    ranked.into_iter().map(|(_, row)| row).collect()
}
