//! A plan's id, and the work folder that it names.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Plan, TaskReport};
use crate::format::{pack, pack_as, unpack};
use crate::schema::TableName;
use crate::storage::{Listing, ObjectInfo, PutMode};
use crate::table::{CommitId, Lake, Version};
use crate::{Error, Result};

/// A plan is read only by the release that wrote it. Another starts over from stage.
pub(super) const RELEASE: &str = env!("CARGO_PKG_VERSION");
/// Rises when a plan's meaning changes, for builds that state the same release.
pub(super) const REVISION: u32 = 6;

/// Names a plan, and is commit's request.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PlanId {
    pub table: TableName,
    pub id: CommitId,
    /// The version that the plan makes.
    pub version: Version,
}

impl PlanId {
    /// The path in the lake of the plan's work folder.
    pub(crate) fn folder(&self) -> String {
        format!("{}/{}", self.table.work_folder(), self.id)
    }

    fn plan_path(&self) -> String {
        format!("{}/plan-{RELEASE}-{REVISION}.json.zst", self.folder())
    }

    fn report_path(&self, task: usize) -> String {
        format!("{}/report-{task}.json.zst", self.folder())
    }

    pub(crate) fn write_plan(&self, lake: &Lake, plan: &Plan) -> Result<()> {
        let packed = pack_as(plan.definition.format(), plan)?;
        lake.storage.put(&self.plan_path(), packed, PutMode::Volatile).map(drop)
    }

    /// `None` once the plan has been committed, has lost its version, or has been cleaned up.
    pub(crate) fn read_plan(&self, lake: &Lake) -> Result<Option<Plan>> {
        read(lake, &self.plan_path())
    }

    /// Of two executions of a task, the first to report counts. The other's files are orphans.
    pub(crate) fn write_report(&self, lake: &Lake, task: usize, report: &TaskReport) -> Result<()> {
        lake.storage.put(&self.report_path(task), pack(report)?, PutMode::Create).map(drop)
    }

    pub(crate) fn read_report(&self, lake: &Lake, task: usize) -> Result<Option<TaskReport>> {
        read(lake, &self.report_path(task))
    }

    /// Empties the work folder. If that fails, maintenance deletes what is left.
    pub(crate) fn discard(&self, lake: &Lake) {
        self.discard_where(lake, |_| true);
    }

    pub(super) fn discard_where(&self, lake: &Lake, goes: impl Fn(&ObjectInfo) -> bool) {
        let delete = |listing: Listing| {
            let objects = listing.objects.into_iter().filter(goes);
            let paths: Vec<_> = objects.map(|object| object.path).collect();
            lake.storage.delete(&paths)
        };
        if let Err(error) = lake.storage.list(&self.folder()).and_then(delete) {
            tracing::debug!(error = %error.redacted(), "the work folder is left for maintenance");
        }
    }

    /// The error for a plan whose version another writer has taken.
    pub(crate) fn version_taken(&self) -> Error {
        Error::conflict(format!("another writer made version {} of {}", self.version, self.table))
    }

    pub(crate) fn no_such_task(&self, task: usize) -> Error {
        Error::usage(format!("plan {} has no task {task}", self.id))
    }

    /// The error for a plan that is no longer in its work folder.
    pub(crate) fn gone(&self) -> Error {
        Error::conflict(format!("plan {} of {} is gone", self.id, self.table))
    }
}

pub(super) fn read<T: DeserializeOwned>(lake: &Lake, path: &str) -> Result<Option<T>> {
    let Some((bytes, _)) = lake.storage.get(path)? else { return Ok(None) };
    unpack(&bytes).map(Some).map_err(|error| error.at(lake.storage.url(path)))
}
