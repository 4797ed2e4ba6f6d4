//! Finds what would stop a backlog, by reading its files without writing anything.

use std::ops::ControlFlow;

use super::alter::plan_alter_file;
use super::conversion::{check_rewrite_limit, plan_conversion};
use super::cut::{arrange, survey_fetched};
use super::draft::Draft;
use super::fetch::{FetchedFile, Obstacle, Room, fetch_batch};
use super::full_load::find_repeated_key;
use super::{Context, Plan};
use crate::changes::Wanted;
use crate::config::Definition;
use crate::landing::{Backlog, Hold, SETTINGS_FILE};
use crate::table::Operation;
use crate::{ErrorKind, Result};

/// The first thing that would stop the backlog from being applied.
pub fn forecast(
    context: &Context,
    operation: Operation,
    backlog: &Backlog,
) -> Result<Option<Hold>> {
    let Some(edited) = &backlog.definition else { return Ok(backlog.hold.clone()) };
    let _span = tracing::info_span!("forecast", files = backlog.files.len()).entered();
    try_file(context, operation, edited, None).map_err(|error| error.at(SETTINGS_FILE))?;
    if let Some(file) = backlog.next_alter() {
        return match plan_alter_file(context, &backlog.zone, file) {
            Err(error) if error.kind() == ErrorKind::Refused => Ok(Some(Hold::Block(error))),
            plan => plan.map(|_| backlog.hold.clone()),
        };
    }
    let (mut definition, mut has_full_load) = (edited.clone(), false);
    let hold = each_file(context, backlog, edited, &mut |file| {
        let is_full_load;
        (definition, is_full_load) = try_file(context, operation, &definition, Some(file))?;
        has_full_load |= is_full_load;
        Ok(())
    })?;
    if hold.is_some() || !has_full_load {
        return Ok(hold.or_else(|| backlog.hold.clone()));
    }
    // Keys can be compared only in the types that all files leave.
    let stored = if operation == Operation::Replace { Vec::new() } else { context.files()? };
    let draft = Draft::new(context, Plan::new(operation, definition.clone()), stored)?;
    let mut is_secret = false;
    let repeated = find_repeated_key(context, &draft, false, |sink| {
        let mut read = |file: &FetchedFile| {
            let batch =
                survey_fetched(context, operation, std::slice::from_ref(file), &definition)?;
            is_secret |= batch.is_encrypted();
            batch.read_full_load_keys(&context.lake.host, sink)
        };
        each_file(context, backlog, edited, &mut read).map(drop)
    })?;
    let repeated = repeated.map(|refusal| if is_secret { refusal.redacted() } else { refusal });
    Ok(repeated.map(Hold::Block).or_else(|| backlog.hold.clone()))
}

/// Shows `visit` the waiting files, until one is held up or refused.
fn each_file(
    context: &Context,
    backlog: &Backlog,
    definition: &Definition,
    visit: &mut dyn FnMut(&FetchedFile) -> Result<()>,
) -> Result<Option<Hold>> {
    let mut files = &backlog.files[..];
    while !files.is_empty() {
        let scratch = context.lake.host.scratch_folder()?;
        let next = Room::of(context.lake).fitting(files);
        let batch = match fetch_batch(context.lake, &backlog.zone, next, scratch.path(), |_| None) {
            Ok(batch) => arrange(context, definition, batch)?,
            Err(Obstacle::Hold(hold)) => return Ok(Some(hold)),
            Err(Obstacle::Failure(error)) => return Err(error),
        };
        for file in &batch {
            match visit(file) {
                Err(error) if error.kind() == ErrorKind::Refused => {
                    return Ok(Some(Hold::Block(file.blame(error))));
                }
                outcome => outcome?,
            }
        }
        files = &files[batch.len()..];
    }
    Ok(None)
}

/// The definition that the table would have after `file`, and whether that is of a full load; or the
/// file's refusal. With no file, only the settings are tried.
fn try_file(
    context: &Context,
    operation: Operation,
    before: &Definition,
    file: Option<&FetchedFile>,
) -> Result<(Definition, bool)> {
    let batch = survey_fetched(context, operation, file.map_or(&[], std::slice::from_ref), before)?;
    batch.read(&context.lake.host, Wanted::All, &mut |_| Ok(ControlFlow::Continue(())))?;
    let mut plan = Plan::new(operation, batch.definition().clone());
    if operation != Operation::Replace && plan.definition.schema != before.schema {
        let stored = context.files()?;
        plan_conversion(context, &mut plan, &stored)?;
        check_rewrite_limit(context, &plan, &stored)?;
    }
    Ok((plan.definition, batch.has_full_load()))
}
