//! Sends each net change where it belongs: to the staged changes if a data file may hold its key,
//! and otherwise straight into new rows.

use std::collections::BTreeSet;
use std::ops::Range;

use arrow::array::Array;
use serde::{Deserialize, Serialize};

use super::history::VersionEdits;
use super::locate::Located;
use super::staged::{Staged, StagedWriter};
use super::{Destination, Historian, Locator, NewRows, PendingInserts};
use crate::Result;
use crate::changes::{Changes, Keyed, MergeRules, Op, Replay, gather};
use crate::config::MergeMode;
use crate::datafile::{DataFile, KeyRange, Written};
use crate::storage::Storage;
use crate::table::Counts;

/// What stage leaves for the later steps.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Routed {
    pub staged: Staged,
    /// New rows too few for files of their own. Commit writes them with the others that it finds.
    pub new_rows: Staged,
    pub written: Written,
    /// The positions of the data files that have a staged key in their range.
    pub candidates: BTreeSet<usize>,
    pub counts: Counts,
    pub inserts: PendingInserts,
    pub markers_without_row: u64,
}

impl Routed {
    /// Takes in what became of changes whose keys all follow these.
    pub fn append(&mut self, later: Self) -> Result<()> {
        self.staged.append(later.staged)?;
        self.new_rows.append(later.new_rows)?;
        self.written.add(later.written);
        self.candidates.extend(later.candidates);
        self.counts += later.counts;
        self.inserts.add_all(later.inserts);
        self.markers_without_row += later.markers_without_row;
        Ok(())
    }
}

pub struct Router<'a> {
    rules: &'a MergeRules,
    ranges: Vec<KeyRange>,
    staged: StagedWriter<'a>,
    new_rows: NewRows<'a>,
    is_on_read: bool,
    locator: Option<Locator<'a>>,
    historian: Option<Historian<'a>>,
    /// The blocks that wait for the locator.
    window: Vec<Keyed>,
    routed: Routed,
}

impl<'a> Router<'a> {
    /// `ranges` are those of the table's data files. The paths of staged objects start with `work`.
    /// So many `routers` share the batch.
    pub fn new(
        to: Destination<'a>,
        ranges: Vec<KeyRange>,
        (locator, historian): (Option<Locator<'a>>, Option<Historian<'a>>),
        (storage, work): (&'a Storage, &str),
        routers: usize,
    ) -> Self {
        let room_bytes = if ranges.is_empty() { 0 } else { to.writer().group_bytes() / routers };
        let writer = |name| match StagedWriter::new(storage, format!("{work}{name}")) {
            writer if routers == 1 => writer.inlining(to.definition.settings.target_file_bytes),
            writer => writer,
        };
        Self {
            rules: to.rules,
            staged: writer("changes"),
            new_rows: NewRows::new(to.for_sorted_rows(), writer("new-rows"), room_bytes),
            is_on_read: to.definition.settings.merge == MergeMode::MergeOnRead,
            locator,
            historian,
            window: Vec::new(),
            routed: Routed::default(),
            ranges,
        }
    }

    /// Takes the blocks that [`Fold`](crate::changes::Fold) gives.
    pub fn push(&mut self, block: Keyed) -> Result<()> {
        match &mut self.historian {
            Some(historian) => historian.push(block)?.map_or(Ok(()), |it| self.push_versions(it)),
            None => self.push_edits(block),
        }
    }

    fn push_versions(&mut self, versions: VersionEdits) -> Result<()> {
        let VersionEdits { edits, new_versions, counts, markers_without_row } = versions;
        self.routed.counts += counts;
        self.routed.markers_without_row += markers_without_row;
        for block in in_blocks(&edits) {
            self.push_edits(Keyed::new(self.rules, block)?)?;
        }
        in_blocks(&new_versions).try_for_each(|block| self.new_rows.push(block))
    }

    fn push_edits(&mut self, block: Keyed) -> Result<()> {
        self.window.push(block);
        let size_bytes = |block: &Keyed| block.changes.size_bytes() + block.keys.size_bytes();
        let held_bytes: usize = self.window.iter().map(size_bytes).sum();
        let has_room = self.locator.as_ref().is_some_and(|it| held_bytes < it.window_bytes());
        if has_room { Ok(()) } else { self.route_window() }
    }

    fn route_window(&mut self) -> Result<()> {
        let window = std::mem::take(&mut self.window);
        let located = self.locator.as_mut().map(|it| it.locate(&window, &self.ranges));
        match located.transpose()?.flatten() {
            Some(by_file) => self.route_by_file(&window, &by_file),
            None => window.iter().try_for_each(|block| self.route_by_range(block)),
        }
    }

    /// Stages a block for each file, with the keys that it holds. Every other key is new.
    fn route_by_file(&mut self, window: &[Keyed], by_file: &[Located]) -> Result<()> {
        let parts: Vec<_> = window.iter().map(|block| &block.changes).collect();
        let mut is_stored: Vec<_> = window.iter().map(|block| vec![false; block.len()]).collect();
        for Located { number, file, keys } in by_file {
            let rows = keys.iter().flat_map(|(block, rows)| rows.clone().map(|row| (*block, row)));
            let picks: Vec<_> = rows.collect();
            picks.iter().for_each(|(block, row)| is_stored[*block][*row] = true);
            let block = Keyed::new(self.rules, gather(&parts, &picks)?)?;
            self.routed.candidates.insert(*number);
            self.count_inserts(&block.changes, Some(file))?;
            self.staged.push(&block, Some(file))?;
        }
        for (block, is_stored) in window.iter().zip(is_stored) {
            let mut replay = Replay::new(self.rules, &block.changes)?;
            for changes in block.groups(0..block.len()).filter(|rows| !is_stored[rows.start]) {
                self.routed.counts.count_new_rows(replay.new_rows(changes, false), false);
            }
            self.push_new_rows(replay)?;
        }
        Ok(())
    }

    fn route_by_range(&mut self, block: &Keyed) -> Result<()> {
        let spans = self.spans_in_files(block);
        if spans.is_empty() && self.are_whole_rows(&block.changes) && block.keys.rise() {
            return self.push_whole_rows(block.changes.clone());
        }
        let mut replay = Replay::new(self.rules, &block.changes)?;
        let mut picks = Vec::new();
        let mut next = 0;
        for span in spans.iter().chain([&(block.len()..block.len())]) {
            for changes in block.groups(next..span.start) {
                self.routed.counts.count_new_rows(replay.new_rows(changes, false), false);
            }
            for changes in block.groups(span.clone()) {
                let ops = &block.changes.ops[changes.clone()];
                if self.rules.mode.always_inserts() && ops.iter().all(|op| *op == Op::Upsert) {
                    self.routed.counts.count_new_rows(replay.new_rows(changes, false), false);
                } else {
                    picks.extend(changes.map(|row| (0, row)));
                }
            }
            next = span.end;
        }
        self.push_new_rows(replay)?;
        match picks.len() {
            0 => Ok(()),
            all if all == block.len() => self.stage(block),
            _ => self.stage(&Keyed::new(self.rules, gather(&[&block.changes], &picks)?)?),
        }
    }

    /// For a table with no key, whose every change is a new row.
    pub fn append(&mut self, changes: Changes) -> Result<()> {
        if self.are_whole_rows(&changes) {
            return self.push_whole_rows(changes);
        }
        let mut replay = Replay::new(self.rules, &changes)?;
        for row in 0..changes.len() {
            self.routed.counts.count_new_rows(replay.new_rows(row..row + 1, false), false);
        }
        self.push_new_rows(replay)
    }

    /// Whether a replay against no stored row would give each change back as it is.
    fn are_whole_rows(&self, changes: &Changes) -> bool {
        self.rules.flag.is_none()
            && changes.kept.null_count() == changes.len()
            && changes.ops.iter().all(|op| *op == Op::Upsert)
    }

    fn push_whole_rows(&mut self, rows: Changes) -> Result<()> {
        self.routed.counts.inserted += rows.len() as u64;
        self.new_rows.push(rows)
    }

    /// Deletes the data files that it has written.
    pub fn abandon(self) {
        self.new_rows.abandon();
    }

    fn push_new_rows(&mut self, replay: Replay) -> Result<()> {
        self.routed.markers_without_row += replay.markers_without_row;
        self.new_rows.push(replay.finish()?)
    }

    pub fn finish(mut self) -> Result<Routed> {
        if let Some(versions) = self.historian.as_mut().map(Historian::flush).transpose()?.flatten()
        {
            self.push_versions(versions)?;
        }
        self.route_window()?;
        for rows in self.new_rows.held() {
            self.routed.inserts.count(self.rules, rows)?;
        }
        let (new_rows, written) = self.new_rows.finish()?;
        Ok(Routed { staged: self.staged.finish()?, new_rows, written, ..self.routed })
    }

    /// The runs of rows whose keys lie in some file's range, in order and apart.
    fn spans_in_files(&self, block: &Keyed) -> Vec<Range<usize>> {
        let keys = block.range();
        let ranges = self.ranges.iter().filter(|range| range.overlaps(&keys));
        let mut spans: Vec<_> = ranges.map(|range| block.keys.within(range)).collect();
        spans.sort_unstable_by_key(|span| span.start);
        spans.dedup_by(|later, span| {
            let joins = later.start <= span.end;
            if joins {
                span.end = span.end.max(later.end);
            }
            joins
        });
        spans
    }

    fn stage(&mut self, block: &Keyed) -> Result<()> {
        let keys = block.range();
        for (number, range) in self.ranges.iter().enumerate() {
            if range.overlaps(&keys) && !block.keys.within(range).is_empty() {
                self.routed.candidates.insert(number);
            }
        }
        self.count_inserts(&block.changes, None)?;
        self.staged.push(block, None)
    }

    /// Counts the staged changes that may leave commit a row to write. `file` is known to hold
    /// their keys.
    fn count_inserts(&mut self, changes: &Changes, file: Option<&DataFile>) -> Result<()> {
        let (is_hard, inserts) = (self.rules.flag.is_none(), &mut self.routed.inserts);
        let displaces = self.is_on_read || self.rules.partitioning.is_some();
        for (row, partition) in self.rules.partitions(changes)?.into_iter().enumerate() {
            let keeps_partition = self.rules.keeps_partition(changes, row);
            match (changes.ops[row], file) {
                (Op::Delete, _) if is_hard => {}
                (Op::Update, _) if is_hard && !displaces => {}
                (_, Some(file)) if keeps_partition || partition == file.partition => {
                    if self.is_on_read {
                        inserts.add(file.partition.clone(), 1);
                    }
                }
                _ if keeps_partition => inserts.unplaced += 1,
                _ => inserts.add(partition, 1),
            }
        }
        Ok(())
    }
}

/// Cuts changes of unique keys into blocks that a task can afford to read.
fn in_blocks(changes: &Changes) -> impl Iterator<Item = Changes> {
    const BLOCK_BYTES: usize = 1 << 20;
    let rows = (changes.len() * BLOCK_BYTES / changes.size_bytes().max(1)).max(1);
    (0..changes.len())
        .step_by(rows)
        .map(move |start| changes.slice(start..changes.len().min(start + rows)))
}

impl Counts {
    /// Counts a key that inserted `rows`. One that inserted none and was not found is ignored.
    pub(crate) fn count_new_rows(&mut self, rows: usize, found: bool) {
        self.inserted += rows as u64;
        self.ignored += u64::from(rows == 0 && !found);
    }
}
