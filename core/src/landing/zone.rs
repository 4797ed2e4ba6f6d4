//! Finds tables and their files in the landing zone.

use std::collections::{BTreeMap, BTreeSet};

use super::contents::{is_change_file, is_ignored};
use super::{Contents, Listed, SETTINGS_FILE, Stamp};
use crate::host::Requests;
use crate::schema::TableName;
use crate::sources::{is_metadata_file, schema_of_folder};
use crate::storage::{self, Listing, ObjectInfo, Storage};
use crate::table::Lake;
use crate::{Error, Result};

/// Where producers drop change files, in a folder `<schema>/<table>/` for each table.
#[derive(Clone)]
pub struct Zone {
    pub(crate) store: Storage,
    pub(crate) requests: Requests,
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Tables {
    pub names: BTreeSet<TableName>,
    /// About the files and folders that belong to no table.
    pub warnings: Vec<String>,
    /// The paths in the zone of each table's folders. It should have only one.
    pub(crate) folders: BTreeMap<TableName, Vec<String>>,
}

impl Tables {
    /// Takes in a folder of the zone, and gives its table.
    pub(super) fn add_folder(
        &mut self,
        zone: &Zone,
        schema: &str,
        table: &str,
    ) -> Option<TableName> {
        if is_ignored(schema) || is_ignored(table) {
            return None;
        }
        let name = TableName::new(schema_of_folder(schema), table);
        let name = name.map_err(|it| self.warnings.push(it.at(zone.url()).to_string())).ok()?;
        self.folders.entry(name.clone()).or_default().push(format!("{schema}/{table}"));
        self.names.insert(name.clone());
        Some(name)
    }

    /// Warns of the files among these `objects`, which lie outside every table's folder.
    pub(super) fn add_strays(&mut self, zone: &Zone, mut objects: Vec<ObjectInfo>) {
        objects.retain(|object| object.size_bytes > 0 && !is_ignored(&object.path));
        if let Some(stray) = objects.first() {
            self.warnings.push(format!(
                "{:?} is passed over, like every file outside a folder <schema>/<table>/ ({} in all)",
                zone.store.url(&stray.path),
                objects.len()
            ));
        }
    }
}

impl Zone {
    /// `None` if the lake has no landing zone.
    pub fn find(lake: &Lake) -> Result<Option<Self>> {
        let store = match (&lake.landing, lake.config()?.landing) {
            (Some(store), _) => store.clone(),
            (None, Some(url)) => storage::open(&url, &lake.options)?,
            (None, None) => return Ok(None),
        };
        Ok(Some(Self { requests: lake.host.requests(&*store), store }))
    }

    pub fn open(lake: &Lake) -> Result<Self> {
        Self::find(lake)?.ok_or_else(|| {
            Error::usage(format!("{} has no landing zone", lake.storage.url("")))
                .with_remedy("name one with `lakewright init --landing URL`")
        })
    }

    /// The same lake, whose steps use this store rather than each open its own.
    pub fn attached_to(&self, lake: &Lake) -> Lake {
        let mut lake = lake.clone();
        lake.landing = Some(self.store.clone());
        lake
    }

    pub fn url(&self) -> String {
        self.store.url("")
    }

    /// Whether the zone is a folder of this machine. A bucket has no folders, only prefixes.
    pub(crate) fn is_local(&self) -> bool {
        self.store.local_path("").is_some()
    }

    /// In a bucket, an empty zone cannot be told from a missing one, and counts as missing.
    pub(crate) fn is_missing(&self) -> Result<bool> {
        if let Some(root) = self.store.local_path("") {
            return Ok(!root.is_dir());
        }
        let root = self.store.list("")?;
        Ok(root.folders.is_empty() && root.objects.is_empty())
    }

    /// The tables that have a folder here.
    pub fn tables(&self) -> Result<Tables> {
        let Listing { objects: mut strays, folders: mut schemas } = self.store.list("")?;
        schemas.retain(|name| !is_ignored(name));
        let mut tables = Tables::default();
        for (schema, listing) in
            schemas.iter().zip(self.requests.map(&schemas, |it| self.store.list(it))?)
        {
            strays.extend(listing.objects);
            listing.folders.iter().for_each(|table| drop(tables.add_folder(self, schema, table)));
        }
        tables.add_strays(self, strays);
        Ok(tables)
    }

    /// The table that a change to the object at `path` should wake.
    pub(crate) fn table_of(path: &str) -> Option<TableName> {
        let (schema, rest) = path.split_once('/')?;
        let (table, name) = rest.split_once('/')?;
        let is_settings = name == SETTINGS_FILE || is_metadata_file(name);
        let counts =
            (is_change_file(name) || is_settings) && !is_ignored(schema) && !is_ignored(table);
        TableName::new(schema_of_folder(schema), table).ok().filter(|_| counts)
    }

    pub fn stamp(&self, table: &TableName) -> Result<Stamp> {
        Ok(self.list(table)?.listed.stamp)
    }

    /// Whether anything that would wake the table has changed since it was `listed`.
    pub(crate) fn has_changed(&self, table: &TableName, listed: &Listed) -> Result<bool> {
        Ok(match &listed.folder {
            Some((folder, stamp)) => self.walk(folder)?.listed.stamp != *stamp,
            None => self.stamp(table)? != listed.stamp,
        })
    }

    pub(crate) fn list(&self, table: &TableName) -> Result<Contents> {
        self.list_expecting(table, &table.folder())
    }

    /// As [`Self::list`], with the settings files of the root and the schema even if no file waits.
    pub(crate) fn list_with_defaults(&self, table: &TableName, folder: &str) -> Result<Contents> {
        let mut contents = self.list_expecting(table, folder)?;
        if contents.listed.folder.is_none() {
            let (schema, _) = folder.split_once('/').unwrap_or_default();
            for path in [SETTINGS_FILE.to_owned(), format!("{schema}/{SETTINGS_FILE}")] {
                contents.defaults.extend(self.store.head(&path)?);
            }
        }
        Ok(contents)
    }

    /// Finds the table's folders, and lists them. The `likely` one is listed beside the search.
    pub(crate) fn list_expecting(&self, table: &TableName, likely: &str) -> Result<Contents> {
        let folds_to = |folder: &str, part| !is_ignored(folder) && TableName::fold(folder) == part;
        let (likely_schema, _) = likely.split_once('/').unwrap_or_default();
        let guess = || {
            let both =
                || self.requests.join(|| self.store.list(likely_schema), || self.walk(likely));
            Ok(self.requests.overlaps().then(both).transpose()?.unzip())
        };
        let (root, (mut guessed_schema, mut guessed_folder)) =
            self.requests.join(|| self.store.list(""), guess)?;
        let mut found = Vec::new();
        for schema in
            root.folders.iter().filter(|it| folds_to(schema_of_folder(it), table.schema()))
        {
            let listing = guessed_schema.take_if(|_| schema == likely_schema);
            let listing = listing.map_or_else(|| self.store.list(schema), Ok)?;
            for name in listing.folders.iter().filter(|it| folds_to(it, table.table())) {
                let folder = format!("{schema}/{name}");
                let contents = guessed_folder.take_if(|_| folder == likely);
                let mut contents = contents.map_or_else(|| self.walk(&folder), Ok)?;
                let is_settings =
                    |it: &&ObjectInfo| it.path.rsplit('/').next() == Some(SETTINGS_FILE);
                contents.defaults.extend(
                    root.objects.iter().chain(&listing.objects).filter(is_settings).cloned(),
                );
                found.push((folder, contents));
            }
        }
        join_folders(table, found)
    }

    /// Lists the table's `folders`, which [`Self::tables`] has found. Unlike a search for them, that
    /// costs no more in a zone of many tables.
    pub(crate) fn list_folders(&self, table: &TableName, folders: &[String]) -> Result<Contents> {
        let list = |folder: &String| {
            let (schema, _) = folder.split_once('/').unwrap_or_default();
            let paths = [SETTINGS_FILE.to_owned(), format!("{schema}/{SETTINGS_FILE}")];
            let [of_root, of_schema] = paths.each_ref().map(|path| || self.store.head(path));
            let (mut contents, (of_root, of_schema)) = self
                .requests
                .join(|| self.walk(folder), || self.requests.join(of_root, of_schema))?;
            contents.defaults.extend(of_root.into_iter().chain(of_schema));
            Ok((folder.clone(), contents))
        };
        join_folders(table, folders.iter().map(list).collect::<Result<_>>()?)
    }

    pub(super) fn walk(&self, folder: &str) -> Result<Contents> {
        let (mut contents, prefix) = (Contents::default(), format!("{folder}/"));
        contents.has_no_gap = self.store.walk_at_once(folder, &mut |object| {
            if let Some(name) = object.path.strip_prefix(&prefix) {
                contents.insert(name.to_owned(), object);
            }
            Ok(())
        })?;
        Ok(contents)
    }
}

/// The table's contents, from those of each folder that has its name.
fn join_folders(table: &TableName, mut found: Vec<(String, Contents)>) -> Result<Contents> {
    let mut all = Contents { has_folder: !found.is_empty(), ..Contents::default() };
    found.retain(|(_, it)| !it.files.is_empty() || it.aside.contains_key(SETTINGS_FILE));
    found.sort_by(|(a, _), (b, _)| a.cmp(b));
    for (_, contents) in &found {
        all.listed.stamp += contents.listed.stamp;
        contents.defaults.iter().for_each(|object| all.listed.stamp += Stamp::of(object));
    }
    if found.len() > 1 {
        let folders: Vec<_> = found.iter().map(|(folder, _)| format!("{folder:?}")).collect();
        let clash = Error::refused(format!(
            "the landing folders {} fold to one name, {table}, and are not merged",
            folders.join(" and ")
        ));
        all.clash = Some(clash.with_remedy("rename one, or move its files"));
        all.files = found.into_iter().flat_map(|(_, contents)| contents.files).collect();
        return Ok(all);
    }
    let Some((folder, contents)) = found.pop() else { return Ok(all) };
    let (schema, name) = folder.split_once('/').unwrap_or_default();
    let warning = TableName::new(schema_of_folder(schema), name)?.folding_warning();
    Ok(Contents {
        warning: warning.map(|warning| format!("the landing folder {warning}")),
        has_folder: true,
        listed: Listed { folder: Some((folder, contents.listed.stamp)), ..all.listed },
        ..contents
    })
}
