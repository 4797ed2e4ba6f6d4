//! The commands that work on a lake. Each has its flags and its output in a module of its own.

mod alter;
mod apply;
mod catalog;
mod catalog_flags;
mod copy;
mod delete;
mod doctor;
mod init;
mod inspect;
mod maintain;
mod query;
mod replicate;
mod report;
mod restore;
mod serve;
mod status;
mod sync;
mod verify;

use clap::Subcommand;
use lakewright_core::{Lake, Result};

use crate::terminal::Terminal;

#[derive(Subcommand)]
pub enum Command {
    Init(init::Init),
    Apply(apply::Apply),
    Sync(sync::Sync),
    Replicate(replicate::Replicate),
    Status(status::Status),
    Skip(sync::Skip),
    Reload(sync::Reload),
    Create(apply::Create),
    Alter(alter::Alter),
    Copy(copy::Copy),
    Rename(copy::Rename),
    Delete(delete::Delete),
    Truncate(delete::Truncate),
    Drop(delete::Drop),
    Restore(restore::Restore),
    Query(query::Query),
    Changes(query::Changes),
    Hash(alter::Hash),
    Tables(inspect::Tables),
    Describe(inspect::Describe),
    History(inspect::History),
    Expire(maintain::Expire),
    OrphanSweep(maintain::OrphanSweep),
    Compact(maintain::Compact),
    Verify(verify::Verify),
    Repair(verify::Repair),
    Doctor(doctor::Doctor),
    Serve(serve::Serve),
    Catalog(catalog::Catalog),
}

impl Command {
    pub fn run(self, lake: &Lake, terminal: &Terminal) -> Result<()> {
        match self {
            Self::Init(command) => command.run(lake, terminal),
            Self::Apply(command) => command.run(lake, terminal),
            Self::Sync(command) => command.run(lake, terminal),
            Self::Replicate(command) => command.run(lake, terminal),
            Self::Status(command) => command.run(lake, terminal),
            Self::Skip(command) => command.run(lake, terminal),
            Self::Reload(command) => command.run(lake, terminal),
            Self::Create(command) => command.run(lake, terminal),
            Self::Alter(command) => command.run(lake, terminal),
            Self::Copy(command) => command.run(lake, terminal),
            Self::Rename(command) => command.run(lake, terminal),
            Self::Delete(command) => command.run(lake, terminal),
            Self::Truncate(command) => command.run(lake, terminal),
            Self::Drop(command) => command.run(lake, terminal),
            Self::Restore(command) => command.run(lake, terminal),
            Self::Query(command) => command.run(lake, terminal),
            Self::Changes(command) => command.run(lake, terminal),
            Self::Hash(command) => command.run(lake, terminal),
            Self::Tables(command) => command.run(lake, terminal),
            Self::Describe(command) => command.run(lake, terminal),
            Self::History(command) => command.run(lake, terminal),
            Self::Expire(command) => command.run(lake, terminal),
            Self::OrphanSweep(command) => command.run(lake, terminal),
            Self::Compact(command) => command.run(lake, terminal),
            Self::Verify(command) => command.run(lake, terminal),
            Self::Repair(command) => command.run(lake, terminal),
            Self::Doctor(command) => command.run(lake, terminal),
            Self::Serve(command) => command.run(lake, terminal),
            Self::Catalog(command) => command.run(lake, terminal),
        }
    }
}
