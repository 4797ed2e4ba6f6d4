//! A table of either format, at one version.

use std::ops::Range;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;

use crate::Result;
use crate::formats::ArrowInput;
use crate::host::Host;

pub type Batches<'a> = Box<dyn Iterator<Item = Result<RecordBatch>> + 'a>;

pub(crate) struct SourceFile {
    pub path: String,
    pub size_bytes: u64,
}

/// Gives the live rows of the data file at a position.
pub trait FileReader {
    fn read(&self, position: usize) -> Result<Batches<'_>>;
}

pub(crate) struct OpenTable {
    pub(super) name: String,
    /// Where its URL does not say which it is.
    pub(super) version: Option<u64>,
    pub(super) schema: SchemaRef,
    /// Oldest first, and in the same order whenever this version is opened.
    pub files: Vec<SourceFile>,
    pub(super) reader: Box<dyn FileReader>,
}

impl OpenTable {
    /// Copies the rows of these files to scratch space, where they go by the table's name.
    pub fn spool(&self, host: &Host, files: Range<usize>) -> Result<ArrowInput> {
        self.spool_as(host, &self.name, files)
    }

    /// The same for one file, whose name is added.
    pub fn spool_file(&self, host: &Host, position: usize) -> Result<ArrowInput> {
        let file = self.files[position].path.rsplit('/').next().unwrap_or_default();
        self.spool_as(host, &format!("{}, file {file}", self.name), position..position + 1)
    }

    pub fn column_names(&self) -> impl Iterator<Item = &String> {
        self.schema.fields().iter().map(|field| field.name())
    }

    fn spool_as(&self, host: &Host, name: &str, files: Range<usize>) -> Result<ArrowInput> {
        let batches = files.flat_map(|position| {
            self.reader.read(position).unwrap_or_else(|error| Box::new(std::iter::once(Err(error))))
        });
        ArrowInput::spool_as(host, name, &self.schema, batches)
    }
}
