//! The job of `reload`: swaps the table's rows for the first batch of all its landing files.

use super::backlog::{plan_backlog, read_backlog};
use super::forecast::forecast;
use super::{Context, Decision};
use crate::landing::{self, Hold};
use crate::sources::dialect_of;
use crate::table::{Ledger, LedgerEdits, Operation};
use crate::{Error, Result};

/// The other files then wait for `sync`. The reply never says `more`, which would reload again.
pub fn reload(context: &Context) -> Result<Decision> {
    if context.head.as_ref().is_some_and(|head| head.is_dropped()) {
        return Err(context.lake.no_such_table(&context.table));
    }
    context.ensure_replayable()?;
    let (listed, stored) = (context.list_landing()?, context.ledger()?);
    let mut ledger = landing::taken_back(stored.clone());
    let mut skips = Ledger::new();
    if let Some(settings) = context.live().map(|head| &head.definition().settings) {
        let waiting = landing::waiting_names(context.lake, &listed, &context.table, &stored)?;
        let has_full_load =
            waiting.iter().any(|name| dialect_of(settings.source).starts_full_load(name));
        let has_rows = context.live().is_some_and(|head| head.totals().rows() > 0);
        if settings.landing_deleted_through.is_some() && has_rows && !has_full_load {
            return Err(Error::refused(format!(
                "`expire` has deleted landing files that {} applied, so a reload would lack their rows",
                context.name()
            ))
            .with_remedy("if the landing folder holds all that the table is to have, `truncate` it first"));
        }
        skips = landing::superseded(
            settings,
            (&listed.0, &listed.1),
            &waiting,
            &stored,
            context.plan_id.version,
        )?;
        ledger.extend(skips.clone());
    }
    let mut backlog = read_backlog(context, listed, &ledger)?;
    if !skips.is_empty() {
        let count = skips.len();
        backlog.warnings.push(format!("skipped {count} file(s) older than the full load"));
    }
    // A file refused half-way would leave readers with part of the table. A step that has a
    // deadline cannot read that far ahead.
    if context.lake.host.time_left(&context.lake.options).is_none()
        && let Some(Hold::Block(error)) = forecast(context, Operation::Replace, &backlog)?
    {
        return Err(error);
    }
    let Some(mut plan) = plan_backlog(context, Operation::Replace, &mut backlog)? else {
        return Err(match backlog.hold {
            Some(Hold::Block(error)) => error,
            Some(wait) => Error::refused(wait),
            None => Error::refused(format!(
                "the landing folder of {} has no rows to load",
                context.name()
            ))
            .with_remedy("`lakewright truncate` empties a table"),
        });
    };
    ledger.append(&mut plan.ledger.put);
    plan.ledger = LedgerEdits { clear: true, remove: Vec::new(), put: ledger };
    plan.warnings.append(&mut backlog.warnings);
    plan.definition.settings.landing_deleted_through = None;
    plan.more = false;
    Ok(plan.into())
}
