//! Stage's part in a load: begins it, goes on from a round to the next, and plans it in the end.

use std::collections::{BTreeMap, HashSet};

use super::LoadFolder;
use super::folder::Pointer;
use super::pieces::{Pieces, loadable};
use super::round::{Reading, Round, RouteReport, Tasks};
use super::settle::settle;
use crate::config::Definition;
use crate::format::encode;
use crate::jobs::attempts::record_failure;
use crate::jobs::backlog::note_backlog;
use crate::jobs::{Context, Plan};
use crate::landing::{Backlog, Hold, Waiting};
use crate::merge::Routed;
use crate::table::CommitId;
use crate::{Error, ErrorKind, Result};

/// After so many tries to get on from one round, the load starts again with less.
const MAX_VISITS: usize = 3;

pub enum Advance {
    /// One step can take the backlog's next batch.
    NoLoad,
    /// It must, since those files cannot be part of a load.
    Declined,
    Round {
        id: CommitId,
        tasks: usize,
    },
    Planned(Box<Plan>),
}

/// If the load is refused, the backlog is left with no file that may be applied, and its hold says why.
pub fn advance(context: &Context, backlog: &mut Backlog) -> Result<Advance> {
    let stored = backlog.definition.as_ref().filter(|_| backlog.next_alter().is_none());
    let Some(stored) = stored else { return Ok(Advance::NoLoad) };
    let Some(files) = loadable(context, stored, &backlog.files) else { return Ok(Advance::NoLoad) };
    let folder = LoadFolder::of(context.lake, &context.plan_id);
    let Some((pointer, round)) = current(&folder, stored, files)? else {
        return begin(context, &folder, stored, files);
    };
    let (tasks, file_count) = (round.tasks.len(), round.pieces.all_files().count());
    let unfinished = Advance::Round { id: pointer.round, tasks };
    let again = if matches!(round.tasks, Tasks::Read { .. }) {
        match folder
            .reports(pointer.round, tasks)?
            .map(|it| settle(context, round, it))
            .transpose()?
        {
            Some(Some(next)) => return start_round(context, &folder, &next),
            Some(None) => return Ok(Advance::Declined),
            None => unfinished,
        }
    } else {
        match folder.reports(pointer.round, tasks)?.map(|it| plan(context, round.reading, it)) {
            Some(Ok(Ok(mut plan))) => {
                note_backlog(&mut plan, backlog);
                Advance::Planned(Box::new(plan))
            }
            Some(Ok(Err(refusal))) => {
                (backlog.files, backlog.hold) = (Vec::new(), Some(Hold::Block(refusal)));
                return Ok(Advance::Declined);
            }
            Some(Err(error)) if error.kind() == ErrorKind::Refused => {
                record_failure(context, file_count)?;
                return Ok(Advance::Declined);
            }
            Some(Err(error)) => return Err(error),
            None => unfinished,
        }
    };
    if pointer.visits >= MAX_VISITS {
        tracing::debug!("the load has not got on; starting again with less");
        record_failure(context, file_count)?;
        return begin(context, &folder, stored, files);
    }
    folder.point(&Pointer { visits: pointer.visits + 1, ..pointer })?;
    Ok(again)
}

/// The round that an earlier stage began, unless the settings or the files have changed since.
fn current(
    folder: &LoadFolder,
    stored: &Definition,
    files: &[Waiting],
) -> Result<Option<(Pointer, Round)>> {
    let Some(pointer) = folder.pointer()? else { return Ok(None) };
    let Some(round) = folder.round::<Round>(pointer.round)? else { return Ok(None) };
    let is_current = round.pieces.lead(files) && encode(&round.stored)? == encode(stored)?;
    Ok(is_current.then_some((pointer, round)))
}

fn begin(
    context: &Context,
    folder: &LoadFolder,
    stored: &Definition,
    files: &[Waiting],
) -> Result<Advance> {
    let Some(pieces) = Pieces::divide(context, stored, files)? else {
        // The failed round is not to be taken up again.
        folder.point(&Pointer { round: CommitId(context.lake.host.new_id()), visits: 0 })?;
        return Ok(Advance::Declined);
    };
    tracing::debug!(pieces = pieces.files.len(), piece_bytes = pieces.piece_bytes, "began a load");
    let (definition, time_micros) = (stored.clone(), context.lake.host.now().timestamp_micros());
    let reading =
        Reading { definition, pieces: BTreeMap::new(), warnings: Vec::new(), time_micros };
    let tasks = Tasks::Read { numbers: vec![0], fallback: None, changes: 0 };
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
