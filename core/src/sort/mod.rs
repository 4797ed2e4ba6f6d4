//! The external sort: stable, by a key of some columns, and in bounded memory.

mod block;
mod ipc;
mod key_order;
mod merge;
mod narrow;
mod packing;
mod sorter;
mod spill;

pub(crate) use block::{Block, Run, SortOrder, gather, gather_column};
pub(crate) use ipc::{decode_columns, encode_columns};
pub(crate) use merge::merge_runs;
pub(crate) use sorter::Sorter;
