//! Whole rows on their way to new data files. A few wait in the store for commit, which writes
//! them with all others. Many get files of their own at once.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::RowWriter;
use super::staged::{Staged, StagedWriter};
use crate::Result;
use crate::changes::{Changes, Keyed, MergeRules};
use crate::datafile::{Scalar, Written};

pub struct NewRows<'a> {
    writer: RowWriter<'a>,
    waiting: StagedWriter<'a>,
    /// Rows are held until they outgrow `room_bytes`. From then on they go to the writer.
    held: Vec<Changes>,
    room_bytes: usize,
}

impl<'a> NewRows<'a> {
    pub fn new(writer: RowWriter<'a>, waiting: StagedWriter<'a>, room_bytes: usize) -> Self {
        Self { writer, waiting, held: Vec::new(), room_bytes }
    }

    pub fn push(&mut self, rows: Changes) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        self.room_bytes = self.room_bytes.saturating_sub(rows.size_bytes());
        self.held.push(rows);
        if self.room_bytes == 0 {
            self.held.drain(..).try_for_each(|rows| self.writer.write(rows.columns))?;
        }
        Ok(())
    }

    /// The rows that are to wait, so far.
    pub(super) fn held(&self) -> &[Changes] {
        &self.held
    }

    pub(super) fn abandon(self) {
        self.writer.abandon();
    }

    pub fn finish(mut self) -> Result<(Staged, Written)> {
        for rows in self.held {
            self.waiting.push(&Keyed::new(self.writer.to.rules, rows)?, None)?;
        }
        Ok((self.waiting.finish()?, self.writer.finish()?))
    }
}

/// How many rows commit may have to insert, which decides the small files that it may join.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct PendingInserts {
    #[serde(with = "pairs")]
    pub by_partition: BTreeMap<Option<Scalar>, u64>,
    /// Rows whose partition is known only once the stored row has been read.
    pub unplaced: u64,
}

impl PendingInserts {
    pub(super) fn count(&mut self, rules: &MergeRules, rows: &Changes) -> Result<()> {
        rules.partitions(rows)?.into_iter().for_each(|partition| self.add(partition, 1));
        Ok(())
    }

    pub(super) fn add(&mut self, partition: Option<Scalar>, rows: u64) {
        *self.by_partition.entry(partition).or_default() += rows;
    }

    pub(super) fn add_all(&mut self, other: Self) {
        other.by_partition.into_iter().for_each(|(partition, rows)| self.add(partition, rows));
        self.unplaced += other.unplaced;
    }

    pub fn of(&self, partition: &Option<Scalar>) -> u64 {
        self.by_partition.get(partition).copied().unwrap_or(0)
    }
}

/// A map as a list of pairs, since the keys of a JSON object can only be strings.
mod pairs {
    use serde::{Deserializer, Serializer};

    use super::{BTreeMap, Deserialize, Scalar};

    type Map = BTreeMap<Option<Scalar>, u64>;

    pub fn serialize<S: Serializer>(map: &Map, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(map)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Map, D::Error> {
        Vec::deserialize(input).map(Map::from_iter)
    }
}
