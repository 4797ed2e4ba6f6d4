//! Replicates PostgreSQL's tables into a lake: a snapshot of each, and then its changes.
//!
//! This is a producer. It reads the database through a publication and a logical replication slot,
//! and lands typed change files through [`lakewright_core::replica`], which the ordinary steps apply.
//! `docs/postgres.md` is its manual, and `docs/architecture.md` says why no change is lost.

mod address;
mod array;
mod catalog;
mod copy;
mod log;
mod options;
mod password;
mod pgoutput;
mod publication;
mod reconcile;
mod run;
mod selection;
mod session;
mod set_up;
mod shape;
mod slot;
mod state;
mod status;
mod stream;
mod table_changes;
mod tls;
mod values;

pub use options::{Event, Options};
pub use run::{drop_slot, replicate};
pub use status::{SlotStatus, slots};
