//! Finds what the paths that are given to `apply` stand for: files, folders, globs or a table.

use std::collections::BTreeSet;

use glob::{MatchOptions, Pattern};

use super::{Apply, Context};
use crate::import::{SourceTable, newest_metadata};
use crate::landing::{is_change_file, is_iceberg_metadata, table_folder};
use crate::sources::natural;
use crate::storage::{self, Storage};
use crate::{Error, Result};

/// Stands for standard input.
pub const STANDARD_INPUT: &str = "-";
const GLOB_MARKS: [char; 3] = ['*', '?', '['];

enum Found {
    /// Or nothing, which the attempt to read it will say.
    File,
    /// The URL of a folder, and the paths in it, in the order in which they apply.
    Files(String, Vec<String>),
    Table(SourceTable),
}

/// What a request's paths stand for.
pub struct Expanded {
    /// The request, with only files among its paths.
    pub apply: Apply,
    /// With its name.
    pub table: Option<(String, SourceTable)>,
    pub warnings: Vec<String>,
}

pub fn expand(context: &Context, given: &Apply) -> Result<Expanded> {
    let (mut apply, mut warnings) = (Apply { files: Vec::new(), ..given.clone() }, Vec::new());
    let (mut has_named_folders, mut table) = (false, None);
    for url in &given.files {
        match find(context, url, &mut warnings)? {
            Found::File => apply.files.push(url.clone()),
            Found::Files(folder, paths) => {
                let is_named = |path: &String| path.rsplit('/').skip(1).any(|it| it.contains('='));
                has_named_folders |= paths.iter().any(is_named);
                apply.files.extend(paths.iter().map(|path| format!("{folder}{path}")));
            }
            Found::Table(_) if given.files.len() > 1 => {
                return Err(Error::usage(format!("{url:?} is a table, and must be the only path")));
            }
            Found::Table(source) => table = Some((url.clone(), source)),
        }
    }
    let is_unset = context.live().is_none_or(|it| it.definition().settings.path_columns.is_none());
    if has_named_folders && is_unset {
        apply.settings.insert(0, ("path_columns".to_owned(), "true".to_owned()));
    }
    Ok(Expanded { apply, table, warnings })
}

/// A file or folder that exists is that, whatever marks its name has.
fn find(context: &Context, url: &str, warnings: &mut Vec<String>) -> Result<Found> {
    let options = &context.lake.options;
    let is_file = match url.contains("://") && !url.starts_with("file://") {
        _ if url == STANDARD_INPUT => true,
        true => match storage::open_object(url, options) {
            Ok((store, path)) => store.head(&path)?.is_some(),
            Err(_) => false,
        },
        false => std::fs::metadata(url.trim_start_matches("file://")).is_ok_and(|it| !it.is_dir()),
    };
    if is_file {
        let is_table = is_iceberg_metadata(url);
        return Ok(if is_table {
            Found::Table(SourceTable::Iceberg(url.to_owned()))
        } else {
            Found::File
        });
    }
    let folder = format!("{}/", url.trim_end_matches('/'));
    let store = storage::open(&folder, options)?;
    let listing = store.list("")?;
    if listing.folders.iter().any(|name| name == "_delta_log") {
        return Ok(Found::Table(SourceTable::Delta(folder, None)));
    } else if listing.folders.iter().any(|name| name == "metadata")
        && let Some(table) = iceberg_table(&store, &folder, warnings)?
    {
        return Ok(Found::Table(table));
    } else if !listing.objects.is_empty() || !listing.folders.is_empty() || url.ends_with('/') {
        return files_of(&store, url, folder, |_| true);
    }
    let Some(mark) = url.find(GLOB_MARKS) else { return Ok(Found::File) };
    let (folder, pattern) = url.split_at(url[..mark].rfind('/').map_or(0, |slash| slash + 1));
    let pattern = Pattern::new(pattern).map_err(|cause| {
        Error::usage(format!("{url:?} does not exist, and is no glob: {}", cause.msg))
    })?;
    let how = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
    // A glob that matches a folder stands for all that is in it.
    let matches = |path: &str| {
        let ends = path.match_indices('/').map(|(at, _)| at).chain([path.len()]);
        ends.into_iter().any(|end| pattern.matches_with(&path[..end], how))
    };
    let store = storage::open(if folder.is_empty() { "." } else { folder }, options)?;
    files_of(&store, url, folder.to_owned(), matches)
}

fn iceberg_table(
    store: &Storage,
    folder: &str,
    warnings: &mut Vec<String>,
) -> Result<Option<SourceTable>> {
    let objects = store.list("metadata")?.objects;
    let names = objects.iter().filter_map(|object| object.path.strip_prefix("metadata/"));
    let names: Vec<_> = names.filter(|name| is_iceberg_metadata(name)).collect();
    let Some(name) = newest_metadata(&names)? else { return Ok(None) };
    // Where a catalog commits, a writer that lost leaves a file that looks as new as the winner's.
    if !name.starts_with('v') {
        warnings.push(format!(
            "the Iceberg table was read at {name:?}, its newest metadata; to be sure that this was committed, name the file that its catalog has"
        ));
    }
    Ok(Some(SourceTable::Iceberg(format!("{folder}metadata/{name}"))))
}

/// The change files in `store` that are `wanted`. `url` is how the user has asked for them.
fn files_of(
    store: &Storage,
    url: &str,
    folder: String,
    wanted: impl Fn(&str) -> bool,
) -> Result<Found> {
    let (mut paths, mut tables) = (Vec::new(), BTreeSet::new());
    store.walk("", &mut |object| {
        tables.extend(table_folder(&object.path).map(str::to_owned));
        paths.extend(Some(object.path).filter(|path| is_change_file(path) && wanted(path)));
        Ok(())
    })?;
    if let Some(table) = tables.iter().find(|table| paths.iter().any(|it| it.starts_with(*table))) {
        let table = format!("{folder}{table}");
        let cause = format!(
            "{url:?} takes in the table {table:?}, whose files also have its old and deleted rows"
        );
        return Err(Error::refused(cause).with_remedy("name that table's folder alone"));
    } else if paths.is_empty() {
        return Err(Error::failed(format!("{url:?} stands for no change file")));
    }
    paths.sort_by_cached_key(|path| (natural(path), path.clone()));
    Ok(Found::Files(folder, paths))
}
