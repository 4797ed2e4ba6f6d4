//! Change files in; each key's net change out.
//!
//! A [`Batch`] first surveys its files, which settles the table's columns and types, and judges each
//! row. It then decodes the rows as [`Changes`]. Of a large text file it may survey only the start,
//! and check the other rows as it decodes them. [`Sorter`] brings a key's changes
//! together, [`Fold`] drops those that a later one overrides, and [`Replay`] plays what is left
//! against the stored row, or against none.

mod advice;
mod batch;
mod binding;
mod block;
mod cells;
mod change;
mod columns;
mod decode;
mod evolve;
mod fold;
mod full_load;
mod judge;
mod moves;
mod numbers;
mod observe;
mod overwritten;
mod plain;
mod presumed;
mod reader;
mod replay;
mod rules;
mod sorting;
mod survey;
mod survey_rows;
mod surveyed;
#[cfg(test)]
mod tests;
mod truncate;

pub(crate) use batch::{Batch, leading_files};
pub(crate) use block::{Keyed, concat, decode_block, encode_block, gather};
pub(crate) use change::{Changes, KeptBuilder, upserts};
pub(crate) use decode::Wanted;
pub(crate) use fold::{Fold, in_order};
pub(crate) use full_load::first_repeat;
pub(crate) use reader::StoredRows;
pub(crate) use replay::{Fate, Replay};
pub(crate) use rules::MergeRules;
pub(crate) use sorting::{Run, Sorter, merge_runs};

pub use crate::formats::ArrowInput;
pub(crate) use crate::sources::ChangeFile;
pub use crate::sources::Op;
