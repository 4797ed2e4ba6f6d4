//! Writes rows into data files, each of one partition and in key order.
//!
//! Rows are sorted by partition, in bounded memory, before any is encoded. So one large file is open
//! at a time, however many partitions there are. Small ones are written side by side.

use arrow::array::ArrayRef;

use crate::Result;
use crate::changes::{Changes, MergeRules, Run, Sorter, merge_runs, upserts};
use crate::config::Definition;
use crate::datafile::{DataFolder, Scalar, Writer, Written};
use crate::host::Host;

/// A partition whose rows take at most this much memory may be written beside others.
const SMALL_PARTITION_BYTES: u64 = 2 << 20;
/// About how much larger rows are in memory than in a file.
const EXPANSION: u64 = 4;

/// Sorted rows in a data file that is opened only when they are read, since there may be some for each
/// of many partitions.
pub struct StoredRun<'a> {
    pub file_bytes: u64,
    pub open: Box<dyn FnOnce() -> Run<'static> + Send + 'a>,
}

/// Where new data files of a table go.
#[derive(Clone, Copy)]
pub struct Destination<'a> {
    pub host: &'a Host,
    pub definition: &'a Definition,
    pub rules: &'a MergeRules,
    pub folder: &'a DataFolder,
}

impl<'a> Destination<'a> {
    /// For rows of one partition, in key order.
    pub fn writer(self) -> Writer<'a> {
        let Definition { schema, settings, .. } = self.definition;
        Writer::new(self.host, schema, self.folder, settings.target_file_bytes)
    }

    /// Merges a partition's stored rows with its new ones.
    fn write_partition(
        self,
        partition: &Option<Scalar>,
        stored: Vec<StoredRun>,
        new: Run,
    ) -> Result<Written> {
        let mut runs: Vec<Run> = stored.into_iter().map(|run| (run.open)() as Run).collect();
        runs.push(new);
        let mut writer = self.writer();
        merge_runs(self.host, self.rules, runs)?
            .try_for_each(|rows| writer.write(&rows?.columns))?;
        Ok(writer.finish()?.in_partition(partition))
    }

    /// For rows in key order.
    pub fn for_sorted_rows(self) -> RowWriter<'a> {
        match self.rules.partitioning {
            Some(_) => self.for_any_rows(),
            None => RowWriter { to: self, mode: Mode::Direct(Box::new(self.writer())) },
        }
    }

    pub fn for_any_rows(self) -> RowWriter<'a> {
        let order = self.rules.by_partition.as_deref().unwrap_or(self.rules);
        if order.key.is_empty() {
            return self.for_sorted_rows();
        }
        RowWriter { to: self, mode: Mode::Sorted(Sorter::new(self.host, order)) }
    }
}

pub struct RowWriter<'a> {
    pub(super) to: Destination<'a>,
    mode: Mode<'a>,
}

enum Mode<'a> {
    Direct(Box<Writer<'a>>),
    Sorted(Sorter<'a>),
}

impl RowWriter<'_> {
    /// Takes one array for each column of the schema.
    pub fn write(&mut self, mut columns: Vec<ArrayRef>) -> Result<()> {
        match &mut self.mode {
            Mode::Direct(writer) => writer.write(&columns),
            Mode::Sorted(sorter) => {
                let partitions = self.to.rules.partitioning.as_ref().map(|by| by.values(&columns));
                columns.extend(partitions);
                sorter.push(upserts(columns))
            }
        }
    }

    /// Deletes the data files that it has written.
    pub(super) fn abandon(self) {
        if let Mode::Direct(writer) = self.mode {
            writer.abandon();
        }
    }

    pub fn finish(self) -> Result<Written> {
        self.finish_with(|_| Vec::new())
    }

    /// For rows that are sorted here. `stored` gives sorted runs of a partition's earlier rows, which
    /// are written together with its new ones.
    pub fn finish_with<'s>(
        self,
        mut stored: impl FnMut(&Option<Scalar>) -> Vec<StoredRun<'s>>,
    ) -> Result<Written> {
        let (to, blocks) = match self.mode {
            Mode::Direct(writer) => return writer.finish(),
            Mode::Sorted(sorter) => (self.to, sorter.finish()?),
        };
        let pieces =
            blocks.flat_map(|block| match block.and_then(|it| by_partition(to.rules, it)) {
                Ok(pieces) => pieces.into_iter().map(Ok).collect(),
                Err(error) => vec![Err(error)],
            });
        let (mut pieces, mut written) = (pieces.peekable(), Written::default());
        let requests = to.host.requests(&*to.folder.storage).holding(2 * SMALL_PARTITION_BYTES);
        let write_small = |small: &mut Vec<(Piece, _)>, written: &mut Written| {
            let write = |((partition, rows), stored): (Piece, _)| {
                to.write_partition(&partition, stored, Box::new(std::iter::once(Ok(rows))))
            };
            requests
                .map(small.drain(..), write)
                .map(|all| all.into_iter().for_each(|it| written.add(it)))
        };
        let mut small = Vec::new();
        while let Some((partition, first)) = pieces.next().transpose()? {
            let is_next = |piece: &Result<Piece>| !matches!(piece, Ok((it, _)) if *it != partition);
            let stored = stored(&partition);
            let file_bytes: u64 = stored.iter().map(|run| run.file_bytes).sum();
            let size_bytes = first.size_bytes() as u64 + EXPANSION * file_bytes;
            if size_bytes <= SMALL_PARTITION_BYTES && !pieces.peek().is_some_and(is_next) {
                small.push(((partition, first), stored));
                if small.len() == requests.width() {
                    write_small(&mut small, &mut written)?;
                }
                continue;
            }
            write_small(&mut small, &mut written)?;
            let rest = std::iter::from_fn(|| pieces.next_if(is_next)).map(|it| Ok(it?.1));
            let new = Box::new(std::iter::once(Ok(first)).chain(rest));
            written.add(to.write_partition(&partition, stored, new)?);
        }
        write_small(&mut small, &mut written)?;
        Ok(written)
    }
}

/// Rows of one partition.
type Piece = (Option<Scalar>, Changes);

/// Splits a block that is sorted by partition, and drops the column that it was sorted by.
fn by_partition(rules: &MergeRules, mut block: Changes) -> Result<Vec<Piece>> {
    block.columns.truncate(rules.columns.len());
    let mut end = 0;
    let piece = |rows: &[Option<Scalar>]| {
        end += rows.len();
        (rows[0].clone(), block.slice(end - rows.len()..end))
    };
    Ok(rules.partitions(&block)?.chunk_by(|a, b| a == b).map(piece).collect())
}
