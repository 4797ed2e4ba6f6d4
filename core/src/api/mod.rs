//! The library's interface: a method of [`Lake`](crate::Lake) for each command, with its options
//! and its report. Every loop and decision of a command is here, so that a shell around the
//! library only parses, asks and prints.

mod alter;
mod apply;
mod catalog;
mod confirm;
mod copy;
mod delete;
mod doctor;
mod full_disk;
mod init;
mod inspect;
mod landing_check;
mod maintain;
mod page;
mod query;
pub mod replica;
mod restore;
mod rows;
mod settings;
mod status;
mod sync;
mod sync_tables;
mod table_command;
mod table_reports;
mod verify;
mod watch;

pub use apply::{ApplyOptions, Input};
pub use catalog::{ClientOptions, NewClient, Server, SetupOptions};
pub use confirm::{Confirm, Confirmation};
pub use delete::{DeleteOptions, Deleted, DropOptions, Purged};
pub use inspect::{ColumnInfo, Description, History, HistoryEntry, HistoryOptions, TableSummary};
pub use maintain::{CompactOptions, ExpireOptions, SweepOptions};
pub use query::{ChangesOptions, QueryOptions};
pub use restore::{RestoreOptions, Restored};
pub use rows::Rows;
pub use settings::SettingEdits;
pub use status::{LakeStatus, StatusEntry, TableState};
pub use sync::{SkipOptions, SyncEvent, Synced};
pub use table_reports::TableReports;
pub use verify::{Checked, RepairOptions, Verified, VerifyOptions};
pub use watch::WatchOptions;
