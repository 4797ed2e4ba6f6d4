//! The tasks for one large file: that which opens it, those which hash it, and those which read its
//! parts.

use std::collections::HashSet;
use std::io::Read;

use super::LoadFolder;
use super::parts::{OpenReport, PartReport, Parts, ReadPart, UnpackedText};
use super::pieces::MAX_PIECES;
use super::read::{can_join_load, write_runs};
use super::round::Round;
use crate::changes::{Batch, ChangeFile};
use crate::formats::{Extent, InputFile, Location, Part, Span, Stream, Unpacking, cuts};
use crate::jobs::Context;
use crate::jobs::cut::survey_extent;
use crate::jobs::fetch::FetchedFile;
use crate::landing::Zone;
use crate::landing::range_hashes::hash_range;
use crate::storage::PutMode;
use crate::table::{CommitId, Operation};
use crate::{Error, ErrorKind, Result};

/// Smaller parts would spend their time on the lessons.
const MIN_PART_BYTES: u64 = 64 << 10;
/// Enough to open a file, and too little to take time.
const OPENING: Span = Span { stop: 1, ..Span::WHOLE };

/// The load's one file, which is read where it lies.
fn landing_file(context: &Context, round: &Round) -> Result<FetchedFile> {
    let file = round.pieces.landing_files().next().ok_or_else(|| context.plan_id.gone())?;
    let (storage, object) = (Zone::open(context.lake)?.store, file.object.clone());
    let stream = Stream::of_object(&context.lake.host, storage.clone(), object.clone());
    let location = Location::Streamed(stream.into());
    let change = ChangeFile { name: file.name.clone(), location, op: None, skip_bad_rows: false };
    Ok(FetchedFile::new(change, object, String::new(), storage))
}

/// The same, or else the text that has been unpacked from it.
fn content(context: &Context, round: &Round, text: Option<&UnpackedText>) -> Result<FetchedFile> {
    let (mut file, lake) = (landing_file(context, round)?, context.lake);
    if let Some(UnpackedText { prefix, size_bytes, .. }) = text {
        let stream =
            Stream::of_chunks(&lake.host, lake.storage.clone(), prefix.clone(), *size_bytes);
        file.change.location = Location::Streamed(stream.into());
    }
    Ok(file)
}

fn survey(context: &Context, round: &Round, file: &FetchedFile, part: &Part) -> Result<Batch> {
    let how = (Operation::Sync, Extent::Part(part));
    survey_extent(context, how, std::slice::from_ref(file), &round.stored)
}

/// Only a failure that a retry may cure is the task's own.
fn or_declined<T>(outcome: Result<T>, declined: T) -> Result<T> {
    match outcome {
        Err(error) if error.kind() != ErrorKind::Transient => {
            tracing::debug!(error = %error.redacted(), "declined to read the file in parts");
            Ok(declined)
        }
        outcome => outcome,
    }
}

/// Task 0 of the round with this `id` opens the file, and each other hashes a range of it.
pub fn open_or_hash(
    context: &Context,
    (id, round): (CommitId, &Round),
    range_bytes: u64,
    task: usize,
) -> Result<OpenReport> {
    let _span = tracing::info_span!("open_file", task).entered();
    let report = match task.checked_sub(1) {
        None => open(context, id, round),
        Some(range) => landing_file(context, round).and_then(|file| {
            let (input, offset) = (file.change.input(), range as u64 * range_bytes);
            let hash = hash_range(offset, input.open()?.at(offset).take(range_bytes));
            hash.map(OpenReport::Hashed).map_err(|cause| input.unreadable(cause))
        }),
    };
    or_declined(report, OpenReport::Declined)
}

fn open(context: &Context, id: CommitId, round: &Round) -> Result<OpenReport> {
    let no_rows = || Error::refused("the file has no rows");
    let alone = |span, text: &Option<UnpackedText>| {
        let part =
            Part { span, lessons: Vec::new(), unpacked: text.as_ref().map(|it| it.unpacking) };
        survey(context, round, &content(context, round, text.as_ref())?, &part)
    };
    let opened = alone(OPENING, &None)?;
    let (format, ..) = opened.first_file().ok_or_else(no_rows)?;
    let (first, mut text) = (cuts::first_span(format), None);
    if format.file().location.stream().is_none_or(Stream::is_sequential) {
        if !format.is_divisible() {
            return Err(Error::refused("it is packed, and is no text"));
        }
        let prefix = LoadFolder::of(context.lake, &context.plan_id).text_prefix(id);
        let size_bytes = write_chunks(context, format.file(), &prefix)?;
        let unpacking = Unpacking { was_encrypted: opened.is_encrypted() };
        let unpacked = UnpackedText { prefix, size_bytes, unpacking, warnings: Vec::new() };
        // The parts will say all else again.
        let again = alone(OPENING, &Some(unpacked.clone()))?;
        let warnings = opened.warnings().iter().filter(|it| !again.warnings().contains(it));
        text = Some(UnpackedText { warnings: warnings.cloned().collect(), ..unpacked });
    }
    let sample = alone(first, &text)?;
    let (format, end, _) = sample.first_file().filter(|_| sample.rows() > 0).ok_or_else(no_rows)?;
    let size_bytes = text.as_ref().map_or(round.pieces.size_bytes, |text| text.size_bytes);
    let count = size_bytes.div_ceil(round.pieces.piece_bytes.max(MIN_PART_BYTES));
    Ok(OpenReport::Opened {
        text,
        first,
        spans: cuts::cut(format, end, count.min(MAX_PIECES as u64))?,
    })
}

/// Copies the text to the work folder, and gives its size. What an earlier try has stored stays.
fn write_chunks(context: &Context, text: &InputFile, prefix: &str) -> Result<u64> {
    let (storage, input) = (&context.lake.storage, text.open()?);
    let folder = prefix.rsplit_once('/').map_or("", |(folder, _)| folder);
    let stored =
        HashSet::<_>::from_iter(storage.list(folder)?.objects.into_iter().map(|it| it.path));
    let chunks = 0..input.size_bytes().div_ceil(Stream::CHUNK_BYTES);
    let missing = chunks.map(|number| (number, format!("{prefix}{number}")));
    let missing = Vec::from_iter(missing.filter(|(_, path)| !stored.contains(path)));
    let requests = context.requests().holding(Stream::CHUNK_BYTES);
    for missing in missing.chunks(requests.width()) {
        let mut chunks = Vec::new();
        for (number, path) in missing {
            let mut bytes = Vec::with_capacity(Stream::CHUNK_BYTES as usize);
            let mut chunk = input.at(number * Stream::CHUNK_BYTES).take(Stream::CHUNK_BYTES);
            chunk.read_to_end(&mut bytes).map_err(|cause| text.unreadable(cause))?;
            chunks.push((path, bytes));
        }
        requests.map(chunks, |(path, bytes)| {
            storage.put(path, bytes.into(), PutMode::Overwrite).map(drop)
        })?;
    }
    Ok(input.size_bytes())
}

pub fn read_part(
    context: &Context,
    round: &Round,
    parts: &Parts,
    number: usize,
) -> Result<PartReport> {
    let _span = tracing::info_span!("read_part", number).entered();
    let (file, span) = (content(context, round, parts.text.as_ref())?, parts.spans[number].0);
    let unpacked = parts.text.as_ref().map(|text| text.unpacking);
    let part = Part { span, lessons: parts.lessons.clone(), unpacked };
    let read = survey(context, round, &file, &part).and_then(|batch| {
        let joins = can_join_load(&batch, &round.stored);
        let Some((_, end, lessons)) = batch.first_file().filter(|_| joins) else {
            return Ok(PartReport::Declined);
        };
        let piece = write_runs(context, (&round.pieces, parts.spans.len()), &batch)?;
        let (definition, lessons) = (batch.definition().clone(), lessons.to_vec());
        Ok(PartReport::Read(Box::new(ReadPart { piece, definition, end, lessons })))
    });
    // The file was taken for UTF-8 by its start.
    let is_of_row = |error: &Error| -> Result<bool> {
        let (place, is_known) = (error.place(), error.place().counts_rows || unpacked.is_some());
        Ok(error.kind() == ErrorKind::Refused
            && place.line.is_some()
            && (is_known || cuts::seems_to_be_utf8(&file.change.input(), span)?))
    };
    match read {
        Err(error) if is_of_row(&error)? => Ok(PartReport::Refused(error)),
        read => or_declined(read, PartReport::Declined),
    }
}
