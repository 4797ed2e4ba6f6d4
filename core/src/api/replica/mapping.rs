//! Which of a source table's columns the lake's table stores, and how it must change to do so.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray};
use serde::{Deserialize, Serialize};

use super::{SourceColumn, SourceTable};
use crate::config::{Alter, Definition, Deletes, NewColumns, SOFT_DELETE_COLUMN};
use crate::schema::{Column, FieldId, Origin, TableName, Type, cast, column_key, stored_name};
use crate::sources::replica::OWN_PREFIX;
use crate::{Error, Result};

/// How a table stores each column of its source, in the source's order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mapping {
    /// The id of the key's first column. A table that is dropped and made again has another.
    key_id: FieldId,
    pub(super) columns: Vec<MappedColumn>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct MappedColumn {
    id: i32,
    pub name: String,
    source_type: Type,
    /// `None` if it is not stored.
    pub stored_type: Option<Type>,
    pub is_hashed: bool,
}

impl Mapping {
    /// The type in which the source's column at this position is stored, if it is.
    pub fn stored_type(&self, position: usize) -> Option<Type> {
        self.columns[position].stored_type
    }
}

pub(super) struct Plan {
    pub mapping: Mapping,
    pub alter: Option<Alter>,
    pub needs_copy: bool,
    /// After `alter`.
    pub definition: Definition,
}

/// Goes through the source's columns, and collects what each asks of the table.
struct Planner<'a> {
    table: &'a TableName,
    old: &'a Definition,
    before: Option<&'a Mapping>,
    alter: Alter,
    exclude: Vec<String>,
    /// The names of the table's columns that stay.
    claimed: BTreeSet<&'a str>,
    needs_copy: bool,
    warnings: &'a mut Vec<String>,
}

impl Plan {
    pub fn new(
        table: &TableName,
        old: &Definition,
        source: &SourceTable,
        before: Option<&Mapping>,
        warnings: &mut Vec<String>,
    ) -> Result<Self> {
        let before = before.filter(|before| key_id(old) == Some(before.key_id));
        let mut planner = Planner {
            table,
            old,
            before,
            alter: Alter::default(),
            exclude: old.settings.exclude.clone(),
            claimed: BTreeSet::new(),
            needs_copy: before.is_none(),
            warnings,
        };
        let stored =
            source.columns.iter().map(|it| planner.take(it)).collect::<Result<Vec<_>>>()?;
        let Planner { mut alter, exclude, claimed, needs_copy, .. } = planner;
        let names = old.schema.columns.iter().map(|column| &column.name);
        alter
            .drop
            .extend(names.filter(|it| !claimed.contains(it.as_str()) && !is_own(old, it)).cloned());
        if exclude != old.settings.exclude {
            alter
                .settings
                .push(("exclude".to_owned(), serde_json::Value::from(exclude).to_string()));
        }
        let definition = old.altered(&alter)?;
        check_key(table, &definition, source)?;
        let map = |(column, is_stored): (&SourceColumn, bool)| {
            let position = definition.schema.find(&column.name).filter(|_| is_stored);
            MappedColumn {
                id: column.id,
                name: column.name.clone(),
                source_type: column.ty,
                stored_type: position.map(|position| definition.schema.columns[position].ty),
                is_hashed: definition.settings.hashes(&column.name),
            }
        };
        let columns = source.columns.iter().zip(stored).map(map).collect();
        let mapping = Mapping { key_id: key_id(&definition).unwrap_or_default(), columns };
        let edits = [alter.drop.len(), alter.rename.len(), alter.add.len(), alter.retype.len()];
        let alter = (edits != [0; 4] || !alter.settings.is_empty()).then_some(alter);
        Ok(Self { mapping, alter, needs_copy, definition })
    }
}

impl<'a> Planner<'a> {
    /// Says whether the column is stored.
    fn take(&mut self, column: &SourceColumn) -> Result<bool> {
        let (old, name) = (self.old, &column.name);
        let mut earlier = self.before.iter().flat_map(|before| &before.columns);
        let was = earlier.clone().find(|was| was.id == column.id);
        let is_excluded = |name: &str| old.settings.exclude.iter().any(|it| is_same(it, name));
        if is_excluded(name) {
            return Ok(false);
        } else if was.is_some_and(|was| is_excluded(&was.name)) {
            self.exclude.push(name.clone());
            return Ok(false);
        }
        let takes_over_a_name = was.is_none() && earlier.any(|it| is_same(&it.name, name));
        let position = old.schema.find(was.map_or(name, |was| &was.name));
        let stored = position.filter(|_| !takes_over_a_name).map(|at| &old.schema.columns[at]);
        if is_own(old, name) || stored.is_some_and(|it| !self.claimed.insert(&it.name)) {
            return Err(Error::refused(format!(
                "another column has the name {name:?}, or one like it"
            ))
            .with_remedy("rename it in the source, or list it in exclude"));
        }
        match stored {
            Some(stored) => self.keep(column, was, stored).map(|()| true),
            None => self.add(column, was.is_some()),
        }
    }

    fn keep(
        &mut self,
        column: &SourceColumn,
        was: Option<&MappedColumn>,
        stored: &Column,
    ) -> Result<()> {
        let SourceColumn { name, ty, .. } = column;
        let is_hashed = self.old.settings.hashes(&stored.name);
        // A command has changed how it is stored, and may spell values otherwise than the source.
        self.needs_copy |=
            was.is_none_or(|was| (was.stored_type, was.is_hashed) != (Some(stored.ty), is_hashed));
        if stored.name != stored_name(name) {
            self.alter.rename.push((stored.name.clone(), name.clone()));
        }
        let has_new_type = was.is_some_and(|was| was.source_type != *ty);
        let becomes_text = has_new_type && *ty == Type::String && stored.ty != Type::Binary;
        let is_untyped = stored.origin == Origin::Pending;
        if is_hashed || (stored.ty == *ty && !is_untyped) {
            return Ok(());
        } else if is_untyped || stored.ty.widens_to(*ty) || becomes_text {
            self.needs_copy |= becomes_text;
            self.alter.retype.push((name.clone(), *ty));
        } else if has_new_type && !ty.widens_to(stored.ty) && stored.ty != Type::String {
            let (table, stored) = (self.table, &stored.name);
            return Err(Error::refused(format!(
                "column {name:?} has become {ty} in the source, which may not hold its stored values"
            ))
            .with_remedy(format!("run `lakewright alter {table} --retype '{stored}:{ty}'`")));
        }
        Ok(())
    }

    fn add(&mut self, column: &SourceColumn, is_known: bool) -> Result<bool> {
        let (SourceColumn { name, ty, default, .. }, table) = (column, self.table);
        match self.old.settings.new_columns {
            NewColumns::Add => {}
            NewColumns::Ignore => {
                let warning = format!("column {name:?} is not stored, since new_columns is ignore");
                self.warnings.extend((!is_known).then_some(warning));
                return Ok(false);
            }
            NewColumns::Refuse => {
                return Err(Error::refused(format!(
                    "column {name:?} is new, and new_columns is refuse"
                ))
                .with_remedy(format!(
                    "run `lakewright alter {table} --add '{name}:{ty}'`, or list it in exclude"
                )));
            }
        }
        let is_hashed = self.old.settings.hashes(name);
        self.alter.add.push((name.clone(), if is_hashed { Type::String } else { *ty }));
        // A default that an alter cannot spell, or must not show, comes with a copy instead.
        let fits = |text: &&str| {
            cast(&(Arc::new(StringArray::from(vec![*text])) as ArrayRef), *ty).is_ok()
        };
        let text = default.as_deref().and_then(|bytes| str::from_utf8(bytes).ok());
        match text.filter(|text| !is_hashed && fits(text)) {
            Some(text) => self.alter.defaults.push((name.clone(), text.to_owned())),
            None => self.needs_copy |= default.is_some(),
        }
        self.needs_copy |= is_known;
        Ok(true)
    }
}

fn is_same(one: &str, other: &str) -> bool {
    column_key(one) == column_key(other)
}

/// Whether the lake keeps this name for itself.
fn is_own(definition: &Definition, name: &str) -> bool {
    let settings = &definition.settings;
    settings.is_validity_column(name)
        || (settings.deletes == Deletes::Soft && is_same(name, SOFT_DELETE_COLUMN))
        || column_key(name).starts_with(OWN_PREFIX)
}

fn key_id(Definition { schema, settings, .. }: &Definition) -> Option<FieldId> {
    Some(schema.columns[schema.find(settings.key.first()?)?].id)
}

fn check_key(table: &TableName, definition: &Definition, source: &SourceTable) -> Result<()> {
    let own = BTreeSet::from_iter(definition.settings.key.iter().map(|name| column_key(name)));
    if definition.settings.write_mode().has_unique_keys()
        && own == source.key_names().map(column_key).collect()
    {
        return Ok(());
    }
    let key = Vec::from_iter(source.key_names()).join(",");
    Err(Error::refused(format!("the source's key is {key:?}, and the table's is not"))
        .with_remedy(format!("run `lakewright alter {table} --key '{key}' --set append=false`")))
}
