//! Data files: the one Parquet writer, the pieces that the splice shares with it, and statistics.
//!
//! Files use only what every Parquet reader knows: version 1 data pages, zstd, and either PLAIN or
//! a dictionary for the whole of a chunk. The `parquet` crate encodes and decodes the footer. Pages
//! are coded here, because the splice edits them in their own encoding and the crate keeps its
//! coders private.

mod cells;
mod check;
mod checksum;
mod chunk;
mod corrupt;
mod deleted_rows;
mod deletion_vector;
mod dictionary;
mod file;
mod folder;
mod footer;
mod footer_reader;
mod index_cache;
mod key;
mod layout;
mod lineage;
mod page;
mod page_header;
mod physical;
mod predicate;
mod reader;
mod rle;
mod shared_rows;
mod short_copy;
mod sink;
mod stats;
mod summary;
mod validity;
mod writer;

pub(crate) use cells::Cells;
pub(crate) use check::check;
pub(crate) use chunk::{Chunk, Page, PageData};
pub(crate) use corrupt::corrupt;
pub use deletion_vector::DeletionVector;
pub(crate) use dictionary::Dictionary;
pub use file::DataFile;
pub(crate) use file::{MAX_GROUP_ROWS, Written};
pub(crate) use folder::DataFolder;
pub(crate) use footer_reader::Outline;
pub(crate) use key::{KeyRange, Keys, encode_key_cell, leading_integer};
pub(crate) use layout::{Layout, RowGroup};
pub(crate) use lineage::{Inherited, Lineage, ROW_ID, lineage_columns};
pub(crate) use page::{decode_page, encode_page};
pub(crate) use page_header::Encoding;
pub(crate) use physical::{Physical, fixed, scalar, value};
pub(crate) use predicate::{Predicate, Test};
pub(crate) use reader::Reader;
pub(crate) use shared_rows::shared_rows;
pub(crate) use short_copy::{SHORT_COPY_BYTES, extend_from_span};
pub(crate) use sink::Sink;
pub use stats::{ColumnStats, Scalar};
pub(crate) use summary::Summary;
use validity::Validity;
pub(crate) use writer::{Writer, size_in_memory};
