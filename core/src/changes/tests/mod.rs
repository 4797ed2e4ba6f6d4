//! Change files in, and the table and rows that come out, as text.

mod debezium;
mod dialects;
mod evolution;
mod folding;
mod fuzz;
mod limits;
mod operations;
mod parquet;
mod presumption;
mod segments;
mod sorting;
mod untidy;

use std::io::Write;
use std::ops::ControlFlow;

use arrow::array::{Array, ArrayRef, RecordBatch};
use tempfile::TempDir;

use super::{Batch, ChangeFile, Changes, Op, Wanted};
use crate::config::Definition;
use crate::formats::{Extent, Presumption};
use crate::host::Host;
use crate::schema::{Origin, render};
use crate::sources::Request;
use crate::{ErrorKind, Result};

/// A table without rows, whose definition follows the batches that it is given.
struct Table {
    definition: Definition,
    host: Host,
    folder: TempDir,
    op: Option<Op>,
    skip_bad_rows: bool,
    last: Option<Batch>,
}

/// Settings are `name=value`, with spaces between them.
fn table(settings: &str) -> Table {
    let mut definition = Definition::default();
    for (name, value) in settings.split(' ').filter_map(|setting| setting.split_once('=')) {
        definition.settings.set(name, value).unwrap();
    }
    let folder = TempDir::new().unwrap();
    let host = Host { threads: 1, ..Host::local(1 << 28, folder.path().to_owned()) };
    Table { definition, host, folder, op: None, skip_bad_rows: false, last: None }
}

impl Table {
    fn survey(&self, files: &[(&str, &[u8])]) -> Result<Batch> {
        self.survey_extent(files, Extent::Whole)
    }

    fn survey_extent(&self, files: &[(&str, &[u8])], extent: Extent) -> Result<Batch> {
        let file = |(index, (name, content)): (usize, &(&str, &[u8]))| {
            let path = self.folder.path().join(index.to_string());
            std::fs::write(&path, content).unwrap();
            ChangeFile {
                name: (*name).into(),
                location: crate::formats::Location::Local(path),
                op: self.op,
                skip_bad_rows: self.skip_bad_rows,
            }
        };
        let files: Vec<_> = files.iter().enumerate().map(file).collect();
        let meets_rows = self.last.is_some();
        let request = Request {
            table: "t",
            is_landing: false,
            meets_rows,
            replaces: false,
            find_key: &|_| Ok(None),
            hasher: None,
            extent,
        };
        Batch::survey(&self.host, &files, &self.definition, request)
    }

    fn chunks(&self, batch: &Batch, wanted: Wanted) -> Result<Vec<Changes>> {
        let mut chunks = Vec::new();
        batch.read(&self.host, wanted, &mut |changes| {
            chunks.push(changes);
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(chunks)
    }

    /// The rows. It also checks that presuming from the first few would change nothing.
    fn apply_all(&mut self, files: &[(&str, &[u8])]) -> Result<Vec<String>> {
        let whole = self.read(files, Extent::Whole);
        let presumed = Presumption::after(24).try_first(|extent| self.read(files, extent));
        let outcome = |read: &Result<(Batch, Vec<String>)>| match read {
            Ok((batch, rows)) => {
                Ok((batch.definition().clone(), batch.warnings().to_vec(), rows.clone()))
            }
            Err(error) => Err(error.to_string()),
        };
        let (found, expected) = (outcome(&presumed), outcome(&whole));
        assert!(
            found == expected,
            "presumed {:.2000}\nsurveyed {:.2000}",
            format!("{found:?}"),
            format!("{expected:?}")
        );
        let (batch, rows) = whole?;
        assert_eq!(batch.rows(), rows.len() as u64);
        self.definition = batch.definition().clone();
        self.last = Some(batch);
        Ok(rows)
    }

    /// Each row as its cells between bars, after `~` for an update or `-` for a delete. A kept cell
    /// is `_`. Checks what [`Changes`] promises.
    fn read(&self, files: &[(&str, &[u8])], extent: Extent) -> Result<(Batch, Vec<String>)> {
        let batch = self.survey_extent(files, extent)?;
        let mut rows = Vec::new();
        for changes in self.chunks(&batch, Wanted::All)? {
            let columns = &batch.definition().schema.columns;
            assert!(!changes.is_empty() && changes.columns.len() == columns.len());
            for (array, column) in changes.columns.iter().zip(columns) {
                assert_eq!(array.len(), changes.len());
                let typed =
                    *array.data_type() == column.ty.arrow() && column.origin != Origin::Pending;
                assert!(typed || array.data_type().is_null());
            }
            for (row, op) in changes.ops.iter().enumerate() {
                let cell = |(index, array): (usize, &ArrayRef)| {
                    let text = render(array, row);
                    assert!(text == "NULL" || !changes.keeps(row, index));
                    if changes.keeps(row, index) { "_".to_owned() } else { text }
                };
                let cells: Vec<_> = changes.columns.iter().enumerate().map(cell).collect();
                rows.push(format!("{}{}", ["", "~", "-"][*op as usize], cells.join("|")));
            }
        }
        Ok((batch, rows))
    }

    #[track_caller]
    fn apply(&mut self, content: impl AsRef<[u8]>) -> Vec<String> {
        self.apply_all(&[("file", content.as_ref())]).unwrap()
    }

    #[track_caller]
    fn refuses(&mut self, content: impl AsRef<[u8]>, parts: &[&str]) {
        let error = self.apply_all(&[("file", content.as_ref())]).unwrap_err();
        assert_eq!((error.kind(), error.file()), (ErrorKind::Refused, Some("file")), "{error}");
        assert!(parts.iter().all(|part| error.to_string().contains(part)), "{error}");
    }

    /// `name:type`, with `?` after a pending column and `!` after a declared one.
    fn schema(&self) -> String {
        let columns = self.definition.schema.columns.iter();
        let column = |c: &crate::schema::Column| {
            format!("{}:{}{}", c.name, c.ty, ["!", "", "?"][c.origin as usize])
        };
        columns.map(column).collect::<Vec<_>>().join(" ")
    }

    fn warnings(&self) -> String {
        self.last.as_ref().unwrap().warnings().join("\n")
    }
}

fn array(array: impl Array + 'static) -> ArrayRef {
    std::sync::Arc::new(array)
}

fn parquet(columns: impl IntoIterator<Item = (impl AsRef<str>, ArrayRef)>) -> Vec<u8> {
    parquet_with(columns, Default::default())
}

fn parquet_with(
    columns: impl IntoIterator<Item = (impl AsRef<str>, ArrayRef)>,
    properties: ::parquet::file::properties::WriterProperties,
) -> Vec<u8> {
    let columns = columns.into_iter().map(|(name, array)| (name, array, true));
    let batch = RecordBatch::try_from_iter_with_nullable(columns).unwrap();
    let mut writer =
        ::parquet::arrow::ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties))
            .unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

fn gzip(content: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(content).unwrap();
    encoder.finish().unwrap()
}

fn zstd(content: &[u8]) -> Vec<u8> {
    zstd::encode_all(content, 1).unwrap()
}
