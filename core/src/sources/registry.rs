//! The dialect of each source, and the questions that are put to all of them.

use std::collections::BTreeMap;

use super::Dialect;
use super::debezium::Debezium;
use super::dms::Dms;
use super::fabric::Fabric;
use super::fivetran::Fivetran;
use super::native::Native;
use super::replica::Replica;
use crate::Result;
use crate::config::Source;

pub(super) const DIALECTS: [(Source, &dyn Dialect); 6] = [
    (Source::Native, &Native),
    (Source::Dms, &Dms),
    (Source::Debezium, &Debezium),
    (Source::Fivetran, &Fivetran),
    (Source::Fabric, &Fabric),
    (Source::Replica, &Replica),
];

pub fn dialect_of(source: Source) -> &'static dyn Dialect {
    DIALECTS.iter().find(|(other, _)| *other == source).map_or(&Native, |(_, dialect)| *dialect)
}

/// Puts files in the order in which they apply.
pub fn sort_files<T>(
    source: Source,
    files: &mut Vec<T>,
    is_landing: bool,
    name: impl Fn(&T) -> &str,
) {
    let order = dialect_of(source).order(&files.iter().map(name).collect::<Vec<_>>(), is_landing);
    let mut unsorted: Vec<_> = files.drain(..).map(Some).collect();
    files.extend(order.into_iter().filter_map(|position| unsorted[position].take()));
}

/// Whether some producer describes its table in a file of this name.
pub fn is_metadata_file(name: &str) -> bool {
    DIALECTS.iter().any(|(_, dialect)| dialect.metadata_file() == Some(name))
}

/// The settings that a producer's file of this name stands for, `source` among them. `known` is the
/// source that the table has so far, or `None` if the user has named the file.
pub fn metadata_settings(
    name: &str,
    content: &[u8],
    known: Option<Source>,
) -> Result<BTreeMap<String, String>> {
    let found = DIALECTS.iter().find(|(_, dialect)| dialect.metadata_file() == Some(name));
    found.map_or(Ok(BTreeMap::new()), |(source, dialect)| {
        dialect.metadata_settings(content, known.is_none_or(|known| known == *source))
    })
}

/// The schema that a folder in the landing zone's root is for.
pub fn schema_of_folder(folder: &str) -> &str {
    DIALECTS.iter().find_map(|(_, dialect)| dialect.schema_of_folder(folder)).unwrap_or(folder)
}
