//! Plans a batch from the files that wait in a landing folder, for `sync`, `skip` and `reload`.

use super::alter::plan_alter_file;
use super::attempts::{begin_attempt, restart_attempt};
use super::batch::{plan_batch, presuming};
use super::cut::{arrange, fetch_until_cut, survey_prefix};
use super::fetch::{FetchedFile, Obstacle, Room, size_on_disk};
use super::{Context, Plan};
use crate::changes::Batch;
use crate::config::Definition;
use crate::landing::{Backlog, Contents, Hold, Waiting, Zone};
use crate::storage::PutMode;
use crate::table::{LandingEntry, LandingState, Ledger, Operation};
use crate::{ErrorKind, Result, format};

/// The files of a listing that `ledger` lacks.
pub fn read_backlog(
    context: &Context,
    listed: (Zone, Contents),
    ledger: &Ledger,
) -> Result<Backlog> {
    let Context { lake, table, head, .. } = context;
    let mut backlog = Backlog::of(lake, listed, table, head.as_ref(), ledger)?;
    tracing::debug!(waiting = backlog.count, ready = backlog.files.len(), "read the backlog");
    if let (Some(head), Some(definition)) = (context.live(), &mut backlog.definition)
        && !backlog.files.is_empty()
        && head.info().operation == Operation::Skip
    {
        // A table that `skip` had to create takes its columns' order from its first file.
        let history = head.history()?;
        let skips = history.iter().filter(|info| info.operation == Operation::Skip).count();
        if skips as u64 == head.version().sequence() {
            definition.schema.columns.clear();
        }
    }
    Ok(backlog)
}

/// Plans the longest run of the backlog's first files that can be one batch. If not even the first
/// can, the backlog's hold says why.
pub fn plan_backlog(
    context: &Context,
    operation: Operation,
    backlog: &mut Backlog,
) -> Result<Option<Plan>> {
    let Some(definition) = backlog.definition.as_ref().filter(|_| !backlog.files.is_empty()) else {
        return Ok(None);
    };
    let (files, is_marked) =
        begin_attempt(context, Room::of(context.lake).fitting(&backlog.files))?;
    let planned = match backlog.next_alter().map(|it| plan_alter_file(context, &backlog.zone, it)) {
        Some(Err(error)) if error.kind() == ErrorKind::Refused => {
            Err(Obstacle::Hold(Hold::Block(error)))
        }
        Some(plan) => Ok(Some(plan?)),
        None => plan_files(context, operation, definition, &backlog.zone, files),
    };
    if is_marked && matches!(planned, Ok(None) | Err(Obstacle::Hold(_))) {
        context.plan_id.discard(context.lake);
    }
    match planned {
        Ok(Some(mut plan)) => {
            plan.is_marked = is_marked;
            note_backlog(&mut plan, backlog);
            Ok(Some(plan))
        }
        Ok(None) => Ok(None),
        Err(Obstacle::Hold(hold)) => {
            backlog.hold = Some(hold);
            Ok(None)
        }
        Err(Obstacle::Failure(error)) => Err(error),
    }
}

/// Gives a plan the warnings of the files that it takes, and notes whether others are left.
pub fn note_backlog(plan: &mut Plan, backlog: &Backlog) {
    let taken = backlog.files.iter().filter(|file| plan.ledger.put.contains_key(&file.name));
    plan.warnings.extend(taken.filter_map(|file| file.warning.clone()));
    plan.more = plan.inputs.len() < backlog.files.len() || backlog.is_cut;
    plan.ledger.remove.extend_from_slice(&backlog.forgettable);
}

fn plan_files(
    context: &Context,
    operation: Operation,
    definition: &Definition,
    zone: &Zone,
    files: &[Waiting],
) -> Result<Option<Plan>, Obstacle> {
    let scratch = context.lake.host.scratch_folder()?;
    let fetch =
        || Ok(fetch_until_cut(context, operation, definition, (zone, files), scratch.path()));
    let (table, host) = (&context.table, &context.lake.host);
    let manifests = || context.live().map_or(Ok(()), |head| head.read_manifests(table, host));
    let files = context.requests().ahead(manifests, fetch)??;
    context.with_disk_taken(size_on_disk(&files), |context| {
        plan_prefix(context, operation, definition, &arrange(context, definition, files)?)
    })
}

/// A refusal counts only for a file that is alone in its batch. Any other is left for the next
/// batch, where it meets the table as the files before it left it.
fn plan_prefix(
    context: &Context,
    operation: Operation,
    definition: &Definition,
    mut files: &[FetchedFile],
) -> Result<Option<Plan>, Obstacle> {
    loop {
        let uncut = files;
        let planned = presuming(context, |extent| {
            files = uncut;
            let batch = survey_prefix(context, (operation, extent), definition, &mut files)?;
            // Files such as `[]` wait for one that names a column.
            if batch.definition().schema.columns.is_empty() {
                return Ok(None);
            }
            let plan = plan_batch(context, operation, &batch);
            let mut plan = plan.inspect_err(|_| restart_attempt(context.lake, &context.plan_id))?;
            enter_in_ledger(context, &mut plan, &batch, files).map(|()| Some(plan))
        });
        let error = match planned {
            Err(error) if error.kind() == ErrorKind::Refused => error,
            planned => return Ok(planned?),
        };
        let culprit = files.iter().position(|it| Some(&*it.change.name) == error.file());
        files = match (files, culprit) {
            ([only], _) => return Err(Obstacle::Hold(Hold::Block(only.blame(error)))),
            (_, Some(culprit)) => &files[..culprit.max(1)],
            (_, None) => &files[..files.len() / 2],
        };
        tracing::debug!(files = files.len(), "the batch was refused; trying its first files");
    }
}

/// Enters `files` in the plan's ledger, and stores the lists of their bad rows.
fn enter_in_ledger(
    context: &Context,
    plan: &mut Plan,
    batch: &Batch,
    files: &[FetchedFile],
) -> Result<()> {
    let (storage, plan_id) = (&context.lake.storage, &context.plan_id);
    for (number, FetchedFile { change, object, hash, .. }) in files.iter().enumerate() {
        let (mut lines, mut count) = (Vec::new(), 0);
        for row in batch.bad_rows().iter().filter(|row| row.file == change.name) {
            lines.extend(format::encode(row)?);
            lines.push(b'\n');
            count += 1;
        }
        let mut state = LandingState::Applied;
        if count > 0 {
            let list = context.table.paths().bad_rows(plan_id.id.0, number);
            storage.put(&list, lines.into(), PutMode::Overwrite).map(drop)?;
            let (name, url) = (&change.name, storage.url(&list));
            plan.warnings.push(format!("{name:?}: bad rows left out: {count}; see {url}"));
            state = LandingState::AppliedWithBadRows { list, count };
        }
        let entry = LandingEntry::new(object, hash.clone(), state, plan_id.version);
        plan.ledger.put.insert(change.name.clone(), entry);
        plan.inputs.push(change.name.clone());
    }
    Ok(())
}
