//! A change file, and what its path says.

use percent_encoding::percent_decode_str;

use super::Op;
use crate::formats::{ArrowInput, InputFile, Location};

/// What Hive and Spark call the folder of a NULL.
const NULL_FOLDER: &str = "__HIVE_DEFAULT_PARTITION__";

#[derive(Clone, Debug)]
pub struct ChangeFile {
    /// Shown in messages. Its folders may give columns, and its last part the operation.
    pub name: String,
    pub location: Location,
    /// The operation of rows that give none, whatever the name says.
    pub op: Option<Op>,
    /// Leave out and list the rows that would get the file refused.
    pub skip_bad_rows: bool,
}

impl ChangeFile {
    pub fn of_stream(stream: &ArrowInput, op: Option<Op>) -> Self {
        let (name, location) = (stream.name().to_owned(), Location::Local(stream.path()));
        Self { name, location, op, skip_bad_rows: false }
    }

    pub fn input(&self) -> InputFile {
        InputFile {
            name: self.name.clone(),
            location: self.location.clone(),
            keeps_text: self.skip_bad_rows,
        }
    }

    /// The name and the value of each folder such as `region=eu`, from the innermost out.
    pub fn path_values(&self) -> impl Iterator<Item = (String, Option<String>)> {
        let decoded = |text: &str| {
            percent_decode_str(text).decode_utf8().map_or(text.to_owned(), String::from)
        };
        let folders = self.name.rsplit(['/', '\\']).skip(1).filter_map(|it| it.split_once('='));
        folders.filter(|(name, _)| !name.trim().is_empty()).map(move |(name, value)| {
            (decoded(name), (value != NULL_FOLDER && !value.is_empty()).then(|| decoded(value)))
        })
    }
}

/// The last part of a path or URL.
pub fn base_name(name: &str) -> &str {
    name.rsplit(['/', '\\']).next().unwrap_or_default()
}
