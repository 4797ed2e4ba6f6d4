//! The rows of a Delta table, from Delta's kernel. That reads deletion vectors, maps columns, adds
//! partition values, and refuses a feature that it does not know.

use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::Schema;
use buoyant_kernel::engine::arrow_conversion::TryIntoArrow;
use buoyant_kernel::engine::arrow_data::EngineDataArrowExt;
use buoyant_kernel::engine::default::DefaultEngine;
use buoyant_kernel::scan::Scan;
use buoyant_kernel::scan::state::{ScanFile, transform_to_logical};
use buoyant_kernel::{DeltaResult, Engine, FileMeta, Snapshot};

use super::delta_store::ReadOnlyStore;
use super::reading::Calls;
use super::table::{Batches, FileReader, OpenTable, SourceFile};
use crate::Result;
use crate::storage::Storage;

struct Reader {
    calls: Calls,
    engine: Box<dyn Engine>,
    scan: Scan,
    files: Vec<ScanFile>,
}

/// `folder` has the table at its root.
pub fn open(name: &str, folder: Storage, version: Option<u64>) -> Result<OpenTable> {
    let calls = Calls::new("Delta", name);
    let store = Arc::new(ReadOnlyStore::new(folder, calls.clone()));
    let engine = Box::new(DefaultEngine::builder(store).build());
    let (version, scan, mut files) = list(&*engine, version).map_err(|it| calls.unreadable(it))?;
    files.sort_by(|a, b| (a.modification_time, &a.path).cmp(&(b.modification_time, &b.path)));
    let schema: Schema = scan.logical_schema().as_ref().try_into_arrow()?;
    let describe =
        |it: &ScanFile| SourceFile { path: it.path.clone(), size_bytes: it.size.unsigned_abs() };
    Ok(OpenTable {
        name: name.to_owned(),
        version: Some(version),
        schema: schema.into(),
        files: files.iter().map(describe).collect(),
        reader: Box::new(Reader { calls, engine, scan, files }),
    })
}

fn list(engine: &dyn Engine, version: Option<u64>) -> DeltaResult<(u64, Scan, Vec<ScanFile>)> {
    let builder =
        version.into_iter().fold(Snapshot::builder_for("memory:///"), |it, at| it.at_version(at));
    let snapshot = builder.build(engine)?;
    let (version, scan) = (snapshot.version(), snapshot.scan_builder().build()?);
    let mut files = Vec::new();
    for metadata in scan.scan_metadata(engine)? {
        files = metadata?.visit_scan_files(files, Vec::push)?;
    }
    Ok((version, scan, files))
}

impl FileReader for Reader {
    fn read(&self, position: usize) -> Result<Batches<'_>> {
        let batches =
            self.batches(&self.files[position]).map_err(|it| self.calls.unreadable(it))?;
        Ok(Box::new(batches.map(|batch| batch.map_err(|it| self.calls.unreadable(it)))))
    }
}

impl Reader {
    fn batches<'a>(
        &'a self,
        file: &'a ScanFile,
    ) -> DeltaResult<impl Iterator<Item = DeltaResult<RecordBatch>> + 'a> {
        let (engine, root) = (&*self.engine, self.scan.table_root());
        let (stored, logical) = (self.scan.physical_schema(), self.scan.logical_schema());
        // The list ends with the last deleted row.
        let mut is_live = file.dv_info.get_selection_vector(engine, root)?.map(Vec::into_iter);
        let meta = FileMeta {
            location: root.join(&file.path)?,
            last_modified: 0,
            size: file.size.unsigned_abs(),
        };
        let batches = engine.parquet_handler().read_parquet_files(&[meta], stored.clone(), None)?;
        Ok(batches.map(move |rows| {
            let rows =
                transform_to_logical(engine, rows?, stored, logical, file.transform.clone())?;
            let rows = rows.try_into_record_batch()?;
            let Some(is_live) = &mut is_live else { return Ok(rows) };
            let keep: BooleanArray =
                (0..rows.num_rows()).map(|_| Some(is_live.next().unwrap_or(true))).collect();
            Ok(filter_record_batch(&rows, &keep)?)
        }))
    }
}
