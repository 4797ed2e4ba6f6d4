//! What a load reads, and how much of it each task is to take.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::changes::Op;
use crate::config::Definition;
use crate::import::SourceTable;
use crate::jobs::Context;
use crate::jobs::attempts::Allowance;
use crate::jobs::fetch::Room;
use crate::landing::Waiting;

/// Every slice reads from every run, so the requests grow with the square of the pieces.
pub const MAX_PIECES: usize = 512;

#[derive(Clone, Serialize, Deserialize)]
pub struct Pieces {
    pub input: Input,
    /// Of all files, or of the text that a single one unpacks to.
    pub size_bytes: u64,
    /// The most that a piece of several files has, and about what a part of one has.
    pub piece_bytes: u64,
    /// The scratch disk that each task can count on.
    pub disk_bytes: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Input {
    /// Landing files, in order. A piece has several small ones, or one of any size.
    Files(Vec<Vec<Waiting>>),
    /// A Delta or Iceberg table, with the positions of each piece's data files.
    Table(Import, Vec<Range<usize>>),
}

/// What `apply` has been asked to do with a table.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Import {
    /// As the user has named it.
    pub name: String,
    /// At one version.
    pub table: SourceTable,
    pub op: Option<Op>,
    /// The same in every stage of one command.
    pub command: Option<Uuid>,
}

/// How much one step should take.
pub fn room(context: &Context, definition: &Definition) -> Room {
    let room = Room::of(context.lake);
    Room { bytes: room.bytes.min(definition.settings.piece_bytes.unwrap_or(u64::MAX)), ..room }
}

impl Pieces {
    /// With no input yet. They are smaller after each attempt that has failed.
    pub fn sized(context: &Context, definition: &Definition, allowance: &Allowance) -> Self {
        // The local runner shares its disk among the tasks that it runs at once.
        let (host, shared_bytes) = (&context.lake.host, Room::of(context.lake).bytes);
        let slots = host.task_slots() as u64;
        let piece_bytes =
            allowance.bytes(room(context, definition).bytes.min(shared_bytes / slots));
        let (input, disk_bytes) = (Input::Files(Vec::new()), host.disk_bytes / slots);
        Self { input, size_bytes: 0, piece_bytes, disk_bytes }
    }

    pub fn len(&self) -> usize {
        match &self.input {
            Input::Files(pieces) => pieces.len(),
            Input::Table(_, pieces) => pieces.len(),
        }
    }

    pub fn landing_files(&self) -> impl Iterator<Item = &Waiting> {
        let pieces = if let Input::Files(pieces) = &self.input { &pieces[..] } else { &[] };
        pieces.iter().flatten()
    }

    /// How much of the changes, as they are in memory, one task should route.
    pub fn slice_bytes(&self, definition: &Definition) -> u64 {
        /// About how much larger rows are in memory than in a file.
        const EXPANSION: u64 = 4;
        let settings = &definition.settings;
        // Each slice writes a file into every partition that it meets, so those should be few.
        let (sorts, file_bytes) = match settings.partition_by.term() {
            Some(_) => (2, self.piece_bytes),
            None => (1, self.piece_bytes.min(settings.target_file_bytes)),
        };
        file_bytes.saturating_mul(EXPANSION).min(self.max_sorted_bytes() / sorts).max(1)
    }

    /// The most that a task should sort at once. A sort's passes may hold its rows twice.
    pub fn max_sorted_bytes(&self) -> u64 {
        self.disk_bytes / 3
    }

    /// How large a run's blocks should be, so that a slice reads little that is not its own. So many
    /// `tasks` write runs.
    pub fn block_bytes(&self, definition: &Definition, tasks: usize) -> usize {
        const BLOCKS_PER_SLICE: u64 = 4;
        let runs = (tasks as u64).max(self.size_bytes / self.max_sorted_bytes().max(1));
        let slice_bytes = self.slice_bytes(definition);
        (slice_bytes / runs / BLOCKS_PER_SLICE).clamp(slice_bytes.min(32 << 10), 1 << 20) as usize
    }
}
