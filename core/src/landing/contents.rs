//! What a listing of a table's landing folder shows, and how to tell that it has changed.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use crate::Error;
use crate::storage::ObjectInfo;

pub const SETTINGS_FILE: &str = "_table.toml";

/// Two listings of a table's files and settings have one stamp exactly if they show the same.
///
/// It is a sum over the objects, so that they may come in any order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp([u64; 4]);

/// What is kept of a listing, to compare a later one with.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Listed {
    pub stamp: Stamp,
    /// The path of the table's one folder in the zone, and the stamp of what lies inside it.
    pub folder: Option<(String, Stamp)>,
}

/// One listing of a table's landing folder.
#[derive(Clone, Debug, Default)]
pub struct Contents {
    /// The change files, empty ones too, by their path inside the folder.
    pub files: BTreeMap<String, ObjectInfo>,
    /// The settings files of the root and of the schema, in that order, where they exist.
    pub defaults: Vec<ObjectInfo>,
    /// The objects directly in the folder whose names are ignored, such as its settings file.
    pub aside: BTreeMap<String, ObjectInfo>,
    /// Set if several folders have the table's name, or if its files are those of another table.
    pub clash: Option<Error>,
    /// Set if the folder's name is not the table's, since folding replaced some of its characters.
    pub warning: Option<String>,
    /// Whether the table has a folder, be it empty.
    pub has_folder: bool,
    /// Whether it surely lacks no file that landed before one that it shows. That holds if the files
    /// came in one reply of the store, or if a second listing has agreed.
    pub has_no_gap: bool,
    pub listed: Listed,
}

impl Stamp {
    /// Of an object that has this `name` inside a table's folder.
    pub(super) fn inside(name: &str, object: &ObjectInfo) -> Self {
        let counts = is_change_file(name) || (name.starts_with('_') && !name.contains('/'));
        if counts { Self::of(object) } else { Self::default() }
    }

    pub(super) fn of(object: &ObjectInfo) -> Self {
        let mut hasher = blake3::Hasher::new();
        for text in [&object.path, &object.etag] {
            hasher.update(&text.len().to_le_bytes()).update(text.as_bytes());
        }
        let hash: [u8; 32] = hasher.finalize().into();
        Self(std::array::from_fn(|word| u64::from_le_bytes(hash.as_chunks().0[word])))
    }
}

impl AddAssign for Stamp {
    fn add_assign(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(sum, word)| *sum = sum.wrapping_add(word));
    }
}

impl Contents {
    /// Takes in an object that has this `name` inside the folder.
    pub(super) fn insert(&mut self, name: String, object: ObjectInfo) {
        self.listed.stamp += Stamp::inside(&name, &object);
        if table_folder(&name).is_some() {
            let cause = "the landing folder holds a Delta or Iceberg table, whose files also have its old and deleted rows";
            let remedy = "move it out, and give its folder to `lakewright apply`";
            self.clash.get_or_insert_with(|| Error::refused(cause).with_remedy(remedy));
        }
        if is_change_file(&name) {
            self.files.insert(name, object);
        } else if !name.is_empty() && !name.contains('/') {
            self.aside.insert(name, object);
        }
    }
}

/// `name` is a path inside a table's folder.
pub(crate) fn is_change_file(name: &str) -> bool {
    !name.is_empty() && !name.ends_with('/') && !is_ignored(name)
}

/// If the object at `path` is metadata of a Delta or Iceberg table, the start of the path that is
/// that table's folder.
pub(crate) fn table_folder(path: &str) -> Option<&str> {
    let (folder, name) = path.rsplit_once('/')?;
    let part = folder.rsplit('/').next()?;
    let is_metadata = part == "_delta_log" || (part == "metadata" && is_iceberg_metadata(name));
    is_metadata.then(|| &folder[..folder.len() - part.len()])
}

pub(crate) fn is_iceberg_metadata(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or_default();
    let is_numbered = name.trim_start_matches('v').starts_with(|it: char| it.is_ascii_digit());
    is_numbered && name.trim_end_matches(".gz").ends_with(".metadata.json")
}

/// Producers use such names for folders too, as Spark does with `_temporary`.
pub(super) fn is_ignored(path: &str) -> bool {
    path.split('/').any(|part| {
        part.starts_with(['.', '_']) || part.ends_with(".tmp") || part.ends_with(".part")
    })
}
