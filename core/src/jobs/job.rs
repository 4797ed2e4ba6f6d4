//! The jobs that a request can name.

use serde::{Deserialize, Serialize};

use super::{
    Apply, Context, Decision, Plan, alter, apply, create, delete, reload, restore, skip, sync,
    truncate,
};
use crate::Result;
use crate::config::Alter;
use crate::diff::ChangeData;
use crate::table::Version;

/// What a commit is to do.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "job", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Job {
    Apply(Apply),
    /// Makes an empty table with these settings.
    Create {
        settings: Vec<(String, String)>,
    },
    /// Applies one batch of the files that wait in the table's landing folder.
    Sync,
    /// Records a landing file as not to be applied, or applies only its good rows.
    Skip {
        file: String,
        #[serde(default)]
        bad_rows: bool,
    },
    /// Swaps all rows for the first batch of the landing folder. The other files then wait.
    Reload,
    Alter(Alter),
    /// Removes every row.
    Truncate,
    /// Leaves a tombstone.
    Drop,
    /// Brings back a version's rows, schema, key and layout. The new version's inputs are the
    /// landing files that it undid.
    Restore {
        version: Version,
        /// The files that were undone wait again, unless they are skipped.
        #[serde(default)]
        replay: bool,
    },
    /// Removes the rows for which an SQL expression is true.
    Delete {
        condition: String,
        /// For a purge. Also rewrites every file that holds a dropped column or has a deletion
        /// vector, since those values may belong to the rows that are to be erased.
        #[serde(default)]
        fold_vectors: bool,
    },
}

impl Job {
    /// The job's name in a request.
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Apply(_) => "apply",
            Self::Create { .. } => "create",
            Self::Sync => "sync",
            Self::Skip { .. } => "skip",
            Self::Reload => "reload",
            Self::Alter(_) => "alter",
            Self::Truncate => "truncate",
            Self::Drop => "drop",
            Self::Restore { .. } => "restore",
            Self::Delete { .. } => "delete",
        }
    }
}

/// Works out what `job` is to commit.
pub fn decide(context: &Context, job: &Job) -> Result<Decision> {
    let mut decision = run(context, job)?;
    if let Decision::Commit(plan) = &mut decision {
        serve_readers(context, plan)?;
    }
    Ok(decision)
}

/// Adds what the plan needs in order to keep the rows' ids, and to write Delta's change feed.
fn serve_readers(context: &Context, plan: &mut Plan) -> Result<()> {
    let old = context.live().map(|head| head.definition());
    let edits_rows = !plan.row_edits.is_empty();
    plan.change_data = ChangeData::plan(plan.operation, old, &plan.definition, edits_rows)?;
    let files = plan.tasks.iter().flatten().chain(plan.joinable.iter().map(|(file, _)| file));
    if let Some(head) = context.live().filter(|_| files.clone().next().is_some())
        && let Some(mut all) = head.lineage(&context.table, &context.lake.host)?
    {
        plan.lineage = Some(files.filter_map(|file| all.remove_entry(&file.name)).collect());
    }
    Ok(())
}

fn run(context: &Context, job: &Job) -> Result<Decision> {
    match job {
        Job::Apply(request) => apply::apply(context, request),
        Job::Create { settings } => create::create(context, settings),
        Job::Sync => sync::sync(context),
        Job::Skip { file, bad_rows } => skip::skip(context, file, *bad_rows),
        Job::Reload => reload::reload(context),
        Job::Alter(request) => alter::alter(context, request),
        Job::Truncate => truncate::truncate(context),
        Job::Drop => truncate::drop_table(context),
        Job::Restore { version, replay } => {
            replay.then(|| context.ensure_replayable()).transpose()?;
            restore::restore(context, *version, *replay)
        }
        Job::Delete { condition, fold_vectors } => {
            delete::delete(context, condition, *fold_vectors)
        }
    }
}
