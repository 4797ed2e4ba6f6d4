//! The job of `sync`: one batch of the files that wait in a table's landing folder.

use std::sync::Arc;

use super::alter::alter;
use super::backlog::{plan_backlog, read_backlog};
use super::batch::plan_batch;
use super::cut::survey_fetched;
use super::load::{self, Advance};
use super::{Context, Decision, Plan, Sighting, Status};
use crate::config::Alter;
use crate::landing::{Backlog, Hold, SETTINGS_FILE};
use crate::table::Operation;
use crate::{ErrorKind, Result};

pub fn sync(context: &Context) -> Result<Decision> {
    let manifest_list =
        || context.live().map_or(Ok(()), |it| it.read_manifest_list(&context.table));
    let mut backlog = context.requests().ahead(manifest_list, || {
        read_backlog(context, context.list_landing()?, &context.ledger()?)
    })?;
    let advance = load::load_backlog(context, &mut backlog)?;
    let follows_load = !matches!(advance, Advance::NoLoad);
    let mut plan = match advance {
        Advance::Round { tasks, id } => return Ok(Decision::Round { id, tasks }),
        Advance::Planned(plan) => Some(*plan),
        _ => plan_backlog(context, Operation::Sync, &mut backlog)?,
    };
    if plan.is_none() {
        plan = plan_settings_edit(context, &mut backlog)?;
    }
    // Any batch would carry out a layout that compact has chosen. Without one, this does.
    let is_due =
        context.live().is_some_and(|it| it.definition().settings.partition_by.is_waiting());
    if plan.is_none()
        && is_due
        && let Decision::Commit(layout) = alter(context, &Alter::default())?
    {
        plan = Some(Plan { more: backlog.more, ..*layout });
    }
    let Backlog { mut warnings, listed, hold, more, since, look_again, count, reusable, .. } =
        backlog;
    let taken = plan.as_ref().map_or(0, |plan| plan.ledger.put.len());
    let leaves_nothing = taken == count && hold.is_none() && !more && warnings.is_empty();
    let (mut blocked, mut provisional_warning) = (None, None);
    // A hold is reported only with the last batch before it.
    match hold.filter(|_| plan.as_ref().is_none_or(|plan| !plan.more)) {
        Some(Hold::Wait(why)) => warnings.push(why),
        Some(hold @ Hold::StillWritten(_)) => provisional_warning = Some(hold.to_string()),
        Some(Hold::Block(error)) => blocked = Some(error),
        None => {}
    }
    warnings.extend(provisional_warning.clone());
    let sighting = Some(Sighting {
        listed,
        waiting_since: since,
        provisional_warning,
        look_again,
        leaves_nothing,
        reusable: reusable.filter(|_| plan.as_ref().is_some_and(|plan| plan.more)).map(Arc::new),
    });
    let Some(mut plan) = plan else {
        let mut report = context.report(Status::Idle);
        (report.warnings, report.blocked, report.more) = (warnings, blocked, more);
        report.note_sighting(sighting);
        return Ok(report.into());
    };
    plan.follows_load = follows_load;
    plan.warnings.extend(warnings);
    (plan.blocked, plan.sighting) = (blocked, sighting);
    Ok(plan.into())
}

/// Plans the commit of an edit to the settings files, when no change file goes with it.
fn plan_settings_edit(context: &Context, backlog: &mut Backlog) -> Result<Option<Plan>> {
    let (Some(head), Some(edited)) = (context.live(), &backlog.definition) else {
        return Ok(None);
    };
    if edited.landing_settings == head.definition().landing_settings {
        return Ok(None);
    }
    let batch = survey_fetched(context, Operation::Sync, &[], edited)?;
    if batch.definition().schema.columns.is_empty() {
        return Ok(None);
    }
    match plan_batch(context, Operation::Sync, &batch) {
        Ok(plan) => Ok(Some(Plan { inputs: vec![SETTINGS_FILE.to_owned()], ..plan })),
        Err(error) if error.kind() == ErrorKind::Refused => {
            backlog.hold = Some(Hold::Block(error.at(SETTINGS_FILE)));
            Ok(None)
        }
        Err(error) => Err(error),
    }
}
