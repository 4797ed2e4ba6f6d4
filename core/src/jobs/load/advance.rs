//! Stage's part in a load: begins it, goes on from a round to the next, and plans it in the end.

use std::collections::{BTreeMap, HashSet};

use super::LoadFolder;
use super::folder::Pointer;
use super::pieces::{Input, Pieces};
use super::round::{Next, Reading, Round, RouteReport, Tasks};
use super::settle::settle;
use super::settle_parts::{settle_opening, settle_parts};
use crate::config::Definition;
use crate::format::encode;
use crate::jobs::attempts::record_failure;
use crate::jobs::{Context, Plan};
use crate::merge::Routed;
use crate::table::{CommitId, Operation};
use crate::{Error, ErrorKind, Result};

/// After so many tries to get on from one round, the load starts again with less.
const MAX_VISITS: usize = 3;

pub enum Advance {
    /// One step can take the next batch.
    NoLoad,
    /// It must, since that input cannot be part of a load.
    Declined,
    /// One step would refuse it too.
    Refused(Error),
    Round {
        id: CommitId,
        tasks: usize,
    },
    Planned(Box<Plan>),
}

/// Goes on from the round that an earlier stage began, if that `is_current`. Otherwise it begins with
/// the pieces and tasks of `first_round`.
pub fn advance(
    context: &Context,
    (operation, stored): (Operation, &Definition),
    is_current: impl Fn(&Round) -> bool,
    first_round: impl Fn() -> Result<Option<(Pieces, Tasks)>>,
) -> Result<Advance> {
    let folder = LoadFolder::of(context.lake, &context.plan_id);
    let begin = || begin(context, &folder, (operation, stored), first_round()?);
    let current = current(&folder, (operation, stored))?.filter(|(_, round)| is_current(round));
    let Some((pointer, round)) = current else { return begin() };
    let file_count = match round.pieces.input {
        Input::Files(_) => round.pieces.landing_files().count(),
        // Its failures say nothing of how many landing files a batch can take.
        Input::Table(..) => usize::MAX,
    };
    let (id, tasks) = (pointer.round, round.tasks.len());
    let again = if matches!(round.tasks, Tasks::Route(_)) {
        match folder.reports(id, tasks)?.map(|reports| plan(context, round.reading, reports)) {
            Some(Ok(Ok(plan))) => Advance::Planned(Box::new(plan)),
            Some(Ok(Err(refusal))) => return Ok(Advance::Refused(refusal)),
            Some(Err(error)) if error.kind() == ErrorKind::Refused => {
                record_failure(context, file_count)?;
                return Ok(Advance::Declined);
            }
            Some(Err(error)) => return Err(error),
            None => Advance::Round { id, tasks },
        }
    } else {
        match after_reading(context, &folder, id, round)? {
            Some(Next::Round(next)) => return start_round(context, &folder, &next),
            Some(Next::Declined) => return Ok(Advance::Declined),
            Some(Next::Refused(refusal)) => return Ok(Advance::Refused(refusal)),
            None => Advance::Round { id, tasks },
        }
    };
    if pointer.visits >= MAX_VISITS {
        tracing::debug!("the load has not got on; starting again with less");
        record_failure(context, file_count)?;
        return begin();
    }
    folder.point(&Pointer { visits: pointer.visits + 1, ..pointer })?;
    Ok(again)
}

/// `None` if a task has yet to report.
fn after_reading(
    context: &Context,
    folder: &LoadFolder,
    id: CommitId,
    round: Round,
) -> Result<Option<Next>> {
    let tasks = round.tasks.len();
    match round.tasks {
        Tasks::Open { .. } => Ok(folder.reports(id, tasks)?.map(|it| settle_opening(round, it))),
        Tasks::Parts { .. } => {
            folder.reports(id, tasks)?.map(|it| settle_parts(context, round, it)).transpose()
        }
        _ => folder.reports(id, tasks)?.map(|it| settle(context, round, it)).transpose(),
    }
}

/// The round that an earlier stage began, unless the settings have changed since.
fn current(
    folder: &LoadFolder,
    (operation, stored): (Operation, &Definition),
) -> Result<Option<(Pointer, Round)>> {
    let Some(pointer) = folder.pointer()? else { return Ok(None) };
    let Some(round) = folder.round::<Round>(pointer.round)? else { return Ok(None) };
    let is_same = round.reading.operation == operation && encode(&round.stored)? == encode(stored)?;
    Ok(is_same.then_some((pointer, round)))
}

fn begin(
    context: &Context,
    folder: &LoadFolder,
    (operation, stored): (Operation, &Definition),
    first_round: Option<(Pieces, Tasks)>,
) -> Result<Advance> {
    let Some((pieces, tasks)) = first_round else {
        // The failed round is not to be taken up again.
        folder.point(&Pointer { round: CommitId(context.lake.host.new_id()), visits: 0 })?;
        return Ok(Advance::Declined);
    };
    tracing::debug!(pieces = pieces.len(), piece_bytes = pieces.piece_bytes, "began a load");
    let (definition, time_micros) = (stored.clone(), context.lake.host.now().timestamp_micros());
    let reading = Reading {
        operation,
        definition,
        pieces: BTreeMap::new(),
        warnings: Vec::new(),
        time_micros,
    };
    start_round(context, folder, &Round { stored: stored.clone(), pieces, reading, tasks })
}

fn start_round(context: &Context, folder: &LoadFolder, round: &Round) -> Result<Advance> {
    let id = context.plan_id.id;
    folder.write_round(id, round)?;
    folder.point(&Pointer { round: id, visits: 0 })?;
    Ok(Advance::Round { id, tasks: round.tasks.len() })
}

/// Joins the slices into one plan. The inner error blocks the table, whereas fewer files may escape
/// an outer refusal.
fn plan(
    context: &Context,
    reading: Reading,
    reports: Vec<RouteReport>,
) -> Result<Result<Plan, Error>> {
    let mut routed = Routed::default();
    for report in reports {
        match report {
            RouteReport::Routed(slice) => routed.append(*slice)?,
            RouteReport::Declined => return Err(Error::refused("a slice of the load is refused")),
            RouteReport::Blocked(refusal) => return Ok(Err(refusal)),
        }
    }
    let mut plan = reading.draft(context)?.finish(&context.lake.host, routed);
    let Reading { pieces, mut warnings, .. } = reading;
    for piece in pieces.into_values() {
        warnings.extend(piece.warnings);
        plan.inputs.extend(piece.files.iter().map(|(name, _)| name.clone()));
        plan.ledger.put.extend(piece.files);
    }
    let mut said = HashSet::new();
    warnings.retain(|warning| said.insert(warning.clone()));
    plan.warnings.splice(..0, warnings);
    Ok(Ok(plan))
}
