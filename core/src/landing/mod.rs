//! The landing zone: what is waiting in it, in which order, and the lease on a table.
//!
//! Nothing here writes to the landing zone, but to delete files that are applied.
//! `docs/landing.md` has the rules as a user sees them.

mod alter_file;
mod backlog;
mod contents;
mod dialect;
mod hashes;
mod hold;
mod lease;
mod order;
mod overview;
pub(crate) mod range_hashes;
mod retention;
mod settings;
mod settings_file;
mod settled;
mod stored_lease;
mod upkeep;
mod waiting;
mod writers;
mod zone;

pub(crate) use alter_file::read_alter;
pub(crate) use backlog::{Backlog, waiting_names};
pub use contents::Stamp;
pub(crate) use contents::{
    Contents, Listed, SETTINGS_FILE, is_change_file, is_iceberg_metadata, table_folder,
};
pub(crate) use dialect::superseded;
pub(crate) use hashes::{copy, largest_download};
pub(crate) use hold::Hold;
pub use lease::Lease;
pub(crate) use overview::Overview;
pub(crate) use retention::{AppliedFile, applied_before};
pub(crate) use settings::{NO_KEY, configure, configure_from};
pub(crate) use settings_file::flatten;
pub(crate) use settled::Settled;
pub(crate) use stored_lease::StoredLease;
pub(crate) use upkeep::{ledger_upkeep, taken_back};
pub(crate) use waiting::Waiting;
pub use zone::{Tables, Zone};
