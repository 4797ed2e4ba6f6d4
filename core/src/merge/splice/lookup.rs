//! Finds keys in a row group, decoding only the key pages that the page index does not rule out.

use std::cmp::Ordering;
use std::ops::Range;

use super::pages::Pages;
use crate::Result;
use crate::changes::MergeRules;
use crate::datafile::{KeyRange, Physical, encode_key_cell, leading_integer};
use crate::merge::edits::SortedRows;

pub struct Lookup<'a, 'p> {
    rules: &'a MergeRules,
    columns: &'a mut [Pages<'p>],
    /// The key range and rows of each page of the key's first column.
    spans: Vec<(KeyRange, Range<usize>)>,
    /// No key yet to come is before this row.
    cursor: usize,
    /// How many rows the last search passed over.
    stride: usize,
    buffer: Vec<u8>,
}

impl<'a, 'p> Lookup<'a, 'p> {
    pub fn new(rules: &'a MergeRules, columns: &'a mut [Pages<'p>]) -> Self {
        let spans = rules.key.first().map_or(Vec::new(), |(column, physical)| {
            let pages = &columns[*column];
            let summaries = pages.chunk.pages.iter().map(|page| page.summary.clone()).enumerate();
            summaries
                .map(|(page, it)| (KeyRange::of([(*physical, it)]), pages.rows(page)))
                .collect()
        });
        Self { rules, columns, spans, cursor: 0, stride: 0, buffer: Vec::new() }
    }

    pub fn range(&self) -> KeyRange {
        let key = self.rules.key.iter();
        KeyRange::of(
            key.map(|&(at, physical)| (physical, self.columns[at].chunk.summary(physical))),
        )
    }

    /// The spans whose range takes in `key`.
    fn spans_for(&self, key: &[u8]) -> Range<usize> {
        let start = self.spans.partition_point(|(range, _)| &range.upper[..] < key);
        start..self.spans.partition_point(|(range, _)| &range.lower[..] <= key)
    }

    /// The fast path for a key that starts with an integer: the first row from `row` on, in its page,
    /// whose integer is not below that of `key`.
    fn pass_lower_integers(&mut self, row: usize, key: &[u8]) -> Result<Option<usize>> {
        fn pass<const N: usize>(values: &[u8], wanted: i64, read: fn([u8; N]) -> i64) -> usize {
            values.as_chunks().0.partition_point(|value| read(*value) < wanted)
        }
        let Some((column, physical)) = self.rules.key.first() else { return Ok(None) };
        let Some(wanted) = leading_integer(*physical, key) else { return Ok(None) };
        let Some(values) = self.columns[*column].plain_from(row)? else { return Ok(None) };
        Ok(Some(
            row + match physical {
                Physical::Int32 => pass(values, wanted, |value| i32::from_le_bytes(value).into()),
                _ => pass(values, wanted, i64::from_le_bytes),
            },
        ))
    }

    /// Compares a row's key with `key`, reading no more columns than it must.
    fn compare(&mut self, row: usize, mut key: &[u8]) -> Result<Ordering> {
        for (column, physical) in &self.rules.key {
            self.buffer.clear();
            encode_key_cell(*physical, self.columns[*column].cell(row)?, &mut self.buffer);
            // Most cells have a few bytes, for which a loop is quicker than a call to `memcmp`.
            if let Some((ours, theirs)) = self.buffer.iter().zip(key).find(|(a, b)| a != b) {
                return Ok(ours.cmp(theirs));
            }
            match key.get(self.buffer.len()..) {
                Some(rest) => key = rest,
                None => return Ok(Ordering::Greater),
            }
        }
        Ok(Ordering::Equal)
    }
}

impl SortedRows for Lookup<'_, '_> {
    fn expect<'k>(&mut self, keys: impl Iterator<Item = &'k [u8]>) -> Result<()> {
        let mut needed = vec![false; self.spans.len()];
        keys.flat_map(|key| self.spans_for(key)).for_each(|span| needed[span] = true);
        let spans = self.spans.iter().zip(needed).filter(|(_, needed)| *needed);
        let rows: Vec<_> = spans.map(|((_, rows), _)| rows).collect();
        let is_read =
            |column| self.rules.key.iter().chain(&self.rules.order).any(|(at, _)| *at == column);
        let columns = self.columns.iter_mut().enumerate().filter(|(column, _)| is_read(*column));
        let wanted = columns.map(|(_, pages)| {
            let spanned =
                |rows: &&Range<usize>| pages.page_of(rows.start)..=pages.page_of(rows.end - 1);
            (rows.iter().flat_map(spanned).collect(), pages)
        });
        Pages::fetch(wanted.collect())
    }

    fn find(&mut self, key: &[u8]) -> Result<Range<usize>> {
        let spans = self.spans_for(key);
        if spans.is_empty() {
            return Ok(0..0);
        }
        let end = self.spans[spans.end - 1].1.end;
        // Gallop from the last match, and by the last stride, so that dense changes cost a step or two each.
        let mut low = self.cursor.max(self.spans[spans.start].1.start);
        let mut step = self.stride.max(1);
        if low < end
            && let Some(row) = self.pass_lower_integers(low, key)?
        {
            (low, step) = (row, 1);
        }
        let (start, mut high) = (low, low);
        while high < end && self.compare(high, key)?.is_lt() {
            (low, high, step) = (high + 1, end.min(high + step), step * 4);
        }
        while low < high {
            let middle = low.midpoint(high);
            if self.compare(middle, key)?.is_lt() { low = middle + 1 } else { high = middle }
        }
        (self.cursor, self.stride) = (low, low - start);
        // Even a unique key may be in a file twice, if a deletion vector deletes one.
        while self.cursor < end && self.compare(self.cursor, key)?.is_eq() {
            self.cursor += 1;
        }
        Ok(low..self.cursor)
    }

    fn order(&mut self, row: usize) -> Result<Option<Vec<u8>>> {
        let Some((column, physical)) = self.rules.order else { return Ok(None) };
        Ok(self.columns[column].cell(row)?.map(|value| {
            let mut order = Vec::new();
            encode_key_cell(physical, Some(value), &mut order);
            order
        }))
    }
}
