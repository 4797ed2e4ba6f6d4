//! The rows of an Iceberg table, from the `iceberg` crate, which applies its deletes.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use futures::{StreamExt, TryStreamExt};
use iceberg::TableIdent;
use iceberg::arrow::schema_to_arrow_schema;
use iceberg::io::FileIOBuilder;
use iceberg::scan::FileScanTask;
use iceberg::spec::TableMetadata;
use iceberg::table::StaticTable;
use tokio::runtime::Runtime;

use super::iceberg_store::ReadOnlyStores;
use super::reading::Calls;
use super::table::{Batches, FileReader, OpenTable, SourceFile};
use crate::error::Doing;
use crate::storage::StoreOptions;
use crate::{Error, Result};

/// The metadata file with the highest number, as in `v7.metadata.json` or `00007-ab12.metadata.json`.
pub(crate) fn newest_metadata<'a>(names: &[&'a str]) -> Result<Option<&'a str>> {
    let number = |name: &str| {
        let digits = name.trim_start_matches('v').split(['-', '.']).next();
        digits.and_then(|digits| digits.parse::<u64>().ok())
    };
    let highest = names.iter().map(|name| number(name)).max();
    let newest: Vec<_> = names.iter().filter(|name| Some(number(name)) == highest).collect();
    match newest[..] {
        [first, second, ..] => Err(Error::refused(format!(
            "{first:?} and {second:?} may each be the Iceberg table's current metadata"
        ))
        .with_remedy("name the one that its catalog has")),
        _ => Ok(newest.first().map(|name| **name)),
    }
}

struct Reader {
    calls: Calls,
    table: StaticTable,
    files: Vec<FileScanTask>,
    runtime: Runtime,
}

/// `url` is that of a metadata file.
pub fn open(name: &str, url: &str, options: &StoreOptions) -> Result<OpenTable> {
    let calls = Calls::new("Iceberg", name);
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).build();
    let runtime = runtime.doing("starting the Iceberg reader")?;
    let listed = runtime.block_on(list(url, ReadOnlyStores::new(options, calls.clone())));
    let (table, schema, mut files) = listed.map_err(|it| calls.unreadable(it))?;
    files.sort_by_cached_key(|it| (it.data_sequence_number(), it.data_file_path().to_owned()));
    let describe = |it: &FileScanTask| SourceFile {
        path: it.data_file_path().to_owned(),
        size_bytes: it.file_size_in_bytes(),
    };
    Ok(OpenTable {
        name: name.to_owned(),
        version: None,
        schema,
        files: files.iter().map(describe).collect(),
        reader: Box::new(Reader { calls, table, files, runtime }),
    })
}

async fn list(
    url: &str,
    stores: ReadOnlyStores,
) -> iceberg::Result<(StaticTable, SchemaRef, Vec<FileScanTask>)> {
    let files = FileIOBuilder::new(Arc::new(stores)).build();
    let metadata = with_current_schema(&TableMetadata::read_from(&files, url).await?)?;
    let schema = schema_to_arrow_schema(metadata.current_schema())?;
    let name = TableIdent::from_strs(["source", "table"])?;
    let table = StaticTable::from_metadata(metadata, name, files).await?;
    let tasks = table.scan().select_all().build()?.plan_files().await?.try_collect().await?;
    Ok((table, schema.into(), tasks))
}

impl FileReader for Reader {
    fn read(&self, position: usize) -> Result<Batches<'_>> {
        let task = futures::stream::iter([Ok(self.files[position].clone())]).boxed();
        let read = self.runtime.block_on(async { self.table.reader_builder().build().read(task) });
        let mut stream = read.map_err(|it| self.calls.unreadable(it))?.stream();
        Ok(Box::new(std::iter::from_fn(move || {
            Some(self.runtime.block_on(stream.next())?.map_err(|it| self.calls.unreadable(it)))
        })))
    }
}

/// The library reads a snapshot under the schema that it was written with. It would miss the columns
/// that have been renamed, added or dropped since.
fn with_current_schema(metadata: &TableMetadata) -> iceberg::Result<TableMetadata> {
    let mut json = serde_json::to_value(metadata)?;
    let snapshots = json.get_mut("snapshots").and_then(|it| it.as_array_mut());
    snapshots
        .into_iter()
        .flatten()
        .for_each(|it| it["schema-id"] = metadata.current_schema_id().into());
    Ok(serde_json::from_str(&json.to_string())?)
}
