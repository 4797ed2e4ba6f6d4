//! Writes one table's rows and changes, in the spelling of the lake.

use lakewright_core::Result;
use lakewright_core::replica::{ChangeWriter, Mapping, StagedFile};

use crate::log::Transaction;
use crate::pgoutput::{Cell, Change, Relation};
use crate::shape::Shape;
use crate::state::Followed;
use crate::values::Converter;

pub struct TableChanges {
    pub writer: ChangeWriter,
    /// By position, and `None` for a column that is not stored.
    converters: Vec<Option<Converter>>,
    names: Vec<String>,
}

/// Where the cells of a table's changes go.
pub struct Layout {
    /// For each cell, its column's position now, and whether that is in the key.
    cells: Vec<Option<(usize, bool)>>,
    /// The columns that were added later, with what they hold in such rows.
    defaults: Vec<(usize, String)>,
}

impl Layout {
    /// `None` if the changes do not fit what the catalog has shown.
    pub fn of(table: &Followed, relation: &Relation, transaction: &Transaction) -> Option<Self> {
        let ([before, after], shape) = (table.shapes_around(transaction), &table.shape);
        let numbers =
            before.numbers_of(after, &Vec::from_iter(relation.names.iter().map(String::as_str)))?;
        let place = |number: &Option<i16>| {
            Some((shape.position((*number)?)?, shape.key.contains(&(*number)?)))
        };
        let cells: Vec<_> = numbers.iter().map(place).collect();
        let in_identity = cells.iter().zip(&relation.are_in_identity);
        let logged_key =
            in_identity.filter(|(cell, is_in)| **is_in && matches!(cell, Some((_, true))));
        let later =
            shape.columns.iter().enumerate().filter(|(_, it)| !numbers.contains(&Some(it.number)));
        let defaults =
            later.filter_map(|(at, column)| Some((at, column.default.clone()?))).collect();
        (logged_key.count() == shape.key.len()).then_some(Self { cells, defaults })
    }
}

impl TableChanges {
    pub fn new(writer: ChangeWriter, shape: &Shape, mapping: &Mapping) -> Self {
        let converters = shape.columns.iter().enumerate().map(|(position, column)| {
            let is_key = shape.key.contains(&column.number);
            Some(Converter::new(column.ty, mapping.stored_type(position)?, is_key))
        });
        let names = shape.columns.iter().map(|column| column.name.clone()).collect();
        Self { writer, converters: converters.collect(), names }
    }

    #[inline]
    pub fn value(&mut self, position: usize, text: &[u8]) -> Result<()> {
        let Some(converter) = &mut self.converters[position] else { return Ok(()) };
        self.writer.value(position, converter.convert(text))
    }

    pub fn change(&mut self, layout: &Layout, change: &Change, time_micros: i64) -> Result<()> {
        let old_cells = || change.old.into_iter().flatten();
        let old_key = || {
            old_cells().zip(&layout.cells).filter_map(|pair| match pair {
                (Cell::Text(text), Some((position, true))) => Some((*position, text)),
                _ => None,
            })
        };
        let Some(new) = change.new else {
            self.writer.delete(time_micros);
            return old_key().try_for_each(|(position, text)| self.value(position, text));
        };
        self.writer.upsert(time_micros);
        let (mut old, mut has_moved) = (old_cells(), false);
        for (cell, place) in new.zip(&layout.cells) {
            let (was, Some((position, is_key))) = (old.next(), *place) else { continue };
            match (cell, was) {
                (Cell::Text(text), _) | (Cell::Unchanged, Some(Cell::Text(text))) => {
                    has_moved |= is_key && was.is_some_and(|was| was != Cell::Text(text));
                    self.value(position, text)?;
                }
                (Cell::Unchanged, _) => self.writer.unchanged(position),
                (Cell::Null, _) => {}
            }
        }
        for (position, text) in old_key().take_while(|_| has_moved) {
            let Some(converter) = &mut self.converters[position] else { continue };
            self.writer.old_key(position, converter.convert(text))?;
        }
        layout
            .defaults
            .iter()
            .try_for_each(|(position, text)| self.value(*position, text.as_bytes()))
    }

    /// Gives the files, and what to warn of.
    pub fn finish(self) -> Result<(Vec<StagedFile>, Vec<String>)> {
        let warnings = self.converters.iter().zip(&self.names).filter_map(|(converter, name)| {
            Some(format!("in column {name:?}, {}", converter.as_ref()?.warning?))
        });
        let warnings = warnings.collect();
        Ok((self.writer.finish()?, warnings))
    }
}
