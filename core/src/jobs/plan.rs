//! What stage decides, and what each task reports.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Report, Sighting};
use crate::changes::MergeRules;
use crate::config::{Definition, MergeMode};
use crate::datafile::{DataFile, DataFolder, Lineage, Written};
use crate::diff::ChangeData;
use crate::merge::{Conversion, JoinPolicy, Merge, RowEdits, Staged, Tally};
use crate::schema::TableName;
use crate::sql::Condition;
use crate::table::{ChangeDataFile, CommitId, Counts, Lake, LedgerEdits, Operation, Retype};
use crate::{Error, Result};

/// The result of a job.
pub enum Decision {
    Commit(Box<Plan>),
    /// A load has this many tasks to run before it can be planned.
    Round {
        id: CommitId,
        tasks: usize,
    },
    /// There is nothing to commit.
    Stop(Box<Report>),
}

impl From<Plan> for Decision {
    fn from(plan: Plan) -> Self {
        Self::Commit(Box::new(plan))
    }
}

impl From<Report> for Decision {
    fn from(report: Report) -> Self {
        Self::Stop(Box::new(report))
    }
}

/// All that merge-file and commit need in order to make one version.
#[derive(Debug, Serialize, Deserialize)]
pub struct Plan {
    pub operation: Operation,
    /// The table's definition at the new version.
    pub definition: Definition,
    pub work: Work,
    /// What every data file needs, to fit `definition`.
    pub conversion: Conversion,
    /// What the conversion does to the rows' values.
    pub row_edits: RowEdits,
    /// The net changes whose keys may be in a data file.
    pub staged: Staged,
    /// The data files of each task.
    pub tasks: Vec<Vec<DataFile>>,
    /// Small files that new rows may join, each with whether it needs merging. They have no task:
    /// commit merges them in scratch space, so that no file is written only to be replaced.
    pub joinable: Vec<(DataFile, bool)>,
    /// New rows that are too few for data files of their own.
    pub new_rows: Staged,
    /// The average size of a row in the table's data files.
    pub row_bytes: u64,
    /// How many partitions commit may have rows for.
    pub growing_partitions: usize,
    /// In Iceberg v3, what the rows of the tasks' and the joinable files inherit.
    pub lineage: Option<Lineage>,
    pub change_data: ChangeData,
    /// The work that stage has done itself.
    #[serde(rename = "done")]
    pub stage_report: TaskReport,
    pub counts: Counts,
    pub inputs: Vec<String>,
    pub batch_id: Option<String>,
    pub ledger: LedgerEdits,
    /// This field and the next three become those of the job's [`Report`].
    pub warnings: Vec<String>,
    pub more: bool,
    pub blocked: Option<Error>,
    pub sighting: Option<Sighting>,
    /// The holder whose lease commit is to release.
    pub holder: Option<String>,
    /// Whether a load may have left work objects for this version.
    pub follows_load: bool,
    /// Whether the work folder holds the marker of this attempt.
    pub is_marked: bool,
}

/// What a task does with its data files.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Work {
    /// Converts them, and applies the staged changes.
    Merge,
    /// Checks that these changes of type keep every value, then converts them.
    Alter(Vec<Retype>),
    /// Removes the rows that meet the condition.
    Delete {
        condition: Box<Condition>,
        /// Also removes deleted rows and dropped columns from files in which no row meets it.
        #[serde(rename = "fold_vectors")]
        purges: bool,
        /// With history, a purge removes every version of these keys, which are those of such rows.
        keys: BTreeSet<Vec<u8>>,
    },
}

/// One part of a commit's work. Commit adds up those of stage and of all tasks.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TaskReport {
    pub tally: Tally,
    pub written: Written,
    /// The names of the data files that leave the table.
    pub removed: Vec<String>,
    /// The new versions of rows that left their files, for commit to write.
    pub displaced: Vec<Staged>,
    /// The rows that met a condition. Those that a change deleted are in `tally`.
    pub deleted_rows: u64,
    pub change_data: Vec<ChangeDataFile>,
    /// The names of the old and new data files whose changes are all in `change_data`.
    pub compared: Vec<String>,
}

impl TaskReport {
    pub fn add(&mut self, other: Self) {
        self.tally.add(other.tally);
        self.written.add(other.written);
        self.removed.extend(other.removed);
        self.displaced.extend(other.displaced);
        self.deleted_rows += other.deleted_rows;
        self.change_data.extend(other.change_data);
        self.compared.extend(other.compared);
    }
}

impl Plan {
    /// A plan that changes no data file.
    pub fn new(operation: Operation, definition: Definition) -> Self {
        Self {
            operation,
            definition,
            work: Work::Merge,
            conversion: Conversion::None,
            row_edits: RowEdits::default(),
            staged: Staged::default(),
            tasks: Vec::new(),
            joinable: Vec::new(),
            new_rows: Staged::default(),
            row_bytes: 0,
            growing_partitions: 0,
            lineage: None,
            change_data: ChangeData::None,
            stage_report: TaskReport::default(),
            counts: Counts::default(),
            inputs: Vec::new(),
            batch_id: None,
            ledger: LedgerEdits::default(),
            warnings: Vec::new(),
            more: false,
            blocked: None,
            sighting: None,
            holder: None,
            follows_load: false,
            is_marked: false,
        }
    }

    /// Whether the batch meets an empty table. One with history is compared with the batch instead.
    pub fn replaces_all_files(&self) -> bool {
        self.operation == Operation::Replace && !self.definition.settings.keep_history
    }

    /// Has all these files leave the table.
    pub fn remove_files(&mut self, files: &mut Vec<DataFile>) {
        self.counts.deleted = files.iter().map(DataFile::live_rows).sum();
        self.stage_report.removed = files.drain(..).map(|file| file.name).collect();
    }

    /// The size of each task's data files.
    pub fn task_bytes(&self) -> impl Iterator<Item = u64> {
        self.tasks.iter().map(|files| files.iter().map(|file| file.size_bytes).sum())
    }

    pub fn join_policy(&self) -> JoinPolicy<'_> {
        JoinPolicy {
            settings: &self.definition.settings,
            row_bytes: self.row_bytes,
            partitions: self.growing_partitions,
        }
    }

    /// The table's data folder, in which the rows of the plan's files keep their ids.
    pub fn data(&self, lake: &Lake, table: &TableName) -> DataFolder {
        lake.data(table).with_lineage(self.lineage.clone())
    }

    /// Runs `work` with the merge of the plan's changes into the files of `data`.
    pub fn with_merge<T>(
        &self,
        lake: &Lake,
        data: &DataFolder,
        work: impl FnOnce(&Merge) -> Result<T>,
    ) -> Result<T> {
        let definition = &self.definition.for_moved_rows(data);
        let rules = &MergeRules::of(definition)?;
        let edits = &self.row_edits.prepare(&definition.settings, &lake.options)?;
        let (host, storage, staged) = (&lake.host, &lake.storage, &self.staged);
        work(&Merge { host, definition, rules, storage, staged, edits })
    }

    /// Whether the definition calls for `file` to be written again, whatever becomes of its rows.
    pub fn rewrites(&self, file: &DataFile) -> bool {
        self.conversion != Conversion::None
            || (file.vector.is_some() && self.definition.settings.merge == MergeMode::CopyOnWrite)
    }
}
