//! Writes the rows of events as batches of text, with every value decoded.

use std::collections::HashMap as StdHashMap;
use std::sync::Arc;

use foldhash::HashMap;

use super::encoding::{Encoding, FieldSchema};
use super::event::Object;
use super::names::{DELETED_FIELD, MOVED_IN_FIELD, OLD_KEY_PREFIX, OP_FIELD};
use super::placeholder::{DEFAULT_PLACEHOLDER, Placeholder};
use super::position::Stamp;
use super::transcript::{EncodedRows, Entry};
use super::value::{Decoder, Evidence, stays_as_it_is};
use crate::Result;
use crate::config::Definition;
use crate::formats::json::{Json, Member};
use crate::formats::{BatchBuilder, Fault, Field, Kind, MAX_COLUMNS};
use crate::schema::{Origin, Type, column_key};

/// The builder's first fields, before those of the source table.
const OP: usize = 0;
const MOVED_IN: usize = 1;

/// The table, arranged for looking up names.
pub(super) struct TableView<'a> {
    pub definition: &'a Definition,
    positions: StdHashMap<String, usize>,
}

/// One change, as an event gives it.
pub(super) struct Change<'a> {
    /// Empty for a flattened record that gives none.
    pub op: &'a [u8],
    pub is_delete: bool,
    pub row: Object<'a>,
    /// The row before an update.
    pub before: Option<Object<'a>>,
    pub is_flattened: bool,
    /// Nothing in it is encoded, although it has no schema.
    pub is_plain: bool,
}

struct Column {
    /// As the events have it.
    name: Vec<u8>,
    /// Under the current schema.
    encoding: Encoding,
    /// The source column's default, as JSON text.
    default: Option<String>,
    stored_type: Option<Type>,
    is_key: bool,
    is_order: bool,
    is_excluded: bool,
    /// The builder's field for the values that it had before an update.
    old_key: Option<usize>,
    evidence: Evidence,
}

pub(super) struct RowWriter<'a> {
    table: &'a TableView<'a>,
    builder: BatchBuilder,
    stamps: Vec<Stamp>,
    /// By the builder's fields. Those that are no column of the source have none.
    columns: Vec<Option<Column>>,
    by_name: HashMap<Vec<u8>, usize>,
    schema: Option<Arc<[FieldSchema]>>,
    placeholder: Placeholder,
    decoder: Decoder,
    pub entries: Vec<Entry>,
    /// Whether some row that changed its key also has a placeholder.
    pub moves_unchanged_cells: bool,
}

impl<'a> TableView<'a> {
    pub fn new(definition: &'a Definition) -> Self {
        Self { definition, positions: definition.schema.positions() }
    }

    pub fn stored_type(&self, name: &str) -> Option<Type> {
        let column = &self.definition.schema.columns[*self.positions.get(&column_key(name))?];
        (column.origin != Origin::Pending).then_some(column.ty)
    }

    pub fn is_key(&self, name: &[u8]) -> bool {
        is_among(&self.definition.settings.key, &String::from_utf8_lossy(name))
    }
}

fn is_among<'a>(names: impl IntoIterator<Item = &'a String>, name: &str) -> bool {
    let key = column_key(name);
    names.into_iter().any(|other| column_key(other) == key)
}

impl<'a> RowWriter<'a> {
    pub fn new(table: &'a TableView, keeps_text: bool) -> Self {
        let mut builder = BatchBuilder::new(keeps_text);
        for name in [OP_FIELD, MOVED_IN_FIELD] {
            builder.add_field(Field::text(name).into());
        }
        let placeholder = Placeholder::new(
            table.definition.settings.unchanged.as_deref().unwrap_or(DEFAULT_PLACEHOLDER),
        );
        let (stamps, by_name, schema, decoder, entries, moves_unchanged_cells) = Default::default();
        Self {
            table,
            builder,
            stamps,
            columns: vec![None, None],
            by_name,
            schema,
            placeholder,
            decoder,
            entries,
            moves_unchanged_cells,
        }
    }

    /// Ends the batch of rows so far.
    pub fn flush(&mut self) -> Result<()> {
        if let Some(batch) = self.builder.finish() {
            self.entries
                .push(Entry::Rows(EncodedRows::new(batch, std::mem::take(&mut self.stamps))?));
        }
        Ok(())
    }

    pub fn evidence(&self) -> impl Iterator<Item = (String, Evidence)> {
        self.columns
            .iter()
            .flatten()
            .map(|it| (String::from_utf8_lossy(&it.name).into_owned(), it.evidence))
    }

    /// Sets the schema of the rows that follow. A batch has one type for each field, so it ends here.
    pub fn set_schema(&mut self, schema: Option<&Arc<[FieldSchema]>>) -> Result<()> {
        let is_same = match (schema, &self.schema) {
            (Some(new), Some(old)) if Arc::ptr_eq(new, old) => return Ok(()),
            (new, old) => new == old.as_ref(),
        };
        self.schema = schema.cloned();
        if !is_same {
            self.flush()?;
            (0..self.columns.len()).for_each(|field| self.describe(field));
        }
        Ok(())
    }

    /// Brings a column's encoding in line with the current schema.
    fn describe(&mut self, field: usize) {
        let Some(column) = &mut self.columns[field] else { return };
        let (name, settings) =
            (String::from_utf8_lossy(&column.name), &self.table.definition.settings);
        let implied = Encoding::implied(&name, column.stored_type, settings);
        let described = self.schema.iter().flat_map(|it| it.iter()).find(|it| it.name == name);
        column.encoding =
            described.map_or(implied.clone(), |it| it.encoding.beside(&implied, settings));
        column.default = described.and_then(|it| it.default.clone());
        let described = column.encoding.described();
        for field in [field].into_iter().chain(column.old_key) {
            let plain = Field::text(&self.builder.fields()[field].name);
            self.builder.replace_field(field, Field { described, ..plain });
        }
    }

    /// Adds a row for an event that cannot be applied.
    pub fn refuse(&mut self, line: u64, text: &[u8], fault: Fault) -> Result<()> {
        self.begin_row(line, text, Stamp::default())?;
        self.builder.fail_row(fault);
        Ok(())
    }

    pub fn write(&mut self, line: u64, text: &[u8], stamp: Stamp, change: &Change) -> Result<()> {
        self.begin_row(line, text, stamp)?;
        self.builder.push(OP, Kind::JsonLiteral, change.op);
        self.write_cells(change).unwrap_or_else(|fault| self.builder.fail_row(fault));
        Ok(())
    }

    fn begin_row(&mut self, line: u64, text: &[u8], stamp: Stamp) -> Result<()> {
        if self.builder.is_full() {
            self.flush()?;
        }
        self.builder.begin_row(line, text);
        self.stamps.push(stamp);
        Ok(())
    }

    fn write_cells(&mut self, change: &Change) -> Result<(), Fault> {
        let (Object { members, text }, mut field) = (change.row, MOVED_IN);
        let (mut has_placeholder, mut has_moved) = (false, false);
        for member in members {
            let name = member.name(text)?;
            if change.is_flattened
                && [OP_FIELD, DELETED_FIELD].iter().any(|it| it.as_bytes() == &*name)
            {
                continue;
            }
            field = self.field(&name, field + 1)?;
            let Some(column) = &self.columns[field] else { continue };
            let plain_cell = member.plain_cell().filter(|(kind, span)| {
                !(change.is_delete || column.is_key || column.is_excluded)
                    && self.placeholder.is_longer_than(span.len())
                    && stays_as_it_is(*kind, &text[span.clone()], &column.encoding, column.evidence)
            });
            if let Some((kind, span)) = plain_cell {
                self.builder.push_span(field, kind, text, span);
                continue;
            }
            let (json, raw) = (member.json(text)?, &text[member.value.clone()]);
            if change.is_delete
                && !column.is_key
                && (!column.is_order || column.is_filler(&json, raw))
            {
                continue;
            } else if column.is_excluded {
                self.builder.push(field, Kind::Null, &[]);
            } else if self.placeholder.is(&json) {
                has_placeholder = true;
                self.builder.push(field, Kind::Unchanged, &[]);
            } else {
                has_moved |= column.is_key
                    && change.before.is_some_and(|it| {
                        old_value(it, &name).is_some_and(|old| it.text[old.value.clone()] != *raw)
                    });
                self.push(field, field, &json, change.is_plain)?;
            }
        }
        if let Some(before) = change.before.filter(|_| has_moved) {
            self.write_old_key(before, change.is_plain)?;
        }
        // The connector sends a change of the source's key as a delete and a create.
        let has_moved_in = has_placeholder && change.op == b"c";
        if has_moved_in {
            self.builder.push(MOVED_IN, Kind::JsonLiteral, b"true");
        }
        self.moves_unchanged_cells |= has_moved_in || (has_placeholder && has_moved);
        Ok(())
    }

    fn write_old_key(&mut self, before: Object, is_plain: bool) -> Result<(), Fault> {
        for field in 0..self.columns.len() {
            let Some(column) = self.columns[field].as_mut().filter(|column| column.is_key) else {
                continue;
            };
            let Some(json) =
                old_value(before, &column.name).map(|it| it.json(before.text)).transpose()?
            else {
                continue;
            };
            let is_new = column.old_key.is_none();
            let old_key = *column.old_key.get_or_insert_with(|| {
                let plain = Field::text(format!(
                    "{OLD_KEY_PREFIX}{}",
                    String::from_utf8_lossy(&column.name)
                ));
                self.builder
                    .add_field(Field { described: column.encoding.described(), ..plain }.into())
            });
            self.columns.extend(is_new.then_some(None));
            if !self.placeholder.is(&json) {
                self.push(field, old_key, &json, is_plain)?;
            }
        }
        Ok(())
    }

    /// Decodes a value of the column at `field`, and adds it to the builder's field `to`.
    #[inline]
    fn push(&mut self, field: usize, to: usize, json: &Json, is_plain: bool) -> Result<(), Fault> {
        let Some(Column { name, encoding, evidence, .. }) = &mut self.columns[field] else {
            return Ok(());
        };
        let is_bytes = matches!(encoding, Encoding::Bytes(_));
        let encoding = if is_plain && !is_bytes { &Encoding::Plain } else { &*encoding };
        let decoded = self.decoder.decode(json, encoding, evidence);
        let (kind, text) =
            decoded.map_err(|fault| fault.in_column(&String::from_utf8_lossy(name)))?;
        self.builder.push(to, kind, text);
        Ok(())
    }

    /// Events mostly repeat the order of the first, so one field is `likely`.
    #[inline]
    fn field(&mut self, name: &[u8], likely: usize) -> Result<usize, Fault> {
        if self
            .columns
            .get(likely)
            .and_then(Option::as_ref)
            .is_some_and(|column| is_same_name(&column.name, name))
        {
            return Ok(likely);
        } else if let Some(field) = self.by_name.get(name) {
            return Ok(*field);
        } else if self.by_name.len() >= MAX_COLUMNS {
            return Err(Fault::too_many_columns());
        }
        let (text, settings) = (String::from_utf8_lossy(name), &self.table.definition.settings);
        let field = self.builder.add_field(Field::text(&*text).into());
        self.by_name.insert(name.to_vec(), field);
        self.columns.push(Some(Column {
            name: name.to_vec(),
            encoding: Encoding::Unknown,
            default: None,
            stored_type: self.table.stored_type(&text),
            is_key: is_among(&settings.key, &text),
            is_order: is_among(&settings.order_by, &text),
            is_excluded: is_among(&settings.exclude, &text),
            old_key: None,
            evidence: Evidence::default(),
        }));
        self.describe(field);
        Ok(field)
    }
}

/// Most names are short enough to compare as two numbers, which is quicker than a call to `memcmp`.
#[inline(always)]
fn is_same_name(a: &[u8], b: &[u8]) -> bool {
    match a.len() {
        8..=16 if a.len() == b.len() => {
            a.first_chunk::<8>() == b.first_chunk() && a.last_chunk::<8>() == b.last_chunk()
        }
        _ => a == b,
    }
}

fn old_value<'a>(before: Object<'a>, name: &[u8]) -> Option<&'a Member> {
    before.members.iter().find(|member| member.name(before.text).is_ok_and(|other| *other == *name))
}

impl Column {
    /// Whether it is what a delete has in a NOT NULL column that the source did not log: zero, or the
    /// column's default. As the `order_by` value, it would get the delete ignored as too old.
    fn is_filler(&self, json: &Json, raw: &[u8]) -> bool {
        let is_zero = |text: &[u8]| text.iter().all(|byte| b"0.".contains(byte));
        self.default.as_ref().is_some_and(|default| default.as_bytes() == raw)
            || match json {
                Json::Literal(text) => is_zero(text),
                Json::String(text) => {
                    is_zero(text) || **text == *b"AA==" || text.starts_with(b"1970-01-01")
                }
                Json::Null | Json::Nested(_) => false,
            }
    }
}
