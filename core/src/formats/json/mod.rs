//! JSON Lines and JSON arrays. Numbers and nested values keep their text.

mod documents;
mod file;
mod members;
mod object;
mod records;
pub(crate) mod scan;
mod splitter;
pub(crate) mod write;

pub(crate) use file::JsonFile;
pub(crate) use members::FlatNames;
pub(crate) use object::{Json, Member, split_object};
pub(crate) use splitter::Splitter;
