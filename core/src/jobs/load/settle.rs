//! Settles a load's definition from what its pieces need, and so decides the round after a reading.
//!
//! The result is that of applying the pieces one after another. A piece that adds a column or widens
//! one has all others read again. The load ends before a piece that cannot be taken in that way.

use std::collections::BTreeMap;

use super::pieces::Pieces;
use super::round::{Next, ReadReport, Reading, Round, Tasks};
use super::slices::{by_key, by_run, slice_bytes};
use crate::jobs::Context;
use crate::jobs::attempts::limit_later_batches;
use crate::jobs::cut::becomes_text;
use crate::{ErrorKind, Result};

/// Each change of the definition costs another reading of the whole load.
const MAX_CHANGES: usize = 3;

/// What follows a round that read pieces. It is declined if not even the first landing file can be part
/// of a load, or not all of a table.
pub fn settle(context: &Context, round: Round, reports: Vec<ReadReport>) -> Result<Next> {
    let Round { stored, pieces, mut reading, tasks } = round;
    let Tasks::Read { numbers, fallback, changes } = tasks else { return Ok(Next::Declined) };
    let mut first_other = None;
    for (number, report) in numbers.into_iter().zip(reports) {
        match report {
            ReadReport::Read(piece) => drop(reading.pieces.insert(number, piece)),
            ReadReport::Refused(refusal) => return Ok(Next::Refused(refusal)),
            other => {
                first_other = Some((number, other));
                break;
            }
        }
    }
    let round = |reading, tasks| {
        Ok(Next::Round(Box::new(Round { stored, pieces: pieces.clone(), reading, tasks })))
    };
    let Some((number, report)) = first_other else {
        let tasks = next_tasks(&pieces, &mut reading, fallback, changes);
        return round(reading, tasks);
    };
    reading.pieces.split_off(&number);
    // A piece that was read well before a later one changed the definition must not suffer for that.
    if let Some(fallback) = fallback.filter(|fallback| number < fallback.pieces.len()) {
        reading = *fallback;
    } else if let ReadReport::Changed(piece, definition) = report {
        let is_first = number == 0;
        let may_change =
            is_first || (changes < MAX_CHANGES && !becomes_text(&reading.definition, &definition));
        let warnings = reading.warnings.iter().chain(&piece.warnings).cloned().collect();
        let mut changed = Reading {
            definition: *definition,
            pieces: BTreeMap::from([(number, piece)]),
            warnings,
            operation: reading.operation,
            time_micros: reading.time_micros,
        };
        if may_change && is_accepted(context, &changed)? {
            let changes = changes + usize::from(!is_first);
            let tasks = next_tasks(&pieces, &mut changed, Some(Box::new(reading)), changes);
            return round(changed, tasks);
        }
    }
    let taken: usize = reading.pieces.values().map(|piece| piece.files.len()).sum();
    tracing::debug!(files = taken, "the load ends early");
    if taken == 0 {
        return Ok(Next::Declined);
    }
    // Where one load has ended early, the next may well too, and should not read as far in vain.
    limit_later_batches(context, 2 * taken)?;
    let tasks = route_tasks(&pieces, &mut reading);
    round(reading, tasks)
}

/// Whether the stored files can be given the reading's definition.
pub fn is_accepted(context: &Context, reading: &Reading) -> Result<bool> {
    match reading.draft(context) {
        Err(error) if matches!(error.kind(), ErrorKind::Refused | ErrorKind::Usage) => Ok(false),
        draft => draft.map(|_| true),
    }
}

/// Reads the pieces that `reading` lacks, or else routes it.
fn next_tasks(
    pieces: &Pieces,
    reading: &mut Reading,
    fallback: Option<Box<Reading>>,
    changes: usize,
) -> Tasks {
    let numbers: Vec<_> =
        (0..pieces.len()).filter(|number| !reading.pieces.contains_key(number)).collect();
    match numbers.is_empty() {
        true => route_tasks(pieces, reading),
        false => Tasks::Read { numbers, fallback, changes },
    }
}

/// Uses up the runs' samples, which every task would otherwise have to read.
pub fn route_tasks(pieces: &Pieces, reading: &mut Reading) -> Tasks {
    let (runs, definition) = (reading.runs(), &reading.definition);
    let size_bytes =
        slice_bytes(&runs, pieces.slice_bytes(definition), pieces.max_sorted_bytes() / 2);
    let slices = match definition.settings.key.is_empty() {
        true => by_run(&runs, size_bytes),
        false => by_key(&runs, size_bytes),
    };
    let pieces = reading.pieces.values_mut();
    let runs = pieces.flat_map(|piece| piece.runs.iter_mut().chain(&mut piece.full_load_keys));
    runs.for_each(|run| run.sample.clear());
    Tasks::Route(slices)
}
