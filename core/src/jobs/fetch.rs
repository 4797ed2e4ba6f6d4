//! Copies a batch of landing files to scratch space.

use std::fs::File;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use crate::changes::ChangeFile;
use crate::config::Definition;
use crate::error::Doing;
use crate::formats::{Location, Stream};
use crate::host::Progress;
use crate::landing::{self, Hold, Waiting, Zone};
use crate::storage::{ObjectInfo, Storage};
use crate::table::Lake;
use crate::{Error, ErrorKind, Result};

const MAX_BATCH_FILES: usize = 1_000;
/// Files are decompressed, and their rows are spilled while they are sorted.
const DISK_BYTES_PER_FILE_BYTE: u64 = 16;
/// A file that would take more than this part of the disk is read from the store instead.
const MAX_COPIED_SHARE: u64 = 4;
/// What a small cloud function gets through, with room to spare.
const BYTES_PER_SECOND: u64 = 1 << 20;
const FILES_PER_SECOND: u64 = 4;
const MIN_TRIAL_FILES: usize = 8;
const MAX_TRIAL_BYTES: u64 = 8 << 20;

/// A landing file, and its copy in scratch space.
pub struct FetchedFile {
    pub change: ChangeFile,
    pub object: ObjectInfo,
    pub hash: String,
    /// The store that holds `object`.
    pub storage: Storage,
    /// A definition that a survey of this file alone has left as it was.
    pub fits: OnceLock<Arc<Definition>>,
}

impl FetchedFile {
    pub fn new(change: ChangeFile, object: ObjectInfo, hash: String, storage: Storage) -> Self {
        Self { change, object, hash, storage, fits: OnceLock::new() }
    }

    /// Makes a refusal name this file, if it names none.
    pub fn blame(&self, error: Error) -> Error {
        let name = &self.change.name;
        if error.file().is_some() { error } else { error.at(format!("{name:?}")).blaming(name) }
    }
}

/// What the copies take on the scratch disk.
pub fn size_on_disk(files: &[FetchedFile]) -> u64 {
    let copied = files.iter().filter(|file| file.change.location.stream().is_none());
    copied.map(|file| file.object.size_bytes).sum()
}

/// Why a backlog's first file cannot be applied.
pub enum Obstacle {
    /// The job ends normally, and reports the hold.
    Hold(Hold),
    Failure(Error),
}

impl From<Error> for Obstacle {
    fn from(error: Error) -> Self {
        Self::Failure(error)
    }
}

/// Copies `files` into `scratch`. The batch ends before one that cannot be read, and where `cut` says.
/// That is shown more and more of the first files, until it gives a length.
pub fn fetch_batch(
    lake: &Lake,
    zone: &Zone,
    files: &[Waiting],
    scratch: &Path,
    mut cut: impl FnMut(&[FetchedFile]) -> Option<usize>,
) -> Result<Vec<FetchedFile>, Obstacle> {
    let host = &lake.host;
    let _span = tracing::info_span!("fetch", files = files.len()).entered();
    host.report(Progress::Begin { phase: "Fetching", total: files.len() as u64 });
    let fetch = |number: usize| {
        let fetched = fetch_file(lake, zone, &files[number], &scratch.join(number.to_string()));
        host.report(Progress::Advance(1));
        match fetched {
            Err(Obstacle::Failure(error)) if error.kind() == ErrorKind::Transient => Err(error),
            fetched => Ok(fetched),
        }
    };
    let requests =
        zone.requests.holding(landing::largest_download(files.iter().map(|it| &it.object)));
    let mut batch = Vec::new();
    for end in trial_lengths(files).into_iter().chain([files.len()]) {
        for fetched in requests.map(batch.len()..end, fetch)? {
            match fetched {
                Ok(file) => batch.push(file),
                Err(obstacle) if batch.is_empty() => return Err(obstacle),
                Err(_) => return Ok(batch),
            }
        }
        if end < files.len()
            && let Some(length) = cut(&batch)
        {
            batch.truncate(length);
            break;
        }
    }
    Ok(batch)
}

/// After how many files to look for a cut. The lengths double, up to half the files.
fn trial_lengths(files: &[Waiting]) -> Vec<usize> {
    let is_small = |length: &usize| {
        *length <= files.len() / 2
            && files[..*length].iter().map(|it| it.object.size_bytes).sum::<u64>()
                <= MAX_TRIAL_BYTES
    };
    std::iter::successors(Some(MIN_TRIAL_FILES), |length| Some(length * 2))
        .take_while(is_small)
        .collect()
}

/// How much a step has disk and time to read.
#[derive(Clone, Copy)]
pub struct Room {
    pub bytes: u64,
    pub files: usize,
}

impl Room {
    pub fn of(Lake { host, options, .. }: &Lake) -> Self {
        let seconds = host.time_left(options).map_or(u64::MAX, |left| left.as_secs());
        Self {
            bytes: (host.disk_bytes / DISK_BYTES_PER_FILE_BYTE)
                .min(seconds.saturating_mul(BYTES_PER_SECOND)),
            files: seconds.saturating_mul(FILES_PER_SECOND).min(MAX_BATCH_FILES as u64) as usize,
        }
    }

    /// The first of `files`, and as many more as fit.
    pub fn fitting(mut self, files: &[Waiting]) -> &[Waiting] {
        let fitting = files.iter().take(self.files).take_while(|file| {
            self.bytes.checked_sub(file.object.size_bytes).map(|left| self.bytes = left).is_some()
        });
        &files[..fitting.count().max(1).min(files.len())]
    }
}

fn fetch_file(
    lake: &Lake,
    zone: &Zone,
    file: &Waiting,
    path: &Path,
) -> Result<FetchedFile, Obstacle> {
    let Waiting { name, object, hash_to_skip_bad_rows, .. } = file;
    let (hash, location) = if object.size_bytes > lake.host.disk_bytes / MAX_COPIED_SHARE {
        let stream = Stream::of_object(&lake.host, zone.store.clone(), object.clone());
        (landing::copy(zone, object, std::io::sink()), Location::Streamed(stream.into()))
    } else {
        let copy = File::create(path).doing("making a scratch file")?;
        (landing::copy(zone, object, copy), Location::Local(path.into()))
    };
    let hash = hash.map_err(|error| error.blaming(name))?;
    let hash = hash.ok_or_else(|| Obstacle::Hold(Hold::StillWritten(name.clone())))?;
    let skip_bad_rows = hash_to_skip_bad_rows.as_ref() == Some(&hash);
    let change = ChangeFile { name: name.clone(), location, op: None, skip_bad_rows };
    Ok(FetchedFile::new(change, object.clone(), hash, zone.store.clone()))
}
