//! The table's columns and those that a batch may add, with what their values have shown so far.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use chrono::format::{Item, StrftimeItems};

use crate::config::{Definition, Hasher, NewColumns};
use crate::formats::{Fault, MAX_COLUMNS};
use crate::schema::{Inference, OP_COLUMN, Origin, TimeUnit, Type, column_key};
use crate::sources::{Dialect, Request, dialect_of};
use crate::{Error, Result};

/// What stays the same throughout a batch.
pub(super) struct Table {
    /// The stored table, with the columns that its settings call for and its dialect's defaults.
    pub definition: Definition,
    pub dialect: &'static dyn Dialect,
    pub name: String,
    /// Whether the settings come from a landing folder's `_table.toml`, not from flags.
    pub is_landing: bool,
    /// Whether the user, not the dialect, has set `csv.binary`.
    pub sets_binary: bool,
    pub date_format: Option<Vec<Item<'static>>>,
    pub null_markers: Vec<String>,
    pub hasher: Option<Hasher>,
    /// A table that does not exist yet takes every column.
    pub new_columns: NewColumns,
    excluded: HashSet<String>,
}

/// A column of the table, or one that it may get.
#[derive(Clone, Debug, Default)]
pub(super) struct Slot {
    pub name: String,
    pub seen: Seen,
    /// Whether the table has the column already, with a type.
    pub is_stored: bool,
    pub is_declared: bool,
    pub is_key: bool,
    pub is_order: bool,
    /// Whether it is the flag of soft deletes.
    pub is_flag: bool,
    /// Whether it is one of the three that say when a version held.
    pub is_validity: bool,
    pub is_hashed: bool,
    /// The type that a file gave it, while it has held only NULLs.
    pub provisional: Option<Type>,
    /// The unit in which it counts durations.
    pub unit: Option<TimeUnit>,
    /// How many names the files had brought before this one.
    pub rank: Option<usize>,
    /// In the schema that the batch ends up with.
    pub position: Option<usize>,
}

/// What rows can change in a slot, and a bad row must not.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Seen {
    pub inference: Inference,
    /// Whether the table has the column, or a row that is not a delete has brought it.
    pub is_wanted: bool,
    pub has_empty_string: bool,
    /// Whether it became a string under `on_type_conflict=widen`.
    pub has_conflict: bool,
    /// Some text has digits finer than a microsecond, which a timestamp would lose.
    pub has_nanos: bool,
    /// Such digits of a timestamp were cut while it was read.
    pub was_cut: bool,
    /// Text was taken for its own bytes, for want of `csv.binary`.
    pub has_text_as_bytes: bool,
    /// Text that is not JSON was made a JSON string.
    pub has_quoted_text: bool,
    /// Why a new column became a string, where its user may have expected another type.
    pub doubt: Option<&'static str>,
}

#[derive(Clone)]
pub(super) struct Columns {
    pub table: Arc<Table>,
    /// The first are the table's columns, in their order.
    pub slots: Vec<Slot>,
    /// The [`column_key`]s of the excluded columns that the files have.
    pub excluded_in_files: HashSet<String>,
    /// The names of those that `new_columns` has left out, as the files spell them.
    pub ignored: BTreeSet<String>,
    by_key: HashMap<String, usize>,
    ranked: usize,
}

impl Table {
    pub fn new(stored: &Definition, request: &Request) -> Result<Self> {
        let (mut definition, dialect) = (stored.clone(), dialect_of(stored.settings.source));
        definition.declare()?;
        dialect.apply_defaults(&mut definition.settings);
        let settings = &definition.settings;
        let date_format =
            settings.date_format.as_deref().map(|it| StrftimeItems::new(it).parse_to_owned());
        Ok(Self {
            dialect,
            name: request.table.to_owned(),
            is_landing: request.is_landing,
            sets_binary: stored.settings.csv_binary.is_some(),
            date_format: date_format
                .transpose()
                .map_err(|cause| Error::usage(cause).at("date_format"))?,
            null_markers: settings.null_markers().cloned().collect(),
            hasher: request.hasher.cloned(),
            new_columns: if stored.schema.columns.is_empty() {
                NewColumns::Add
            } else {
                settings.new_columns
            },
            excluded: settings.exclude.iter().map(|name| column_key(name)).collect(),
            definition,
        })
    }

    pub fn has_key(&self) -> bool {
        !self.definition.settings.key.is_empty()
    }

    pub fn has_markers(&self) -> bool {
        !self.null_markers.is_empty() || self.definition.settings.unchanged.is_some()
    }
}

impl Seen {
    /// Whether both give the same type and the same warnings. The digits that they have met may differ.
    pub fn has_same_outcome(&self, other: &Self) -> bool {
        let outcome = |seen: &Self| {
            let (base, ty) = (seen.inference.base(), seen.inference.ty());
            let has_empty_string = seen.has_empty_string && ty.is_none();
            (base, ty, Self { inference: Inference::default(), has_empty_string, ..*seen })
        };
        outcome(self) == outcome(other)
    }
}

impl Slot {
    pub fn ty(&self) -> Option<Type> {
        self.seen.inference.ty()
    }

    pub fn is_read_in_deletes(&self) -> bool {
        self.is_key || self.is_order || self.is_validity
    }

    /// Whether CSV's `""` is a value here.
    pub fn takes_empty(&self) -> bool {
        self.ty().is_none_or(|ty| matches!(ty, Type::String | Type::Xml | Type::Binary))
    }
}

impl Columns {
    /// `stored` is the table before its settings' columns were added.
    pub fn new(table: Arc<Table>, stored: &Definition) -> Result<Self> {
        let definition = &table.definition;
        let (keys, order, flag) = (
            definition.key_positions()?,
            definition.order_position()?,
            definition.flag_position()?,
        );
        let history = definition.history()?;
        let slots = definition.schema.columns.iter().enumerate().map(|(position, column)| {
            let is_typed = column.origin != Origin::Pending;
            let inference =
                if is_typed { Inference::stored(column.ty) } else { Inference::default() };
            Slot {
                name: column.name.clone(),
                seen: Seen { inference, is_wanted: true, ..Seen::default() },
                is_stored: stored
                    .schema
                    .columns
                    .get(position)
                    .is_some_and(|it| it.origin != Origin::Pending),
                is_declared: column.origin == Origin::Declared,
                is_key: keys.contains(&position),
                is_order: order == Some(position),
                is_flag: flag == Some(position),
                is_validity: history.is_some_and(|history| history.has(position)),
                is_hashed: definition.settings.hashes(&column.name),
                ..Slot::default()
            }
        });
        let (slots, by_key) = (slots.collect(), definition.schema.positions());
        let (excluded_in_files, ignored) = Default::default();
        Ok(Self { table, slots, excluded_in_files, ignored, by_key, ranked: 0 })
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        self.by_key.get(&column_key(name)).copied()
    }

    /// The slot of a file's column, which is added if it is new. A column that is never stored has none.
    pub fn slot_for(&mut self, name: &str) -> Result<Option<usize>, Fault> {
        let key = column_key(name);
        let system_type = self.table.dialect.system_type(&key);
        if key == OP_COLUMN || self.table.excluded.contains(&key) {
            self.excluded_in_files.insert(key);
            return Ok(None);
        } else if key.is_empty() {
            return Err(Fault::new("a column has no name"));
        } else if self.table.new_columns == NewColumns::Ignore
            && system_type.is_none()
            && !self.by_key.contains_key(&key)
        {
            self.ignored.insert(name.trim().to_owned());
            self.excluded_in_files.insert(key);
            return Ok(None);
        } else if self.slots.len() >= MAX_COLUMNS && !self.by_key.contains_key(&key) {
            let cause =
                format!("the table would have more than the limit of {MAX_COLUMNS} columns");
            return Err(Fault::new(cause).in_column(name));
        }
        let index = *self.by_key.entry(key).or_insert(self.slots.len());
        if index == self.slots.len() {
            self.slots.push(Slot::default());
        }
        let slot = &mut self.slots[index];
        if slot.rank.is_none() {
            (slot.name, slot.rank) = (name.trim().to_owned(), Some(self.ranked));
            self.ranked += 1;
        }
        slot.is_hashed = self.table.definition.settings.hashes(name);
        let fixed_type = if slot.is_hashed { Some(Type::String) } else { system_type };
        if let Some(ty) = fixed_type.filter(|_| slot.ty().is_none()) {
            slot.seen.inference = Inference::stored(ty);
        }
        Ok(Some(index))
    }

    /// Refuses the columns that the table would gain, if `new_columns` says to.
    pub fn check_new(&self) -> Result<(), Fault> {
        let new = &self.slots[self.table.definition.schema.columns.len()..];
        let is_own =
            |slot: &&Slot| self.table.dialect.system_type(&column_key(&slot.name)).is_none();
        let new: Vec<_> = new.iter().filter(|slot| slot.seen.is_wanted).filter(is_own).collect();
        let Some(first) = new.first().filter(|_| self.table.new_columns == NewColumns::Refuse)
        else {
            return Ok(());
        };
        let flag = |slot: &&Slot| {
            let ty = slot.ty().or(slot.provisional).unwrap_or(Type::String);
            format!(" --add '{}:{ty}'", slot.name.replace('\'', r"'\''"))
        };
        let (table, flags) = (&self.table.name, new.iter().map(flag).collect::<String>());
        Err(Fault::new("the table lacks it, and new_columns is refuse")
            .in_column(&first.name)
            .with_remedy(format!("run `lakewright alter {table}{flags}`, or list it in exclude")))
    }

    pub fn seen(&self) -> impl Iterator<Item = Seen> {
        self.slots.iter().map(|slot| slot.seen)
    }
}
