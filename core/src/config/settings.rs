//! A table's settings.

use std::collections::BTreeMap;
use std::num::NonZeroU8;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::partition_by::Choice;
use super::{
    Deletes, FileOrder, MergeMethod, MergeMode, NewColumns, PartitionBy, PerColumn, Source,
    SourceState, SourceValue, Term, TypeConflict, Validity, WriteMode,
};
use crate::schema::{BinaryText, TimeUnit, Type, column_key};
use crate::{Error, Result};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Settings {
    pub key: Vec<String>,
    pub append: bool,
    pub source: Source,
    pub columns: Vec<(String, Type)>,
    pub exclude: Vec<String>,
    pub deletes: Deletes,
    pub order_by: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) keep_history: bool,
    /// Set exactly while history is kept.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) validity: Option<Validity>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) history_ignore: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) hash: Vec<String>,
    /// A reference to a secret.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) hash_secret: Option<String>,
    /// Of the secret that values have been hashed with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) hash_fingerprint: Option<String>,
    #[serde(skip_serializing_if = "NewColumns::adds")]
    pub(crate) new_columns: NewColumns,
    /// The first columns that `new_columns` has had left out.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) ignored_columns: Vec<String>,
    pub file_order: FileOrder,
    /// The marker for NULL, unless there are several.
    pub null: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) null_list: Vec<String>,
    pub unchanged: Option<String>,
    pub on_type_conflict: TypeConflict,
    pub max_auto_rewrite_bytes: u64,
    pub csv_delimiter: Option<char>,
    pub csv_header: Option<bool>,
    pub csv_encoding: Option<String>,
    pub csv_decimal: Option<char>,
    pub csv_quote: Option<char>,
    pub csv_escape: Option<char>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) csv_binary: Option<BinaryText>,
    pub date_format: Option<String>,
    /// A reference to a secret, in which `{name}` stands for a change file's name.
    pub encryption_key: Option<String>,
    /// `None` leaves it to the source, and an empty prefix switches it off.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) old_key_prefix: Option<String>,
    /// `None` is false, with a warning where it could matter.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) path_columns: Option<bool>,
    /// How many levels of objects become columns.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) flatten: Option<NonZeroU8>,
    /// The dotted path of the array of rows in a JSON document.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) json_records: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) xlsx_sheet: Option<String>,
    /// The unit in which each column counts its durations.
    #[serde(skip_serializing_if = "PerColumn::is_empty")]
    pub(crate) durations: PerColumn<TimeUnit>,
    /// What the source's dialect remembers from one batch to the next.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) source_state: Option<SourceState>,
    /// The newest version of which `expire` has deleted a landing file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) landing_deleted_through: Option<u64>,
    /// How much of a backlog one step reads. `None` leaves that to the step's disk and time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) piece_bytes: Option<u64>,
    pub target_file_bytes: u64,
    pub merge: MergeMode,
    pub merge_method: MergeMethod,
    pub(crate) partition_by: PartitionBy,
    pub delta_timestamp_ntz: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) delta_change_feed: bool,
    /// Overrides the lake's.
    pub retention: Option<Duration>,
    /// The settings that belong to one source, by their stored names.
    #[serde(flatten)]
    pub(crate) source_settings: BTreeMap<String, SourceValue>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            key: Vec::new(),
            append: false,
            source: Source::default(),
            columns: Vec::new(),
            exclude: Vec::new(),
            deletes: Deletes::default(),
            order_by: None,
            keep_history: false,
            validity: None,
            history_ignore: Vec::new(),
            hash: Vec::new(),
            hash_secret: None,
            hash_fingerprint: None,
            new_columns: NewColumns::default(),
            ignored_columns: Vec::new(),
            file_order: FileOrder::default(),
            null: None,
            null_list: Vec::new(),
            unchanged: None,
            on_type_conflict: TypeConflict::default(),
            max_auto_rewrite_bytes: 10_000_000_000,
            csv_delimiter: None,
            csv_header: None,
            csv_encoding: None,
            csv_decimal: None,
            csv_quote: Some('"'),
            csv_escape: None,
            csv_binary: None,
            date_format: None,
            encryption_key: None,
            old_key_prefix: None,
            path_columns: None,
            flatten: None,
            json_records: None,
            xlsx_sheet: None,
            durations: PerColumn::default(),
            source_state: None,
            landing_deleted_through: None,
            piece_bytes: None,
            target_file_bytes: 128_000_000,
            merge: MergeMode::default(),
            merge_method: MergeMethod::default(),
            partition_by: PartitionBy::default(),
            delta_timestamp_ntz: false,
            delta_change_feed: false,
            retention: None,
            source_settings: BTreeMap::new(),
        }
    }
}

impl Settings {
    pub(crate) fn write_mode(&self) -> WriteMode {
        if self.append { WriteMode::Append } else { WriteMode::Merge }
    }

    /// What the files are laid out by, spelled as the setting is. For `auto`, that is its choice.
    pub fn partitioning(&self) -> Option<String> {
        self.partition_by.term().map(Term::to_string)
    }

    /// Why `auto` lays the files out as it does.
    pub fn partitioning_reason(&self) -> Option<String> {
        Some(match &self.partition_by {
            PartitionBy::None | PartitionBy::Given(_) => return None,
            PartitionBy::Auto(None) => {
                "compact chooses once the table is large and a time column suits".to_owned()
            }
            PartitionBy::Auto(Some(Choice { why, in_force: true, .. })) => why.clone(),
            PartitionBy::Auto(Some(Choice { term, why, .. })) => {
                format!("the next batch lays the table out by {term}: {why}")
            }
        })
    }

    /// The texts that stand for NULL.
    pub(crate) fn null_markers(&self) -> impl Iterator<Item = &String> {
        self.null.iter().chain(&self.null_list)
    }

    /// The columns that the settings give a value of their own, such as a unit.
    pub(super) fn per_column_names(&mut self) -> impl Iterator<Item = (&str, &mut String)> {
        let of_sources = self.source_settings.iter_mut().flat_map(|(setting, value)| {
            let names = value.per_column_mut().into_iter().flat_map(PerColumn::names_mut);
            names.map(move |name| (setting.as_str(), name))
        });
        of_sources.chain(self.durations.names_mut().map(|name| ("durations", name)))
    }

    /// Forgets what the settings say of the columns that are not to be kept.
    pub(super) fn retain_columns(&mut self, keeps: impl Fn(&str) -> bool) {
        self.columns.retain(|(name, _)| keeps(name));
        self.durations.retain(&keeps);
        let of_sources = self.source_settings.values_mut().filter_map(SourceValue::per_column_mut);
        of_sources.for_each(|setting| setting.retain(&keeps));
    }

    /// The oldest format that holds these settings. A release that knows only format 1 would drop
    /// the later ones, and then read change files wrongly or rebuild a table from too few of them.
    pub(super) fn format(&self) -> u32 {
        let needs_format_2 = !self.null_list.is_empty()
            || self.csv_binary.is_some_and(|spelling| spelling != BinaryText::Text)
            || self.old_key_prefix.as_ref().is_some_and(|prefix| !prefix.is_empty())
            || self.path_columns == Some(true)
            || self.flatten.is_some()
            || self.json_records.is_some()
            || self.xlsx_sheet.is_some()
            || !self.durations.is_empty()
            || self.landing_deleted_through.is_some()
            || self.delta_change_feed
            || self.keep_history
            || self.source == Source::Replica
            || !self.hash.is_empty()
            || !self.new_columns.adds()
            || self.source_state.as_ref().is_some_and(|state| state.is_essential);
        if needs_format_2 { 2 } else { 1 }
    }

    /// Refuses settings that contradict each other.
    pub fn check(&self) -> Result<()> {
        let among = |list: &[String], name: &str| {
            list.iter().any(|other| column_key(other) == column_key(name))
        };
        let mut needed = self.key.iter().chain(&self.order_by);
        let fault = if self.key.is_empty() && !self.append {
            "a table needs a key (--key id), or --append if rows are only ever added".to_owned()
        } else if self.key.is_empty() && (self.deletes == Deletes::Soft || self.order_by.is_some())
        {
            "soft deletes and order_by need a key".to_owned()
        } else if let Some(name) = needed.find(|name| among(&self.exclude, name)) {
            format!("column {name:?} cannot be excluded: the key or order_by needs it")
        } else if let Some(name) = self.exclude.iter().find(|it| self.partition_by.is_given_by(it))
        {
            format!("column {name:?} cannot be excluded: partition_by needs it")
        } else if let Some(conflict) = self.conflict_with_history() {
            conflict
        } else if !self.hash.is_empty() && self.hash_secret.is_none() {
            "hash needs hash_secret, a reference to a secret such as env:HASH_SECRET".to_owned()
        } else if let Some(name) = self.order_by.iter().find(|name| self.hashes(name)) {
            format!(
                "column {name:?} cannot be hashed: it is the order_by, and hashes have no order"
            )
        } else if self.null_markers().any(|marker| Some(marker) == self.unchanged.as_ref()) {
            "the null and unchanged markers must differ".to_owned()
        } else {
            return Ok(());
        };
        Err(Error::usage(fault))
    }
}
