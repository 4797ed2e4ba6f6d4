//! Finds what would stop a backlog, by reading its files without writing anything.

use std::ops::ControlFlow;

use super::alter::plan_alter_file;
use super::conversion::{check_rewrite_limit, plan_conversion};
use super::cut::{arrange, survey_fetched};
use super::fetch::{FetchedFile, Obstacle, Room, fetch_batch};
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
    let mut definition = edited.clone();
    let mut files = &backlog.files[..];
    while !files.is_empty() {
        let scratch = context.lake.host.scratch_folder()?;
        let next = Room::of(context.lake).fitting(files);
        let batch = match fetch_batch(context.lake, &backlog.zone, next, scratch.path(), |_| None) {
            Ok(batch) => arrange(context, edited, batch)?,
            Err(Obstacle::Hold(hold)) => return Ok(Some(hold)),
            Err(Obstacle::Failure(error)) => return Err(error),
        };
        for file in &batch {
            definition = match try_file(context, operation, &definition, Some(file)) {
                Err(error) if error.kind() == ErrorKind::Refused => {
                    return Ok(Some(Hold::Block(file.blame(error))));
                }
                outcome => outcome?,
            };
        }
        files = &files[batch.len()..];
    }
    Ok(backlog.hold.clone())
}

/// The definition that the table would have after `file`, or the file's refusal. With no file, only
/// the settings are tried.
fn try_file(
    context: &Context,
    operation: Operation,
    before: &Definition,
    file: Option<&FetchedFile>,
) -> Result<Definition> {
    let batch = survey_fetched(context, operation, file.map_or(&[], std::slice::from_ref), before)?;
    batch.read(&context.lake.host, Wanted::All, &mut |_| Ok(ControlFlow::Continue(())))?;
    let mut plan = Plan::new(operation, batch.definition().clone());
    if operation != Operation::Replace && plan.definition.schema != before.schema {
        let stored = context.files()?;
        plan_conversion(context, &mut plan, &stored)?;
        check_rewrite_limit(context, &plan, &stored)?;
    }
    Ok(plan.definition)
}
