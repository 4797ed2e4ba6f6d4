//! Cuts a batch of landing files short, so that a column's type does not depend on when `sync`
//! happened to run.

use std::path::Path;
use std::sync::Arc;

use super::Context;
use super::fetch::{FetchedFile, Obstacle, fetch_batch};
use super::survey::{Origin, find_leading, small_object, survey};
use crate::Result;
use crate::changes::{Batch, ChangeFile};
use crate::config::Definition;
use crate::formats::Extent;
use crate::landing::{Waiting, Zone};
use crate::schema::{self, Column, Type};
use crate::table::Operation;

/// Surveys `files`, first shortening them until they give as one batch what they would give one at
/// a time.
pub fn survey_prefix(
    context: &Context,
    (operation, extent): (Operation, Extent),
    stored: &Definition,
    files: &mut &[FetchedFile],
) -> Result<Batch> {
    loop {
        let batch = survey_extent(context, (operation, extent), files, stored)?;
        let Some(length) = find_cut(context, operation, stored, files, batch.definition())? else {
            return Ok(batch);
        };
        tracing::debug!(files = length, "cut the batch where a column's type changes");
        *files = &files[..length];
    }
}

/// Fetches `files` into `scratch`, but not far beyond one before which the batch must be cut.
pub fn fetch_until_cut(
    context: &Context,
    operation: Operation,
    stored: &Definition,
    (zone, files): (&Zone, &[Waiting]),
    scratch: &Path,
) -> Result<Vec<FetchedFile>, Obstacle> {
    // Where types drift, every batch ends early, and must not read all the files that wait. A first
    // load does, since a dialect may want any of them to go first.
    let has_rows = operation != Operation::Replace
        && context.live().is_some_and(|head| head.totals().rows() > 0);
    let (mut before, mut surveyed) = (has_rows.then(|| Arc::new(stored.clone())), 0);
    fetch_batch(context.lake, zone, files, scratch, |files| {
        for (index, file) in files.iter().enumerate().skip(surveyed) {
            // If a file cannot be surveyed, the trials end, and the whole batch will show why.
            let earlier = before.take()?;
            let after = definition_after(context, operation, file, &earlier).ok()?;
            if index > 0 && becomes_text(&earlier, &after) {
                return Some(index);
            }
            before = Some(after);
        }
        surveyed = files.len();
        None
    })
}

pub fn survey_fetched(
    context: &Context,
    operation: Operation,
    files: &[FetchedFile],
    stored: &Definition,
) -> Result<Batch> {
    survey_extent(context, (operation, Extent::Whole), files, stored)
}

pub fn survey_extent(
    context: &Context,
    (operation, extent): (Operation, Extent),
    files: &[FetchedFile],
    stored: &Definition,
) -> Result<Batch> {
    survey(context, operation, (Origin::Landing, extent), &change_files(files), stored, &|change| {
        key_beside(files, change)
    })
}

/// Moves the files to the front that the dialect wants there for what they hold.
pub fn arrange(
    context: &Context,
    stored: &Definition,
    files: Vec<FetchedFile>,
) -> Result<Vec<FetchedFile>> {
    let leads =
        find_leading(context, &change_files(&files), stored, &|change| key_beside(&files, change))?;
    let mut files: Vec<_> = files.into_iter().zip(leads).collect();
    files.sort_by_key(|(_, leads)| !leads);
    Ok(files.into_iter().map(|(file, _)| file).collect())
}

fn change_files(files: &[FetchedFile]) -> Vec<ChangeFile> {
    files.iter().map(|file| file.change.clone()).collect()
}

fn key_beside(files: &[FetchedFile], change: &ChangeFile) -> Result<Option<Vec<u8>>> {
    let file = files.iter().find(|file| file.change.name == change.name);
    file.map_or(Ok(None), |it| small_object(&*it.storage, &format!("{}.key", it.object.path)))
}

/// Where to cut `files`, which together give the definition `joint`, if they must be cut.
fn find_cut(
    context: &Context,
    operation: Operation,
    stored: &Definition,
    files: &[FetchedFile],
    joint: &Definition,
) -> Result<Option<usize>> {
    if files.len() < 2 || have_same_columns(stored, joint) {
        return Ok(None);
    }
    let mut before = Arc::new(stored.clone());
    for (index, file) in files.iter().enumerate() {
        let after = definition_after(context, operation, file, &before)?;
        if index > 0 && becomes_text(&before, &after) {
            return Ok(Some(index));
        } else if have_same_columns(&after, joint) {
            return Ok(None);
        }
        before = after;
    }
    Ok(Some(files.len() / 2))
}

/// What `file` alone makes of a definition. One that it is known to fit is not surveyed again.
fn definition_after(
    context: &Context,
    operation: Operation,
    file: &FetchedFile,
    before: &Arc<Definition>,
) -> Result<Arc<Definition>> {
    if file.fits.get() != Some(before) {
        let alone = survey_fetched(context, operation, std::slice::from_ref(file), before)?;
        if *alone.definition() != **before {
            return Ok(Arc::new(alone.definition().clone()));
        }
        file.fits.get_or_init(|| before.clone());
    }
    Ok(before.clone())
}

/// Whether a typed column becomes a string. Earlier files must then be stored first, since their
/// values become text as they are stored, not as they were written.
pub fn becomes_text(before: &Definition, after: &Definition) -> bool {
    before.schema.columns.iter().zip(&after.schema.columns).any(|(was, now)| {
        was.origin != schema::Origin::Pending && was.ty != now.ty && now.ty == Type::String
    })
}

fn have_same_columns(one: &Definition, other: &Definition) -> bool {
    fn shape(column: &Column) -> (&str, Type, schema::Origin) {
        (&column.name, column.ty, column.origin)
    }
    one.schema.columns.iter().map(shape).eq(other.schema.columns.iter().map(shape))
}
