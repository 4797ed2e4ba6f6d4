//! The work folder of a load. Its name follows from the version, so that any stage can find it.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::Result;
use crate::format::pack;
use crate::jobs::PlanId;
use crate::jobs::plan_id::{RELEASE, REVISION, read};
use crate::storage::PutMode;
use crate::table::{CommitId, Lake};

/// Everything in it has a fresh name, but for the pointer to the current round. Two stages at once may
/// each point it to a round of their own, and whichever is then followed gives the same rows.
pub struct LoadFolder<'a> {
    pub(super) lake: &'a Lake,
    id: PlanId,
}

/// The round that the next stage is to go on from.
#[derive(Serialize, Deserialize)]
pub(super) struct Pointer {
    pub round: CommitId,
    /// How many stages have gone on from it without getting to a later one.
    pub visits: usize,
}

impl<'a> LoadFolder<'a> {
    /// That of the version which `plan` is to make.
    pub fn of(lake: &'a Lake, plan: &PlanId) -> Self {
        let id = CommitId(Uuid::from_u64_pair(0, plan.version.0));
        Self { lake, id: PlanId { id, ..plan.clone() } }
    }

    /// Empties it, once its version is taken.
    pub fn discard(&self) {
        self.id.discard(self.lake);
    }

    /// The start of the paths of objects that no other execution writes.
    pub(super) fn fresh_prefix(&self) -> String {
        self.path(format_args!("{}-", self.lake.host.new_id()))
    }

    /// The start of the paths of a file's unpacked text. Every try at the round writes the same there.
    pub(super) fn text_prefix(&self, round: CommitId) -> String {
        self.path(format_args!("text-{round}-"))
    }

    pub(super) fn pointer(&self) -> Result<Option<Pointer>> {
        read(self.lake, &self.versioned_path("current"))
    }

    pub(super) fn point(&self, pointer: &Pointer) -> Result<()> {
        self.write(&self.versioned_path("current"), pointer)
    }

    pub(super) fn round<T: DeserializeOwned>(&self, round: CommitId) -> Result<Option<T>> {
        read(self.lake, &self.versioned_path(format_args!("round-{round}")))
    }

    pub(super) fn write_round(&self, id: CommitId, round: &impl Serialize) -> Result<()> {
        self.write(&self.versioned_path(format_args!("round-{id}")), round)
    }

    /// The reports of all tasks, or `None` if one is missing.
    pub(super) fn reports<T: DeserializeOwned + Send>(
        &self,
        round: CommitId,
        tasks: usize,
    ) -> Result<Option<Vec<T>>> {
        let report = |task| read(self.lake, &self.report_path(round, task));
        Ok(self
            .lake
            .host
            .requests(&*self.lake.storage)
            .map(0..tasks, report)?
            .into_iter()
            .collect())
    }

    pub(super) fn has_reported(&self, round: CommitId, task: usize) -> Result<bool> {
        Ok(self.lake.storage.head(&self.report_path(round, task))?.is_some())
    }

    pub(super) fn report_count(&self, round: CommitId) -> Result<usize> {
        let prefix = self.path(format_args!("report-{round}-"));
        let objects = self.lake.storage.list(&self.id.folder())?.objects;
        Ok(objects.iter().filter(|object| object.path.starts_with(&prefix)).count())
    }

    /// Of two executions of a task, the first to report counts.
    pub(super) fn write_report(
        &self,
        round: CommitId,
        task: usize,
        report: &impl Serialize,
    ) -> Result<()> {
        let path = self.report_path(round, task);
        self.lake.storage.put(&path, pack(report)?, PutMode::Create).map(drop)
    }

    /// Unlike a plan, a load is taken up again after a power cut.
    pub(super) fn write(&self, path: &str, body: &impl Serialize) -> Result<()> {
        self.lake.storage.put(path, pack(body)?, PutMode::Overwrite).map(drop)
    }

    fn report_path(&self, round: CommitId, task: usize) -> String {
        self.path(format_args!("report-{round}-{task}.json.zst"))
    }

    fn versioned_path(&self, stem: impl std::fmt::Display) -> String {
        self.path(format_args!("{stem}-{RELEASE}-{REVISION}.json.zst"))
    }

    fn path(&self, name: impl std::fmt::Display) -> String {
        format!("{}/{name}", self.id.folder())
    }
}
