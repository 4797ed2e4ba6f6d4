//! Bytes in, Arrow batches with places out. Nothing here knows a producer or a table.
//!
//! [`Unpacker`] decompresses, decrypts and decodes a file, and tells its format by its content. Each
//! [`Format`] then gives [`RowBatch`]es. Those of CSV and JSON hold each cell's text, since only
//! the table can say what type it has.

mod archive;
mod arrow_file;
mod avro;
mod batch;
mod builder;
pub(crate) mod csv;
pub(crate) mod cuts;
mod decrypt;
mod encoding;
mod extent;
mod field;
mod flatten;
mod format;
mod input;
pub(crate) mod json;
pub(crate) mod lanes;
mod layer;
mod location;
mod marks;
mod normalize;
mod parquet;
mod scratch;
pub(crate) mod segment;
mod stream;
mod text_array;
mod unpack;
mod value_type;
mod variant;
mod window;
mod xlsx;

pub use arrow_file::ArrowInput;
pub(crate) use batch::{Column, Places, RowBatch, Values};
pub(crate) use builder::BatchBuilder;
pub(crate) use extent::{Extent, Part, Presumption, Unpacking};
pub(crate) use field::Field;
pub(crate) use flatten::{Flattened, Flattening};
pub(crate) use format::{BatchReader, Cursor, Format, Projection, Span};
pub(crate) use input::{Fault, InputFile, Line, MAX_COLUMNS, MAX_ROW_BYTES};
pub(crate) use location::{Handle, Location};
pub(crate) use scratch::Scratch;
pub(crate) use stream::Stream;
pub(crate) use text_array::{Kind, TextArray, TextBuilder};
pub(crate) use unpack::{Content, Unpacked, Unpacker};
pub(crate) use value_type::{Reading, Unfit, ValueType};
