//! Decides whether a Delta or Iceberg table is a load, and divides its data files into pieces.

use super::advance::{Advance, advance};
use super::pieces::{Import, Input, Pieces, room};
use super::round::{Round, Tasks};
use crate::Result;
use crate::config::Definition;
use crate::import::SourceFile;
use crate::jobs::Context;
use crate::jobs::attempts::Allowance;
use crate::sources::dialect_of;
use crate::table::Operation;

/// `files` are those of the table that is to be imported.
pub fn load_table(
    context: &Context,
    (operation, stored): (Operation, &Definition),
    import: &Import,
    files: &[SourceFile],
) -> Result<Advance> {
    let (room, size_bytes) = (room(context, stored), files.iter().map(|it| it.size_bytes).sum());
    if size_bytes <= room.bytes || !dialect_of(stored.settings.source).has_independent_files() {
        return Ok(Advance::NoLoad);
    }
    // A command keeps to the version that it began with, however busy the source is.
    let is_of_this = |round: &Round| match &round.pieces.input {
        Input::Table(begun, _) if import.command.is_some() && begun.command == import.command => {
            true
        }
        Input::Table(begun, _) => *begun == Import { command: begun.command, ..import.clone() },
        Input::Files(_) => false,
    };
    let first_round = || {
        let sized = Pieces::sized(context, stored, &Allowance::of(context)?);
        let (mut pieces, mut start, mut held_bytes) = (Vec::new(), 0, 0);
        for (position, file) in files.iter().enumerate() {
            let is_full =
                held_bytes + file.size_bytes > sized.piece_bytes || position - start >= room.files;
            if is_full && position > start {
                pieces.push(start..position);
                (start, held_bytes) = (position, 0);
            }
            held_bytes += file.size_bytes;
        }
        pieces.push(start..files.len());
        let input = Input::Table(import.clone(), pieces);
        Ok(Some((Pieces { input, size_bytes, ..sized }, Tasks::first_piece())))
    };
    advance(context, (operation, stored), is_of_this, first_round)
}
