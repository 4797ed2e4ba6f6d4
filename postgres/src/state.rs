//! What a replication remembers in the lake. It holds no password and no row.

use std::collections::BTreeMap;

use lakewright_core::replica::Mapping;
use lakewright_core::{Error, ErrorKind, TableName};
use serde::{Deserialize, Serialize};

use crate::address::Address;
use crate::log::{Lsn, Snapshot, Transaction};
use crate::shape::Shape;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct State {
    /// These two let `status` ask the server.
    pub address: Address,
    pub password_secret: Option<String>,
    /// It tells the database from every other, whatever their names.
    pub identity: String,
    pub selection: Vec<String>,
    /// `None` until the slot has been made.
    pub progress: Option<Progress>,
    pub tables: BTreeMap<TableName, Followed>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    /// The id of the publication that the slot was made with.
    pub publication: u32,
    /// Every transaction that commits before this has been landed.
    pub position: Lsn,
    /// The server's time at `position`.
    pub time_micros: i64,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Followed {
    pub shape: Shape,
    pub mapping: Option<Mapping>,
    pub phase: Phase,
    /// Whether the transactions have ended that began before the table was published.
    pub is_fully_logged: bool,
    /// The time of its last change. No later change is given an earlier one.
    pub time_micros: i64,
    /// The snapshot of its copy, until the slot has passed all transactions that it sees.
    pub copied_at: Option<Snapshot>,
    /// Its earlier shapes, oldest first, each with the snapshot that first saw the next.
    pub earlier: Vec<(Shape, Snapshot)>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Phase {
    NeedsCopy,
    Streaming,
    /// Its changes are passed over, so it will need a copy.
    Blocked(String),
}

impl State {
    pub fn blocked(&self) -> BTreeMap<TableName, String> {
        let blocked = self.tables.iter().filter_map(|(name, table)| match &table.phase {
            Phase::Blocked(why) => Some((name.clone(), why.clone())),
            _ => None,
        });
        blocked.collect()
    }
}

impl Followed {
    pub fn new(shape: Shape) -> Self {
        let (mapping, is_fully_logged, time_micros, copied_at, earlier) = Default::default();
        Self {
            shape,
            mapping,
            phase: Phase::NeedsCopy,
            is_fully_logged,
            time_micros,
            copied_at,
            earlier,
        }
    }

    /// Takes a new shape, with no way to read the changes from before it.
    pub fn start_over(&mut self, shape: Shape, phase: Phase) {
        self.mapping.take_if(|_| shape.oid != self.shape.oid);
        self.is_fully_logged &=
            (shape.oid, shape.membership) == (self.shape.oid, self.shape.membership);
        (self.shape, self.phase, self.copied_at, self.earlier) = (shape, phase, None, Vec::new());
    }

    /// Gives the error to report, unless `error` is not of this table alone.
    pub fn block(&mut self, name: &TableName, error: Error) -> Result<Error, Error> {
        if !matches!(error.kind(), ErrorKind::Refused | ErrorKind::Usage) {
            return Err(error);
        }
        self.start_over(self.shape.clone(), Phase::Blocked(error.redacted().to_string()));
        Ok(Error::refused(error).at(format_args!("{name} is blocked")).in_table(name))
    }

    /// The two shapes between which the table was when `transaction` changed it.
    pub fn shapes_around(&self, transaction: &Transaction) -> [&Shape; 2] {
        let first = self.earlier.iter().position(|(_, next_seen)| next_seen.sees(transaction));
        let first = first.unwrap_or(self.earlier.len());
        [first, first + 1].map(|at| self.earlier.get(at).map_or(&self.shape, |(shape, _)| shape))
    }

    /// Forgets what only the transactions before `position` need.
    pub fn pass(&mut self, position: Lsn) {
        self.copied_at.take_if(|snapshot| snapshot.end <= position);
        self.earlier.retain(|(_, snapshot)| snapshot.end > position);
    }
}
