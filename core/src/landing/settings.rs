//! Which values of a table's settings files are edits to it.

use std::collections::BTreeMap;

use chrono::{DateTime, TimeDelta, Utc};

use super::settings_file::{read, read_metadata};
use super::{Contents, SETTINGS_FILE, Zone};
use crate::config::{Definition, Settings, choice};
use crate::sources::is_metadata_file;
use crate::storage::ObjectInfo;
use crate::table::{Head, Lake, Table, Version};
use crate::{Error, ErrorKind, Result};

pub const NO_KEY: &str = "the table has no key, and a key is never guessed; write key = [\"id\"] or \
                          append = true in a _table.toml in its landing folder";
/// No object's path starts so.
const DEPLOYED: &str = "/";

/// A setting as the nearest file that names it has it.
struct Given<'a> {
    value: String,
    file: &'a ObjectInfo,
}

/// The table, or a new one, with the edits that its settings files have had since it last read
/// them. `None` means that a new table has no key. `head` is no tombstone.
pub fn configure(
    lake: &Lake,
    zone: &Zone,
    contents: &Contents,
    table: &Table,
    head: Option<&Head>,
    warnings: &mut Vec<String>,
) -> Result<Option<Definition>> {
    let definition = head.map(|head| head.definition().clone()).unwrap_or_default();
    configure_from(lake, (zone, contents), (table, head), definition, warnings)
}

/// As [`configure`], where a new table starts out as `definition`.
pub fn configure_from(
    lake: &Lake,
    (zone, contents): (&Zone, &Contents),
    (table, head): (&Table, Option<&Head>),
    mut definition: Definition,
    warnings: &mut Vec<String>,
) -> Result<Option<Definition>> {
    if let Some(clash) = &contents.clash {
        return Err(clash.clone());
    }
    let own = contents.aside.get(SETTINGS_FILE);
    let deployed = lake.config()?.deployed.unwrap_or_default();
    // They stand for the deployment's settings, which lie in no landing file.
    let [for_all, for_table] = ["table_defaults", "tables"].map(|part| ObjectInfo {
        path: format!("{DEPLOYED}{part}"),
        size_bytes: 0,
        etag: String::new(),
        modified: deployed.edited,
    });
    let place = |file: &ObjectInfo| match file.path.strip_prefix(DEPLOYED) {
        Some(part) => format!("the deployment's {part}"),
        None => zone.store.url(&file.path),
    };
    let mut files = vec![&for_all];
    files.extend(contents.defaults.iter());
    files.extend(deployed.tables.get(table.name()).map(|_| &for_table).into_iter().chain(own));
    let mut given = BTreeMap::new();
    for file in &files {
        let settings = match deployed.tables.get(table.name()) {
            Some(settings) if *file == &for_table => settings.clone().into_iter().collect(),
            _ if *file == &for_all => deployed.defaults.clone().into_iter().collect(),
            _ => read(zone, file)?,
        };
        given.extend(settings.into_iter().map(|(name, value)| (name, Given { value, file })));
    }
    let producers = contents.aside.iter().find(|(name, _)| is_metadata_file(name));
    let metadata = producers.map(|(_, file)| file);
    if let Some((name, file)) = producers {
        let source = given.get("source").and_then(|it| choice(&it.value).ok());
        let source = source.unwrap_or(definition.settings.source);
        let has_key = given.contains_key("key") || head.is_some();
        for (name, value) in read_metadata(zone, name, file, source)? {
            let is_own = given.get(&name).is_some_and(|it| Some(it.file) == own);
            if !(is_own || (name == "append" && has_key)) {
                given.insert(name, Given { value, file });
            }
        }
        files.insert(files.len() - usize::from(own.is_some()), file);
    }
    // Settings outlive their files, which a lifecycle rule may remove like any other.
    let Some(nearest) = files.last().filter(|_| !given.is_empty()) else {
        return Ok(head.map(|_| definition));
    };

    let mut edits = Vec::new();
    for (name, Given { value, file }) in &given {
        let known = definition.landing_settings.get(name);
        if known == Some(value) {
            continue;
        }
        if let Some(head) = head {
            let (url, stored) = (place(file), &head.definition().settings);
            let differs = spelled(name, value) != value_of(stored, name);
            if matches!(name.as_str(), "key" | "append" | "keep_history")
                && ![own, metadata, Some(&for_table)].contains(&Some(*file))
            {
                continue;
            } else if differs && was_set_after(table, head, name, file.modified)? {
                warnings.push(format!("{url}: the table keeps its {name}, which was set later"));
                continue;
            }
        }
        match known.filter(|_| name == "columns") {
            Some(known) => edits.extend(added_items(known, value).map(|it| (name.clone(), it))),
            None => edits.push((name.clone(), value.clone())),
        }
    }

    let refuse = |error: Error| error.with_kind(ErrorKind::Refused).at(place(nearest));
    let checked = definition.configure(&edits);
    match head.map(|head| head.definition()) {
        None if definition.settings.key.is_empty()
            && definition.settings.write_mode().has_unique_keys() =>
        {
            return Ok(None);
        }
        Some(stored) if !stored.has_key_of(&definition) => {
            return Err(refuse(stored.refuse_other_key(table.name())));
        }
        stored => checked
            .and_then(|()| {
                stored.map_or(Ok(()), |it| it.check_needs_no_alter(&definition, table.name()))
            })
            .and_then(|()| definition.clone().declare())
            .map_err(refuse)?,
    }
    definition.landing_settings = given.into_iter().map(|(name, it)| (name, it.value)).collect();
    Ok(Some(definition))
}

/// The items that a list has gained. The others may name columns that were altered since.
fn added_items(before: &str, after: &str) -> Option<String> {
    let items = |list| serde_json::from_str::<Vec<String>>(list).ok();
    let Some((before, mut added)) = items(before).zip(items(after)) else {
        return Some(after.to_owned());
    };
    added.retain(|item| !before.contains(item));
    (!added.is_empty()).then(|| serde_json::Value::from(added).to_string())
}

/// Whether a command changed the setting after `time`. If that cannot be told, the file wins.
fn was_set_after(table: &Table, head: &Head, name: &str, time: DateTime<Utc>) -> Result<bool> {
    let Definition { settings, landing_settings, .. } = head.definition();
    let now = value_of(settings, name);
    // Declared columns add up, so neither edit undoes the other.
    if name == "columns" || landing_settings.get(name).is_some_and(|it| spelled(name, it) == now) {
        return Ok(false);
    }
    // Stores round times down: the clouds to a second, and kernels to a tick.
    let slack_ms = if time.timestamp_subsec_nanos() == 0 { 1000 } else { 4 };
    let time = time.checked_add_signed(TimeDelta::milliseconds(slack_ms)).unwrap_or(time);
    let history = head.history()?;
    let oldest_left = history.first().filter(|info| info.version > Version(0));
    let then = match history.iter().rfind(|info| info.time <= time).or(oldest_left) {
        Some(info) => table.snapshot(head, info.version)?.definition().settings.clone(),
        None => Settings::default(),
    };
    Ok(value_of(&then, name) != now)
}

fn value_of(settings: &Settings, name: &str) -> Option<String> {
    settings.list().into_iter().find(|(other, _)| *other == name).map(|(_, value)| value)
}

/// `value` as [`value_of`] would give it.
fn spelled(name: &str, value: &str) -> Option<String> {
    let mut settings = Settings::default();
    settings.set(name, value).ok().and_then(|()| value_of(&settings, name))
}
