//! Makes columns of the members of objects, and does so for the structs of formats that have types.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::{is_null, nullif};
use arrow::datatypes::DataType;

use super::{
    BatchReader, Column, Cursor, Field, Format, InputFile, Projection, RowBatch, Span, ValueType,
    Values,
};
use crate::Result;
use crate::schema::column_key;

#[derive(Clone, Debug, Default)]
pub struct Flattening {
    pub levels: u8,
    /// The [keys](column_key) of the objects that stay one column.
    pub whole: BTreeSet<String>,
}

impl Flattening {
    /// Between the name of an object and that of a member.
    pub(super) const SEPARATOR: &str = "__";

    /// Whether an object of this name, inside `depth` others, gives columns.
    pub(super) fn opens(&self, name: &str, depth: usize) -> bool {
        depth < usize::from(self.levels) && !self.whole.contains(&column_key(name))
    }
}

/// A file with a header, whose structs are given as their members.
pub struct Flattened {
    inner: Box<dyn Format>,
    fields: Vec<Arc<Field>>,
    /// For each of those, the inner field that it lies in, and the way to it through the structs.
    origins: Vec<(Arc<Field>, Vec<usize>)>,
}

impl Flattened {
    /// Gives `inner` itself if it has no struct to open.
    pub fn over(inner: Box<dyn Format>, flattening: &Flattening) -> Box<dyn Format> {
        let (mut fields, mut origins) = (Vec::new(), Vec::new());
        for outer in inner.header().unwrap_or_default() {
            add_members(flattening, Field::clone(outer), Vec::new(), &mut |field, way| {
                fields.push(field);
                origins.push((outer.clone(), way));
            });
        }
        if origins.iter().all(|(_, way)| way.is_empty()) {
            return inner;
        }
        Box::new(Self { inner, fields: Field::header(fields), origins })
    }

    /// The fields that lie in an inner one, each with the way to it.
    fn members(&self, outer: &Field) -> impl Iterator<Item = (&Arc<Field>, &[usize])> {
        let start = self.origins.partition_point(|(it, _)| it.index < outer.index);
        let end = self.origins.partition_point(|(it, _)| it.index <= outer.index);
        (start..end).map(|at| (&self.fields[at], &self.origins[at].1[..]))
    }
}

fn add_members(
    flattening: &Flattening,
    field: Field,
    way: Vec<usize>,
    add: &mut dyn FnMut(Field, Vec<usize>),
) {
    match field.value_type.as_ref().map(|it| it.arrow.data_type()) {
        Some(DataType::Struct(members)) if flattening.opens(&field.name, way.len()) => {
            for (position, member) in members.iter().enumerate() {
                let name = [field.name.as_str(), member.name()].join(Flattening::SEPARATOR);
                let member =
                    Field { value_type: Some(ValueType::new(member.clone())), ..Field::text(name) };
                add_members(flattening, member, [&way[..], &[position]].concat(), add);
            }
        }
        _ => add(field, way),
    }
}

impl Format for Flattened {
    fn file(&self) -> &InputFile {
        self.inner.file()
    }

    fn header(&self) -> Option<&[Arc<Field>]> {
        Some(&self.fields)
    }

    fn read(&self, span: Span) -> Result<Box<dyn BatchReader + '_>> {
        Ok(Box::new(Reader { file: self, inner: self.inner.read(span)? }))
    }

    fn row_count(&self, span: Span) -> Option<u64> {
        self.inner.row_count(span)
    }

    fn next_boundary(&self, offset: u64) -> Result<u64> {
        self.inner.next_boundary(offset)
    }

    fn is_divisible(&self) -> bool {
        self.inner.is_divisible()
    }

    fn cuts_times(&self, field: &Field) -> Result<bool> {
        let is_time =
            field.value_type.as_ref().is_some_and(|it| it.arrow.data_type().is_temporal());
        match field.index.and_then(|at| self.origins.get(at)) {
            Some((outer, way)) if is_time || way.is_empty() => self.inner.cuts_times(outer),
            _ => Ok(false),
        }
    }

    fn avro_schema(&self) -> Option<&str> {
        self.inner.avro_schema()
    }
}

struct Reader<'a> {
    file: &'a Flattened,
    inner: Box<dyn BatchReader + 'a>,
}

impl BatchReader for Reader<'_> {
    fn next(&mut self, wanted: Projection) -> Result<Option<RowBatch>> {
        let has_wanted = |outer: &Field| self.file.members(outer).any(|(field, _)| wanted(field));
        let Some(mut batch) = self.inner.next(&has_wanted)? else { return Ok(None) };
        for outer in std::mem::take(&mut batch.columns) {
            for (field, way) in self.file.members(&outer.field).filter(|(field, _)| wanted(field)) {
                let values = match &outer.values {
                    Values::Typed(array) => {
                        Values::Typed(way.iter().try_fold(array.clone(), member)?)
                    }
                    text => text.clone(),
                };
                batch.columns.push(Column { field: field.clone(), values });
            }
        }
        Ok(Some(batch))
    }

    fn cursor(&self) -> Cursor {
        self.inner.cursor()
    }
}

/// Where a struct is NULL, the array of its member may hold anything.
fn member(array: ArrayRef, position: &usize) -> Result<ArrayRef> {
    let Some(member) = array.as_struct_opt().map(|it| it.column(*position)) else {
        return Ok(array);
    };
    if array.null_count() == 0 || member.data_type().is_null() {
        return Ok(member.clone());
    }
    Ok(nullif(member, &is_null(&array)?)?)
}
