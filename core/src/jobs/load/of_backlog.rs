//! Decides whether a backlog is a load, and divides it into pieces.

use super::advance::{Advance, advance};
use super::pieces::{Input, MAX_PIECES, Pieces, room};
use super::round::{Round, Tasks};
use crate::Result;
use crate::config::Definition;
use crate::jobs::Context;
use crate::jobs::attempts::Allowance;
use crate::jobs::backlog::note_backlog;
use crate::jobs::fetch::Room;
use crate::landing::range_hashes::range_bytes;
use crate::landing::{Backlog, Hold, Waiting};
use crate::sources::dialect_of;
use crate::table::Operation;

/// A version lists its input files.
const MAX_FILES: usize = 10_000;
/// No smaller file is worth the rounds that cutting it takes.
const MIN_CUT_BYTES: u64 = 512 << 10;
/// A file of so many pieces' size is cut if it is most of the backlog, since all else would wait for it.
const DOMINANT_PIECES: u64 = 8;
/// One of so many is cut if steps have a deadline, which a single task might not meet.
const OVERLONG_PIECES: u64 = 32;
/// Hashing is so many times quicker than reading rows.
const HASHED_PIECES: u64 = 8;

/// If the load is refused, the backlog is left with no file that may be applied, and its hold says why.
pub fn load_backlog(context: &Context, backlog: &mut Backlog) -> Result<Advance> {
    let stored = backlog.definition.as_ref().filter(|_| backlog.next_alter().is_none());
    let Some(stored) = stored else { return Ok(Advance::NoLoad) };
    let Some((files, is_cut)) = loadable(context, stored, &backlog.files) else {
        return Ok(Advance::NoLoad);
    };
    let still_lead = |round: &Round| {
        let objects = Vec::from_iter(round.pieces.landing_files().map(|file| &file.object));
        !objects.is_empty() && files.iter().map(|file| &file.object).take(objects.len()).eq(objects)
    };
    let first_round = || {
        let Some(pieces) = divide(context, stored, files)? else { return Ok(None) };
        let hashed_bytes = pieces.piece_bytes.saturating_mul(HASHED_PIECES).max(MIN_CUT_BYTES);
        let tasks = if is_cut {
            let range_bytes = range_bytes(
                pieces.size_bytes,
                hashed_bytes.max(pieces.size_bytes / MAX_PIECES as u64),
            );
            Tasks::Open { range_bytes, ranges: pieces.size_bytes.div_ceil(range_bytes) as usize }
        } else {
            Tasks::first_piece()
        };
        Ok(Some((pieces, tasks)))
    };
    Ok(match advance(context, (Operation::Sync, stored), still_lead, first_round)? {
        Advance::Planned(mut plan) => {
            note_backlog(&mut plan, backlog);
            Advance::Planned(plan)
        }
        Advance::Refused(refusal) => {
            (backlog.files, backlog.hold) = (Vec::new(), Some(Hold::Block(refusal)));
            Advance::Declined
        }
        other => other,
    })
}

/// The first of `files`, as far as a load can take them, if they are more than one step should. A file
/// that is to be cut into parts is a load by itself, and the flag says so.
fn loadable<'f>(
    context: &Context,
    definition: &Definition,
    files: &'f [Waiting],
) -> Option<(&'f [Waiting], bool)> {
    // A list of bad rows is named for the plan that commits it.
    let plain = files.iter().take(MAX_FILES).take_while(|it| it.hash_to_skip_bad_rows.is_none());
    let (files, room) = (&files[..plain.count()], room(context, definition));
    let all_bytes: u64 = files.iter().map(|file| file.object.size_bytes).sum();
    let is_to_be_cut = |file: &Waiting| {
        let (size_bytes, has_deadline) =
            (file.object.size_bytes, context.lake.options.deadline.is_some());
        let pieces = size_bytes / room.bytes.max(1);
        size_bytes >= MIN_CUT_BYTES
            && definition.settings.flatten.is_none()
            && ((pieces >= DOMINANT_PIECES && size_bytes > all_bytes / 2)
                || (pieces >= OVERLONG_PIECES && has_deadline))
    };
    let cut = files.iter().position(is_to_be_cut);
    let files = &files[..cut.map_or(files.len(), |position| position.max(1))];
    let is_independent = dialect_of(definition.settings.source).has_independent_files();
    (is_independent && overflows(room, files)).then_some((files, cut == Some(0)))
}

/// Many small files are quick to apply one batch after another, so only their bytes count.
fn overflows(room: Room, files: &[Waiting]) -> bool {
    files.iter().take(room.files).map(|file| file.object.size_bytes).sum::<u64>() > room.bytes
}

/// `None` if earlier failures leave so few of the `files` that one step can take them.
fn divide(context: &Context, definition: &Definition, files: &[Waiting]) -> Result<Option<Pieces>> {
    let (allowance, room) = (Allowance::of(context)?, room(context, definition));
    let mut files = &files[..files.len().min(allowance.files)];
    if !overflows(room, files) {
        return Ok(None);
    }
    let (sized, mut pieces) = (Pieces::sized(context, definition, &allowance), Vec::new());
    while !files.is_empty() && pieces.len() < MAX_PIECES {
        let piece = Room { bytes: sized.piece_bytes, ..room }.fitting(files);
        files = &files[piece.len()..];
        pieces.push(piece.to_vec());
    }
    let size_bytes = pieces.iter().flatten().map(|file| file.object.size_bytes).sum();
    Ok(Some(Pieces { input: Input::Files(pieces), size_bytes, ..sized }))
}
