//! The job of `alter`, and the same for a landing file that asks for it.

use super::conversion::plan_conversion_with;
use super::key_check::check_key;
use super::tasks::assign_tasks;
use super::{Context, Decision, Plan, Status, Work};
use crate::config::{Alter, Deletes, Hasher, SOFT_DELETE_COLUMN};
use crate::landing::{Waiting, Zone, read_alter};
use crate::merge::PendingInserts;
use crate::table::{LandingEntry, LandingState, Operation, Retype};
use crate::{ErrorKind, Result};

pub fn alter(context: &Context, request: &Alter) -> Result<Decision> {
    let old = context.existing()?.definition();
    let mut new = old.altered(request)?;
    let only_layout_changes = new == *old;
    new.settings.partition_by.put_in_force();
    if new == *old {
        return Ok(context.report(Status::Idle).into());
    }
    let files = context.files()?;
    check_key(context, old, &new, &files)?;

    let retypes = new.schema.columns.iter().map(|column| Retype::of(old, column));
    let to_check: Vec<_> = retypes.filter(|retype| !retype.is_safe()).collect();
    let operation = if only_layout_changes { Operation::Compact } else { Operation::Alter };
    let mut plan = Plan::new(operation, new);
    plan.warnings = plan.definition.unknown_names(old, |_| false);
    if (old.settings.deletes, plan.definition.settings.deletes) == (Deletes::Soft, Deletes::Hard) {
        plan.warnings.push(format!(
            "rows that were deleted softly now count as live; `lakewright delete {} --where \
             {SOFT_DELETE_COLUMN}` removes them",
            context.name()
        ));
    }
    let settings = &mut plan.definition.settings;
    if (&settings.hash, &settings.hash_secret) != (&old.settings.hash, &old.settings.hash_secret) {
        let hasher = Hasher::open(settings, &context.lake.options)?;
        settings.hash_fingerprint = hasher.map(|hasher| hasher.fingerprint());
    }
    if plan.definition.newly_hashed(old).next().is_some() {
        plan.warnings.push(format!(
            "earlier versions keep the plain values until they expire; `lakewright expire {} \
             --retention 0s` erases them now",
            context.name()
        ));
    }
    plan_conversion_with(context, &mut plan, &files, &request.defaults)?;
    let files = files.into_iter().map(|file| (file, !to_check.is_empty()));
    assign_tasks(&context.lake.host, &mut plan, files.collect(), &PendingInserts::default());
    plan.work = Work::Alter(to_check);
    Ok(plan.into())
}

/// Whatever is wrong with the request is a refusal of the file.
pub fn plan_alter_file(context: &Context, zone: &Zone, file: &Waiting) -> Result<Plan> {
    let Waiting { name, object, .. } = file;
    let (request, hash) = read_alter(zone, name, object)?;
    let mut plan = match alter(context, &request) {
        Ok(Decision::Commit(plan)) => *plan,
        Ok(_) => Plan::new(Operation::Alter, context.existing()?.definition().clone()),
        Err(error) if matches!(error.kind(), ErrorKind::Usage | ErrorKind::Refused) => {
            return Err(error.with_kind(ErrorKind::Refused).at(format!("{name:?}")).blaming(name));
        }
        Err(error) => return Err(error),
    };
    let entry = LandingEntry::new(object, hash, LandingState::Applied, context.plan_id.version);
    plan.ledger.put.insert(name.clone(), entry);
    plan.inputs.push(name.clone());
    Ok(plan)
}
