//! `apply` and `create`.

use arrow::array::{RecordBatch, RecordBatchIterator, RecordBatchReader};

use super::SettingEdits;
use crate::Result;
use crate::changes::{ArrowInput, Op};
use crate::schema::TableName;
use crate::steps::{Apply, Job, Report};
use crate::table::Lake;

/// What stands for an Arrow stream in messages and in a table's history.
const STREAM_NAME: &str = "(Arrow stream)";

/// The changes that [`Lake::apply`] merges.
#[non_exhaustive]
pub enum Input {
    /// Paths or URLs of change files, in the order in which they apply.
    Files(Vec<String>),
    /// Rows in memory, which are read as those of a Parquet file are. The stream is first copied to
    /// scratch disk, since a conflict with another writer means reading it again.
    Arrow(Box<dyn RecordBatchReader + Send>),
}

impl Input {
    /// Change files by path or URL, in the order in which they apply.
    pub fn files(files: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::Files(files.into_iter().map(Into::into).collect())
    }

    /// Any stream of Arrow batches, such as the [`Rows`](super::Rows) of a query.
    pub fn arrow(stream: impl RecordBatchReader + Send + 'static) -> Self {
        Self::Arrow(Box::new(stream))
    }
}

impl From<RecordBatch> for Input {
    fn from(batch: RecordBatch) -> Self {
        let schema = batch.schema();
        Self::arrow(RecordBatchIterator::new([Ok(batch)], schema))
    }
}

/// The options of [`Lake::apply`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ApplyOptions {
    /// The operation of rows that have no `_op`.
    pub op: Option<Op>,
    /// The input's rows take the place of all stored ones.
    pub replace: bool,
    /// Nothing is done if a batch with this id was applied in the last 30 days.
    pub batch_id: Option<String>,
    /// A new table needs a key, or `append`.
    pub settings: SettingEdits,
}

impl From<SettingEdits> for ApplyOptions {
    fn from(settings: SettingEdits) -> Self {
        Self { settings, ..Self::default() }
    }
}

impl Lake {
    /// Merges changes into a table in one commit, and makes the table if it does not exist.
    ///
    /// Input that would lose or change a value is [refused](crate::ErrorKind::Refused), and the
    /// table is then unchanged.
    pub fn apply(
        &self,
        table: &TableName,
        input: impl Into<Input>,
        options: &ApplyOptions,
    ) -> Result<Report> {
        self.on_table("apply", table, |lake| {
            lake.check_new_name(table)?;
            let ApplyOptions { op, replace, batch_id, settings } = options.clone();
            let mut apply =
                Apply { op, replace, batch_id, settings: settings.into(), ..Apply::default() };
            match input.into() {
                Input::Files(files) => {
                    (apply.files, apply.command) = (files, Some(lake.host.new_id()))
                }
                Input::Arrow(stream) => {
                    apply.streams.push(ArrowInput::spool(&lake.host, STREAM_NAME, stream)?);
                }
            }
            lake.run_job(table, Job::Apply(apply))
        })
    }

    /// Makes an empty table. The settings give its key, or `append`, and its columns.
    pub fn create(&self, table: &TableName, settings: &SettingEdits) -> Result<Report> {
        self.on_table("create", table, |lake| {
            lake.check_new_name(table)?;
            lake.run_job(table, Job::Create { settings: settings.clone().into() })
        })
    }
}
