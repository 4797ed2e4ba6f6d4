//! The jobs of `truncate` and `drop`. Both keep the ledger, so no landing file is applied again.

use super::batch::plan_batch;
use super::conversion::plan_conversion;
use super::survey::{Origin, survey};
use super::{Context, Decision, Plan};
use crate::Result;
use crate::formats::Extent;
use crate::table::Operation;

pub fn truncate(context: &Context) -> Result<Decision> {
    let definition = context.existing()?.definition();
    // With history the rows stay, and are closed as after a full export that has none of them.
    if definition.settings.keep_history {
        let batch = survey(
            context,
            Operation::Replace,
            (Origin::Command, Extent::Whole),
            &[],
            definition,
            &|_| Ok(None),
        )?;
        let plan = plan_batch(context, Operation::Replace, &batch)?;
        return Ok(
            Plan { operation: Operation::Truncate, definition: definition.clone(), ..plan }.into()
        );
    }
    let mut plan = plan_empty_table(context, Operation::Truncate)?;
    plan.stage_report.removed = context.files()?.into_iter().map(|file| file.name).collect();
    Ok(plan.into())
}

/// The plan names no data file, since a tombstone's commit removes them all.
pub fn drop_table(context: &Context) -> Result<Decision> {
    plan_empty_table(context, Operation::Drop).map(Decision::from)
}

fn plan_empty_table(context: &Context, operation: Operation) -> Result<Plan> {
    let head = context.existing()?;
    let mut plan = Plan::new(operation, head.definition().clone());
    plan.counts.deleted = head.totals().rows();
    plan_conversion(context, &mut plan, &[])?;
    Ok(plan)
}
