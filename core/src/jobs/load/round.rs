//! One round of a load: what is known so far, its tasks, and what they report.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::parts::Parts;
use super::pieces::Pieces;
use super::run::{ReadPiece, Run};
use super::slices::Slice;
use crate::config::Definition;
use crate::jobs::draft::Draft;
use crate::jobs::{Context, Plan};
use crate::merge::Routed;
use crate::table::Operation;
use crate::{Error, Result};

#[derive(Serialize, Deserialize)]
pub struct Round {
    /// The table with the edits of its settings files, when the load began.
    pub stored: Definition,
    pub pieces: Pieces,
    pub reading: Reading,
    pub tasks: Tasks,
}

#[derive(Serialize, Deserialize)]
pub enum Tasks {
    /// For one file that is to be cut. The first task finds its parts, and each other hashes a range.
    Open {
        range_bytes: u64,
        ranges: usize,
    },
    /// The number of each task's part.
    Parts(Vec<usize>, Box<Parts>),
    Read {
        /// The number of each task's piece.
        numbers: Vec<usize>,
        /// The pieces before the one that last changed the definition, as they were read without it.
        fallback: Option<Box<Reading>>,
        /// How often a piece other than the first has changed the definition.
        changes: usize,
    },
    Route(Vec<Slice>),
}

/// The pieces that have been read with one definition.
#[derive(Clone, Serialize, Deserialize)]
pub struct Reading {
    pub operation: Operation,
    pub definition: Definition,
    /// By their numbers.
    pub pieces: BTreeMap<usize, ReadPiece>,
    /// What was said when the definition changed. Reading those pieces again would not say it.
    pub warnings: Vec<String>,
    /// When the load began, which is the time of the changes that have none of their own.
    pub time_micros: i64,
}

#[derive(Serialize, Deserialize)]
pub enum ReadReport {
    Read(ReadPiece),
    /// The piece needs another definition, and was read with that.
    Changed(ReadPiece, Box<Definition>),
    /// The piece is refused, or cannot be part of a load.
    Declined,
    /// The piece is refused, and nothing can be applied without it.
    Refused(Error),
}

/// What follows a round that has read.
pub enum Next {
    Round(Box<Round>),
    Declined,
    Refused(Error),
}

#[derive(Serialize, Deserialize)]
pub enum RouteReport {
    Routed(Box<Routed>),
    /// The slice is refused. Fewer files may not be.
    Declined,
    /// The load as a whole is refused.
    Blocked(Error),
}

impl Tasks {
    pub fn first_piece() -> Self {
        Self::Read { numbers: vec![0], fallback: None, changes: 0 }
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Open { ranges, .. } => 1 + ranges,
            Self::Parts(numbers, _) => numbers.len(),
            Self::Read { numbers, .. } => numbers.len(),
            Self::Route(slices) => slices.len(),
        }
    }
}

impl Reading {
    /// In the order in which their changes apply.
    pub fn runs(&self) -> Vec<&Run> {
        self.pieces.values().flat_map(|piece| &piece.runs).collect()
    }

    /// Every step that needs the draft makes it anew, and all make the same.
    pub fn draft(&self, context: &Context) -> Result<Draft> {
        let (mut plan, mut files) =
            (Plan::new(self.operation, self.definition.clone()), context.files()?);
        if plan.replaces_all_files() {
            plan.remove_files(&mut files);
        }
        let mut draft = Draft::new(context, plan, files)?;
        draft.time_micros = self.time_micros;
        Ok(draft)
    }
}
