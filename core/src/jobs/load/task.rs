//! What merge-file and commit do when their plan is a round of a load.

use super::LoadFolder;
use super::read::read_piece;
use super::read_part::{open_or_hash, read_part};
use super::round::{Round, Tasks};
use super::route::route_slice;
use crate::jobs::{Context, PlanId, Report, Status};
use crate::table::Lake;
use crate::{Error, Result};

/// Runs a task, unless an earlier try at the round has.
pub fn run_task(lake: &Lake, id: &PlanId, task: usize) -> Result<()> {
    let folder = LoadFolder::of(lake, id);
    let round: Round = folder.round(id.id)?.ok_or_else(|| id.gone())?;
    if task >= round.tasks.len() {
        return Err(id.no_such_task(task));
    } else if folder.has_reported(id.id, task)? {
        return Ok(());
    }
    let context = Context::open(lake, &id.table)?;
    if context.plan_id.version != id.version {
        return Err(id.version_taken());
    }
    match &round.tasks {
        Tasks::Open { range_bytes, .. } => {
            let report = open_or_hash(&context, (id.id, &round), *range_bytes, task)?;
            folder.write_report(id.id, task, &report)
        }
        Tasks::Parts(numbers, parts) => {
            folder.write_report(id.id, task, &read_part(&context, &round, parts, numbers[task])?)
        }
        Tasks::Read { numbers, .. } => {
            folder.write_report(id.id, task, &read_piece(&context, &round, numbers[task])?)
        }
        Tasks::Route(slices) => {
            let report = route_slice(&context, &round.reading, &slices[task], slices.len())?;
            folder.write_report(id.id, task, &report)
        }
    }
}

/// Checks that every task has reported, and sends the orchestrator back to stage.
pub fn finish_round(lake: &Lake, id: &PlanId) -> Result<Report> {
    let folder = LoadFolder::of(lake, id);
    let round: Round = folder.round(id.id)?.ok_or_else(|| id.gone())?;
    if folder.report_count(id.id)? < round.tasks.len() {
        return Err(Error::failed(format!("a task of plan {} has not reported", id.id)));
    }
    let mut report = Report::new(&id.table, None, Status::Loading);
    report.more = true;
    Ok(report)
}
