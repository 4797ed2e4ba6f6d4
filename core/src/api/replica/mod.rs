//! For a producer that keeps tables equal to those of a database, such as `lakewright replicate`.
//!
//! The producer describes each source table to [`Outbox::map_table`], and gives its changes to the
//! [`ChangeWriter`] that it gets back. [`Outbox::commit`] then lands the files together with the
//! producer's own state, so that a crash neither loses nor repeats a change.

mod mapping;
mod outbox;
mod record;
mod source;
mod staging;
mod table;
mod writer;

pub use mapping::Mapping;
pub use outbox::{Mapped, Outbox};
pub(super) use record::blocked_tables;
pub use record::states;
pub use source::{SourceColumn, SourceTable};
pub use staging::StagedFile;
pub use writer::ChangeWriter;
