//! The job of `apply`.

use std::collections::HashSet;
use std::fs::File;
use std::path::Path;

use super::apply_files::{configured_for, key_beside, split_query};
use super::apply_paths::{Expanded, STANDARD_INPUT, expand};
use super::batch::{plan_batch, presuming};
use super::load::{Advance, Import, LoadFolder, load_table};
use super::survey::{Origin, survey, survey_streams};
use super::{Apply, Context, Decision, Plan, Status};
use crate::changes::{ArrowInput, ChangeFile, Op};
use crate::config::Definition;
use crate::error::Doing;
use crate::formats::Location;
use crate::import::OpenTable;
use crate::schema::{self, column_key};
use crate::table::Operation;
use crate::{Error, Result, storage};

pub fn apply(context: &Context, apply: &Apply) -> Result<Decision> {
    let host = &context.lake.host;
    if let (Some(head), Some(batch_id)) = (&context.head, &apply.batch_id)
        && let Some(version) = context.table.find_batch(host, head, batch_id)?
    {
        let mut report = context.report(Status::AlreadyApplied);
        report.version = Some(version);
        return Ok(report.into());
    }
    let Expanded { apply, table, mut warnings } = expand(context, apply)?;
    let (mut definition, urls) = configured_for(context, &apply)?;
    let mut streams = apply.streams.clone();
    let operation = if apply.replace { Operation::Replace } else { Operation::Apply };
    let (mut loaded, mut follows_load) = (None, false);
    if let Some((name, table)) = table {
        let opened = table.open(context.lake, &name)?;
        take_columns(context, (operation, apply.op), &opened, &mut definition, &mut warnings)?;
        let import =
            Import { name, table: table.pinned(&opened), op: apply.op, command: apply.command };
        let advance = match streams[..] {
            [] => load_table(context, (operation, &definition), &import, &opened.files)?,
            _ => Advance::NoLoad,
        };
        follows_load = !matches!(advance, Advance::NoLoad);
        match advance {
            Advance::Round { id, tasks } => return Ok(Decision::Round { id, tasks }),
            Advance::Planned(plan) => loaded = Some(Plan { inputs: vec![import.name], ..*plan }),
            Advance::Refused(refusal) => {
                LoadFolder::of(context.lake, &context.plan_id).discard();
                return Err(refusal);
            }
            Advance::NoLoad | Advance::Declined => {
                streams.insert(0, opened.spool(host, 0..opened.files.len())?);
            }
        }
    }
    let mut plan = loaded.map_or_else(
        || plan_files(context, (operation, apply.op), (&urls, &streams), &definition),
        Ok,
    )?;
    warnings.retain(|warning| !plan.warnings.contains(warning));
    plan.warnings.extend(warnings);
    Ok(Plan { batch_id: apply.batch_id, follows_load, ..plan }.into())
}

/// Gives the definition a source table's columns. They have their types even where some files, or all,
/// have only NULLs.
fn take_columns(
    context: &Context,
    how: (Operation, Option<Op>),
    source: &OpenTable,
    definition: &mut Definition,
    warnings: &mut Vec<String>,
) -> Result<()> {
    let no_rows = [source.spool(&context.lake.host, 0..0)?];
    let batch = survey_streams(context, how, &no_rows, definition)?;
    let stored = std::mem::replace(definition, batch.definition().clone()).schema.columns.len();
    let names = HashSet::<_>::from_iter(source.column_names().map(|name| column_key(name)));
    for column in &mut definition.schema.columns[stored..] {
        if column.origin == schema::Origin::Pending && names.contains(&column_key(&column.name)) {
            column.origin = schema::Origin::Inferred;
        }
    }
    warnings.extend_from_slice(batch.warnings());
    Ok(())
}

fn plan_files(
    context: &Context,
    (operation, op): (Operation, Option<Op>),
    (urls, streams): (&[&str], &[ArrowInput]),
    definition: &Definition,
) -> Result<Plan> {
    let host = &context.lake.host;
    let scratch = host.scratch_folder()?;
    let mut room_bytes = host.disk_bytes;
    let mut files = Vec::new();
    for (number, url) in urls.iter().enumerate() {
        let path = fetch(context, url, &scratch.path().join(number.to_string()), &mut room_bytes)?;
        files.push(ChangeFile {
            name: split_query(url).0.to_owned(),
            location: Location::Local(path),
            op,
            skip_bad_rows: false,
        });
    }
    files.extend(streams.iter().map(|stream| ChangeFile::of_stream(stream, op)));
    let plan = context.with_disk_taken(host.disk_bytes - room_bytes, |context| {
        presuming(context, |extent| {
            let (how, beside) =
                ((Origin::Command, extent), |file: &_| key_beside(context, urls, file));
            plan_batch(
                context,
                operation,
                &survey(context, operation, how, &files, definition, &beside)?,
            )
        })
    })?;
    Ok(Plan { inputs: files.into_iter().map(|file| file.name).collect(), ..plan })
}

/// Where an input can be read on this machine, more than once: in place, or else in `copy`.
fn fetch(
    context: &Context,
    url: &str,
    copy: &Path,
    room_bytes: &mut u64,
) -> Result<std::path::PathBuf> {
    let create = || File::create(copy).doing("making a scratch file");
    if url == STANDARD_INPUT {
        let copied = std::io::copy(&mut std::io::stdin().lock(), &mut create()?);
        return copied.doing("reading standard input").map(|_| copy.into());
    } else if !url.contains("://") {
        let kind = std::fs::metadata(url).doing(format_args!("{url:?}"))?.file_type();
        if kind.is_file() {
            return Ok(url.into());
        } else if kind.is_dir() {
            return Err(Error::failed(format!("{url:?} is an empty folder")));
        }
        let mut pipe = File::open(url).doing(url)?;
        return std::io::copy(&mut pipe, &mut create()?).doing(url).map(|_| copy.into());
    }
    let (store, path) = storage::open_object(url, &context.lake.options)?;
    let url = store.url(&path);
    let object =
        store.head(&path)?.ok_or_else(|| Error::failed(format!("{url} does not exist")))?;
    if let Some(local) = store.local_path(&path) {
        return Ok(local);
    }
    *room_bytes = room_bytes.checked_sub(object.size_bytes).ok_or_else(|| {
        let limit = bytesize::ByteSize(context.lake.host.disk_bytes).display().si();
        Error::refused(format!("{url}: the files are over the limit of {limit} of scratch disk"))
    })?;
    if store.download(&object, &mut create()?)? {
        Ok(copy.into())
    } else {
        Err(Error::transient(format!("{url} changed while it was being read")))
    }
}
