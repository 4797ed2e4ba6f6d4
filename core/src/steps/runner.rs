//! The local runner: the orchestrator of a laptop. It loops, fans out over threads, and retries.

use std::cell::Cell;

use tracing::info_span;

use super::fan_out::fan_out;
use super::glance::{Glance, Start};
use super::retry::{retry, step};
use super::short_way::finish;
use super::stage::{Staged, let_go, stage, stage_job};
use super::{Job, MergeFileRequest, Report, StageReply, StageRequest, Status, commit, merge_file};
use crate::landing::Lease;
use crate::schema::TableName;
use crate::table::Lake;
use crate::{ErrorKind, Result};

/// Each conflict means that another writer committed.
const MAX_CONFLICTS: usize = 100;
/// A producer that never pauses must not keep `sync` from ending, or from the other tables.
const MAX_SYNC_ROUNDS: usize = 8;

/// What to do when another run holds the table's lease.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Turn {
    Wait,
    /// Report [`Status::Busy`] at once.
    GiveUp,
}

/// Runs one job to its commit, or to the finding that it needs none. It waits for the table's
/// lease, unless the request names a holder.
pub fn run(lake: &Lake, request: &StageRequest) -> Result<Report> {
    let _span = info_span!("run", table = %request.table).entered();
    step(lake, || lake.config())?;
    let _lease = request.holder.is_none().then(|| Lease::take(lake, &request.table)).transpose()?;
    run_leased(lake, request, None)
}

/// Applies the table's waiting files, batch after batch, and reports the sum.
pub fn sync(lake: &Lake, table: &TableName, turn: Turn) -> Result<Report> {
    sync_after(lake, step(lake, || Glance::take(lake, table, None))?, turn)
}

/// [`sync`], for a caller that has taken the first look.
pub(crate) fn sync_after(lake: &Lake, mut glance: Glance, turn: Turn) -> Result<Report> {
    if let Some(report) = glance.idle.take() {
        return Ok(report);
    }
    let (table, lake) = (&glance.table.name().clone(), &glance.zone.attached_to(lake));
    let _span = info_span!("sync", %table).entered();
    let request = StageRequest::new(table.clone(), Job::Sync);
    let (mut sum, mut glance) = (Report::new(table, None, Status::Busy), Some(glance));
    for round in 0..MAX_SYNC_ROUNDS {
        let start = || Ok(glance.take().and_then(|glance| glance.start().ok()));
        let requests = lake.host.requests(&*lake.storage);
        let (lease, start) = match (requests.join(|| Lease::try_take(lake, table), start)?, turn) {
            ((Some(lease), start), _) => (lease, start),
            (_, Turn::Wait) => (Lease::take(lake, table)?, None),
            (_, Turn::GiveUp) => break,
        };
        if round == 0 {
            sum.status = Status::Idle;
        }
        sum.add(run_leased(lake, &request, start)?);
        while sum.more {
            lease.renew();
            let start = Start::after(lake, &mut sum);
            sum.add(run_leased(lake, &request, start)?);
        }
        sum.more = let_go(lake, &sum, || drop(lease))?;
        if !sum.more {
            break;
        }
    }
    Ok(sum)
}

impl Report {
    /// Takes in the report of the next run on the same table.
    pub fn add(&mut self, mut later: Self) {
        if self.status == Status::Committed {
            later.status = Status::Committed;
        }
        later.counts += self.counts;
        self.withdraw_provisional_warning();
        later.warnings.retain(|warning| !self.warnings.contains(warning));
        later.warnings.splice(..0, self.warnings.drain(..));
        *self = later;
    }
}

/// [`run`], for a caller that holds the lease. `start` serves only the first try.
fn run_leased(lake: &Lake, request: &StageRequest, start: Option<Start>) -> Result<Report> {
    let start = Cell::new(start);
    retry(lake, ErrorKind::Conflict, MAX_CONFLICTS, || {
        loop {
            let report = run_round(lake, request, &start)?;
            if report.status != Status::Loading {
                return Ok(report);
            }
        }
    })
}

fn run_round(lake: &Lake, request: &StageRequest, start: &Cell<Option<Start>>) -> Result<Report> {
    let staged = step(lake, || match request.holder {
        Some(_) => stage(lake, request).map(|reply| Staged::Reply(Box::new(reply))),
        None => stage_job(lake, request, start.take(), true),
    });
    let (plan, tasks) = match staged? {
        Staged::Small(plan) => return finish(lake, *plan),
        Staged::Reply(reply) => match *reply {
            StageReply::Stop(report) => return Ok(report),
            StageReply::Merge { plan, tasks } => (plan, tasks),
        },
    };
    fan_out(lake, &plan, (tasks, lake.host.task_slots()), |share, task| {
        merge_file(share, &MergeFileRequest { plan: plan.clone(), task })
    })?;
    step(lake, || commit(lake, &plan))
}
