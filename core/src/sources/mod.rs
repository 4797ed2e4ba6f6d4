//! The producers' dialects. Each maps its files' names, columns and values onto the one change model.
//!
//! A producer is one [`Dialect`] in one module, and a line in [`registry`]. No other part names it.

mod change_file;
mod context;
mod debezium;
mod dialect;
mod dms;
mod fabric;
mod feed;
mod fivetran;
mod name_order;
mod native;
mod op;
mod registry;
pub(crate) mod replica;
mod settings;

pub(crate) use change_file::{ChangeFile, base_name};
pub(crate) use context::{Context, FindKey, Request};
pub(crate) use dialect::{Dialect, Holdup, Landing, Role, WaitingFile, old_key_of};
pub(crate) use feed::{Feed, POSITION_TYPE, Reach, Truncate};
pub(crate) use name_order::natural;
pub use op::Op;
pub(crate) use registry::{
    dialect_of, is_metadata_file, metadata_settings, schema_of_folder, sort_files,
};
