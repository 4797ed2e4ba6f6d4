//! A run: some of a load's changes in the work folder, sorted by key.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::LoadFolder;
use crate::changes::{Changes, Fold, Keyed, MergeRules, Sorter, concat};
use crate::datafile::KeyRange;
use crate::host::Host;
use crate::jobs::plan_id::read;
use crate::merge::{Staged, StagedWriter};
use crate::table::LandingEntry;
use crate::{Error, Result};

/// How many keys of a run show where its changes lie.
const SAMPLE_KEYS: usize = 64;
/// What one request brings, as it is in memory.
const REQUEST_BYTES: usize = 4 << 20;

#[derive(Clone, Serialize, Deserialize)]
pub struct Run {
    /// The path of the list of its blocks, which only the tasks need.
    index: String,
    keys: KeyRange,
    block_bytes: usize,
    /// Rising keys, each with the size in memory of the changes since the one before, its own too.
    pub sample: Vec<(Vec<u8>, u64)>,
}

/// What a task has made of a piece, or of a part of a file.
#[derive(Clone, Serialize, Deserialize)]
pub struct ReadPiece {
    /// The ledger's entries for its files, in the order in which they apply.
    pub files: Vec<(String, LandingEntry)>,
    pub runs: Vec<Run>,
    /// The keys of those files that are part of a full load.
    pub full_load_keys: Vec<Run>,
    pub is_encrypted: bool,
    pub warnings: Vec<String>,
}

/// The keys above one and up to another. `None` leaves an end open.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct KeyBounds {
    pub after: Option<Vec<u8>>,
    pub through: Option<Vec<u8>>,
}

impl KeyBounds {
    fn is_below(&self, key: &[u8]) -> bool {
        self.after.as_deref().is_some_and(|after| key <= after)
    }

    fn is_above(&self, key: &[u8]) -> bool {
        self.through.as_deref().is_some_and(|through| key > through)
    }

    fn overlaps(&self, keys: &KeyRange) -> bool {
        !self.is_below(&keys.upper) && !self.is_above(&keys.lower)
    }

    fn rows_of(&self, block: &Keyed) -> Range<usize> {
        let keys = &block.keys;
        keys.partition_point(|key| self.is_below(key))
            ..keys.partition_point(|key| !self.is_above(key))
    }
}

/// Sorts changes into runs of at most about `run_bytes`. Those of one key stay in order, across runs too.
pub struct RunWriter<'a> {
    pub folder: &'a LoadFolder<'a>,
    pub host: &'a Host,
    pub rules: &'a MergeRules,
    pub run_bytes: u64,
    pub block_bytes: usize,
}

type Sink<'a> = &'a mut dyn FnMut(Changes) -> Result<()>;

impl RunWriter<'_> {
    /// Writes what `read` gives to its sink.
    pub fn write(&self, read: impl FnOnce(Sink) -> Result<()>) -> Result<Vec<Run>> {
        let new_sorter = || Sorter::new(self.host, self.rules);
        let (mut runs, mut sorter, mut size_bytes) = (Vec::new(), new_sorter(), 0);
        read(&mut |changes| {
            size_bytes += changes.size_bytes() as u64;
            sorter.push(changes)?;
            if size_bytes >= self.run_bytes {
                runs.extend(self.write_run(std::mem::replace(&mut sorter, new_sorter()))?);
                size_bytes = 0;
            }
            Ok(())
        })?;
        runs.extend(self.write_run(sorter)?);
        Ok(runs)
    }

    fn write_run(&self, sorter: Sorter) -> Result<Option<Run>> {
        let (prefix, mut sizes) = (self.folder.fresh_prefix(), Vec::new());
        let mut writer =
            StagedWriter::new(&self.folder.lake.storage, format!("{prefix}run")).compressing();
        let mut push = |changes: Changes| {
            let rows = (changes.len() * self.block_bytes / changes.size_bytes().max(1)).max(1);
            for start in (0..changes.len()).step_by(rows) {
                let block = changes.slice(start..changes.len().min(start + rows));
                sizes.push(block.size_bytes() as u64);
                writer.push(&Keyed::new(self.rules, block)?, None)?;
            }
            Ok(())
        };
        match self.rules.key.is_empty() {
            true => sorter.finish()?.try_for_each(|changes| push(changes?))?,
            false => fold(self.rules, sorter, &mut |block| push(block.changes))?,
        }
        let staged = writer.finish()?;
        let Some((first, last)) = staged.blocks.first().zip(staged.blocks.last()) else {
            return Ok(None);
        };
        let (keys, index) = (
            KeyRange::between(&first.keys.lower, &last.keys.upper),
            format!("{prefix}index.json.zst"),
        );
        self.folder.write(&index, &staged)?;
        let step = sizes.len().div_ceil(SAMPLE_KEYS);
        let sample = staged.blocks.chunks(step).zip(sizes.chunks(step));
        let sample = sample.map(|(blocks, sizes)| {
            (blocks[blocks.len() - 1].keys.upper.clone(), sizes.iter().sum())
        });
        Ok(Some(Run { index, keys, block_bytes: self.block_bytes, sample: sample.collect() }))
    }
}

/// Hands on each key's net changes, in blocks.
pub fn fold(
    rules: &MergeRules,
    sorter: Sorter,
    sink: &mut dyn FnMut(Keyed) -> Result<()>,
) -> Result<()> {
    let mut fold = Fold::new(rules);
    sorter.finish()?.try_for_each(|changes| fold.push(changes?)?.map_or(Ok(()), &mut *sink))?;
    fold.finish()?.map_or(Ok(()), sink)
}

/// Hands `sink` the changes within `bounds`, run after run.
pub fn read_runs(
    folder: &LoadFolder,
    rules: &MergeRules,
    runs: &[&Run],
    bounds: &KeyBounds,
    sink: Sink,
) -> Result<()> {
    let (lake, host) = (folder.lake, &folder.lake.host);
    let runs: Vec<_> = runs.iter().filter(|run| bounds.overlaps(&run.keys)).collect();
    let width = (host.memory_bytes / 8 / REQUEST_BYTES).clamp(1, 16);
    let in_flight = host.requests(&*lake.storage);
    for runs in runs.chunks(width) {
        let indexes = in_flight.map(runs, |run| {
            let gone = || Error::failed(format!("{} is gone", lake.storage.url(&run.index)));
            let mut index: Staged = read(lake, &run.index)?.ok_or_else(gone)?;
            index.blocks.retain(|block| bounds.overlaps(&block.keys));
            Ok((index, (REQUEST_BYTES / run.block_bytes).max(1)))
        })?;
        let requests = indexes
            .iter()
            .flat_map(|(index, count)| index.blocks.chunks(*count).map(move |it| (index, it)));
        for requests in requests.collect::<Vec<_>>().chunks(width) {
            let parts = in_flight.map(requests, |(index, blocks)| {
                let changes = concat(&index.read_adjacent(&lake.storage, rules, blocks)?)?;
                let block = Keyed::new(rules, changes)?;
                Ok(block.changes.slice(bounds.rows_of(&block)))
            })?;
            parts.into_iter().filter(|part| !part.is_empty()).try_for_each(&mut *sink)?;
        }
    }
    Ok(())
}
