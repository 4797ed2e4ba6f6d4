//! Plans a batch of change files: sorts, folds and routes its changes.

use std::ops::ControlFlow;

use super::draft::{Draft, Share};
use super::full_load::find_repeated_key;
use super::{Context, Plan};
use crate::changes::{Batch, Changes, Fold, MergeRules, StoredRows, Wanted};
use crate::config::Definition;
use crate::formats::{Extent, Presumption};
use crate::host::{Host, Progress};
use crate::merge::Router;
use crate::table::Operation;
use crate::{Error, Result};

/// With [`Operation::Replace`], the batch meets an empty table, and every stored file goes. A table
/// with history is compared with the batch instead.
pub fn plan_batch(context: &Context, operation: Operation, batch: &Batch) -> Result<Plan> {
    context.with_disk_taken(batch.scratch_bytes(), |context| plan_rows(context, operation, batch))
}

fn plan_rows(context: &Context, operation: Operation, batch: &Batch) -> Result<Plan> {
    let mut plan = Plan::new(operation, batch.definition().clone());
    if plan.definition.schema.columns.is_empty() {
        return Err(Error::refused("the files name no column, so there is no table to make"));
    }
    plan.warnings = warnings_of(context, batch);
    let mut files = context.files()?;
    if plan.replaces_all_files() || batch.empties_table() {
        plan.remove_files(&mut files);
    }
    if let Some(head) = context.live().filter(|_| operation == Operation::Replace)
        && batch.rows() == 0
        && plan.counts.deleted > 0
    {
        let (table, version) = (context.name(), head.version());
        plan.warnings.push(format!(
            "the files have no rows, so the table is now empty; `lakewright restore {table} --version {version}` brings its rows back"
        ));
    }
    let (host, has_files) = (&context.lake.host, !files.is_empty());
    let mut draft = Draft::new(context, plan, files)?;
    draft.is_presumed = batch.is_presumed();
    // The survey has checked the batch's files against each other.
    if operation == Operation::Sync && has_files {
        let read =
            |sink: &mut dyn FnMut(Changes) -> Result<()>| batch.read_full_load_keys(host, sink);
        find_repeated_key(context, &draft, batch.is_encrypted(), read)?.map_or(Ok(()), Err)?;
    }
    let stored: StoredRows =
        &|columns, may_hold, sink| draft.read_stored(context, columns, may_hold, sink);
    let work = format!("{}/", context.plan_id.folder());
    let routed = draft.route(context, (&work, Share::All), |host, router| {
        route(host, batch, &draft.rules, stored, router)
    })?;
    Ok(draft.finish(host, routed))
}

/// Runs `work`, which plans a batch, first under a presumption. A cloud function makes none, since its
/// role may not delete the data files that a broken one leaves.
pub fn presuming<T>(context: &Context, mut work: impl FnMut(Extent) -> Result<T>) -> Result<T> {
    match context.lake.options.deadline {
        None => Presumption::default().try_first(work),
        Some(_) => work(Extent::Whole),
    }
}

/// What the survey has warned of, and the names in new settings that are no column's.
pub fn warnings_of(context: &Context, batch: &Batch) -> Vec<String> {
    let new_table = Definition::default();
    let old = context.live().map_or(&new_table, |head| head.definition());
    let unknown = batch.definition().unknown_names(old, |name| batch.excludes(name));
    batch.warnings().iter().cloned().chain(unknown).collect()
}

fn route(
    host: &Host,
    batch: &Batch,
    rules: &MergeRules,
    stored: StoredRows,
    router: &mut Router,
) -> Result<()> {
    let _span = tracing::info_span!("read", rows = batch.rows()).entered();
    if rules.key.is_empty() {
        host.report(Progress::Begin { phase: "Reading", total: batch.rows() });
        return batch.read(host, Wanted::All, &mut |changes| {
            host.report(Progress::Advance(changes.len() as u64));
            router.append(changes).map(ControlFlow::Continue)
        });
    }
    let mut fold = Fold::new(rules);
    batch.read_by_key(host, stored, &mut |changes| {
        fold.push(changes)?.map_or(Ok(()), |block| router.push(block))
    })?;
    fold.finish()?.map_or(Ok(()), |block| router.push(block))
}
