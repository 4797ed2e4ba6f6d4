//! The task that reads one piece of a load into sorted runs.

use std::ops::{ControlFlow, Range};

use super::LoadFolder;
use super::pieces::{Import, Input, Pieces};
use super::round::{ReadReport, Round};
use super::run::{ReadPiece, RunWriter};
use crate::changes::{Batch, MergeRules, Wanted};
use crate::config::Definition;
use crate::formats::Presumption;
use crate::jobs::Context;
use crate::jobs::batch::warnings_of;
use crate::jobs::cut::{arrange, fetch_until_cut, survey_prefix};
use crate::jobs::fetch::{FetchedFile, Obstacle, size_on_disk};
use crate::jobs::survey::survey_streams;
use crate::landing::{Waiting, Zone};
use crate::table::{LandingEntry, LandingState, Operation};
use crate::{ErrorKind, Result};

/// A piece of landing files is declined for whatever would end a small batch before it. The batch that
/// then starts with that piece reports the cause.
pub fn read_piece(context: &Context, round: &Round, number: usize) -> Result<ReadReport> {
    let _span = tracing::info_span!("read_piece", number).entered();
    let report = match &round.pieces.input {
        Input::Files(pieces) => read_files(context, round, &pieces[number]),
        Input::Table(import, pieces) => match read_table(context, round, import, &pieces[number]) {
            Err(error) if error.place().line.is_some() => Ok(ReadReport::Refused(error)),
            report => report.map_err(Obstacle::from),
        },
    };
    match report {
        Ok(report) => Ok(report),
        Err(Obstacle::Failure(error)) if error.kind() == ErrorKind::Transient => Err(error),
        Err(Obstacle::Failure(error)) => {
            tracing::debug!(error = %error.redacted(), "declined the piece");
            Ok(ReadReport::Declined)
        }
        Err(Obstacle::Hold(_)) => Ok(ReadReport::Declined),
    }
}

fn read_files(context: &Context, round: &Round, piece: &[Waiting]) -> Result<ReadReport, Obstacle> {
    let before = &round.reading.definition;
    let (zone, scratch) = (Zone::open(context.lake)?, context.lake.host.scratch_folder()?);
    let files = fetch_until_cut(context, Operation::Sync, before, (&zone, piece), scratch.path())?;
    let entry = |FetchedFile { change, object, hash, .. }: &FetchedFile| {
        let (state, version) = (LandingState::Applied, context.plan_id.version);
        (change.name.clone(), LandingEntry::new(object, hash.clone(), state, version))
    };
    Ok(context.with_disk_taken(size_on_disk(&files), |context| {
        let files = arrange(context, before, files)?;
        Presumption::default().try_first(|extent| {
            let mut files = &files[..];
            let batch = survey_prefix(context, (Operation::Sync, extent), before, &mut files)?;
            match files.len() < piece.len() {
                true => Ok(ReadReport::Declined),
                false => report(context, round, &batch, files.iter().map(entry).collect()),
            }
        })
    })?)
}

fn read_table(
    context: &Context,
    round: &Round,
    import: &Import,
    files: &Range<usize>,
) -> Result<ReadReport> {
    let (mut streams, table) = (Vec::new(), import.table.open(context.lake, &import.name)?);
    let mut host = context.lake.host.clone();
    for position in files.clone() {
        let stream = table.spool_file(&host, position)?;
        host.disk_bytes = host.disk_bytes.saturating_sub(stream.size_bytes());
        streams.push(stream);
    }
    context.with_disk_taken(context.lake.host.disk_bytes - host.disk_bytes, |context| {
        let how = (round.reading.operation, import.op);
        report(
            context,
            round,
            &survey_streams(context, how, &streams, &round.reading.definition)?,
            Vec::new(),
        )
    })
}

fn report(
    context: &Context,
    Round { pieces, reading, .. }: &Round,
    batch: &Batch,
    files: Vec<(String, LandingEntry)>,
) -> Result<ReadReport> {
    if !can_join_load(batch, &reading.definition) {
        return Ok(ReadReport::Declined);
    }
    let piece = ReadPiece { files, ..write_runs(context, (pieces, pieces.len()), batch)? };
    Ok(match *batch.definition() == reading.definition {
        true => ReadReport::Read(piece),
        false => ReadReport::Changed(piece, Box::new(batch.definition().clone())),
    })
}

/// Whether the batch, which was surveyed against `before`, means the same beside any other.
pub fn can_join_load(batch: &Batch, before: &Definition) -> bool {
    let after = batch.definition();
    batch.stands_alone()
        && !after.schema.columns.is_empty()
        && after.settings.source_state == before.settings.source_state
}

/// So many `tasks` write runs. The result names no file.
pub fn write_runs(
    context: &Context,
    (pieces, tasks): (&Pieces, usize),
    batch: &Batch,
) -> Result<ReadPiece> {
    context.with_disk_taken(batch.scratch_bytes(), |context| {
        let (host, definition) = (&context.lake.host, batch.definition());
        let writer = RunWriter {
            folder: &LoadFolder::of(context.lake, &context.plan_id),
            host,
            rules: &MergeRules::of_changes(definition)?,
            run_bytes: pieces.max_sorted_bytes().min(host.disk_bytes / 2),
            block_bytes: pieces.block_bytes(definition, tasks),
        };
        let runs = writer.write(|sink| {
            batch.read(host, Wanted::All, &mut |changes| sink(changes).map(ControlFlow::Continue))
        })?;
        Ok(ReadPiece {
            files: Vec::new(),
            runs,
            full_load_keys: writer.write(|sink| batch.read_full_load_keys(host, sink))?,
            is_encrypted: batch.is_encrypted(),
            warnings: warnings_of(context, batch),
        })
    })
}
