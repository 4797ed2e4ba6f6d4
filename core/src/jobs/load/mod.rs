//! A load: a backlog or a table that is too large for one step, and that many steps make into one version.
//!
//! It is a distributed sort, in rounds. Each round looks like a plan to an orchestrator: stage names
//! its tasks, merge-file runs them, and commit replies that more is to come.
//!
//! 1. One task reads the first piece of the backlog, and so settles the table's definition.
//! 2. A task for each other piece reads it with that definition. Each leaves sorted runs.
//! 3. A task for each slice of the keys reads its part of every run, and routes those changes as
//!    stage does with a small batch's.
//!
//! Stage then joins the tasks' results into an ordinary plan. A piece is a batch in its own right, so
//! the load can end before any that is refused, and the next `sync` meets that piece first.
//!
//! One very large file is a load by itself. In place of the first two rounds, one task cuts it into
//! parts, and a task for each part reads that.

mod advance;
mod folder;
mod of_backlog;
mod of_table;
mod parts;
mod pieces;
mod read;
mod read_part;
mod round;
mod route;
mod run;
mod settle;
mod settle_parts;
mod slices;
mod task;

pub(super) use advance::Advance;
pub(crate) use folder::LoadFolder;
pub(super) use of_backlog::load_backlog;
pub(super) use of_table::load_table;
pub(super) use pieces::Import;
pub(crate) use task::{finish_round, run_task};
