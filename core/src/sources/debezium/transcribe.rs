//! Reads the events of one part of a file, whatever is around them, and hands their rows on.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Arc;

use super::encoding::Encoding;
use super::event::{Event, Object};
use super::mongodb;
use super::names::{DELETED_FIELD, OP_FIELD, PATCH, op};
use super::position::SourceFields;
use super::rows::{Change, RowWriter, TableView};
use super::transcript::Entry;
use super::value::Evidence;
use super::wrapper::{Shape, embedded, shape};
use crate::formats::Fault;
use crate::formats::json::{Member, split_object};
use crate::sources::Op;
use crate::{Error, Result};

/// No sink puts more wrappers around an event.
const MAX_WRAPPERS: usize = 3;
/// A warning names no more source tables.
const MAX_TABLES: usize = 4;

/// What some events have shown, apart from their rows.
#[derive(Default)]
pub(super) struct Findings {
    pub evidence: Vec<(String, Evidence)>,
    /// The names of the first few source tables.
    pub tables: BTreeSet<String>,
    pub has_tombstones: bool,
    /// Some flattened record does not say whether it is a delete.
    pub has_bare_records: bool,
    pub moves_unchanged_cells: bool,
}

pub(super) struct Transcriber<'a> {
    table: &'a TableView<'a>,
    rows: RowWriter<'a>,
    /// The text of the converter's latest schema, and what it says.
    pub schema_text: Vec<u8>,
    schema: Arc<Encoding>,
    last_table: Vec<Vec<u8>>,
    findings: Findings,
}

/// What is known about a record from outside it.
#[derive(Clone, Copy)]
struct Around<'a> {
    line: u64,
    /// The whole of the outermost record.
    text: &'a [u8],
    /// From the file's own types.
    schema: Option<&'a Encoding>,
    /// The Kafka key, as its wrapper has it.
    key: Option<&'a [u8]>,
    cloud_event: Option<Object<'a>>,
    wrappers: usize,
}

/// Why an event was not written.
enum Failure {
    /// The event is at fault.
    Event(Fault),
    Other(Error),
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        Self::Event(fault)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

impl<'a> Transcriber<'a> {
    pub fn new(table: &'a TableView, keeps_text: bool) -> Self {
        let (schema_text, last_table, findings) = Default::default();
        let (rows, schema) = (RowWriter::new(table, keeps_text), Arc::new(Encoding::Unknown));
        Self { table, rows, schema_text, schema, last_table, findings }
    }

    /// Takes in the record that `event` has parsed, or else its fault.
    pub fn add(
        &mut self,
        line: u64,
        text: &[u8],
        event: Result<&Event, Fault>,
        schema: Option<&Encoding>,
    ) -> Result<()> {
        let around = Around { line, text, schema, key: None, cloud_event: None, wrappers: 0 };
        match event.map_err(Failure::from).and_then(|event| self.record(event, text, around)) {
            Ok(()) => Ok(()),
            Err(Failure::Event(fault)) => self.rows.refuse(line, text, fault),
            Err(Failure::Other(error)) => Err(error),
        }
    }

    /// The entries that are complete.
    pub fn take_entries(&mut self) -> Vec<Entry> {
        std::mem::take(&mut self.rows.entries)
    }

    pub fn finish(mut self) -> Result<(Vec<Entry>, Findings)> {
        self.rows.flush()?;
        let (evidence, moves_unchanged_cells) =
            (self.rows.evidence().collect(), self.rows.moves_unchanged_cells);
        Ok((self.rows.entries, Findings { evidence, moves_unchanged_cells, ..self.findings }))
    }

    fn record(&mut self, event: &Event, text: &[u8], around: Around) -> Result<(), Failure> {
        let (schema_text, Some(record)) = event.record(text) else {
            self.findings.has_tombstones = true;
            return Ok(());
        };
        let own_schema = schema_text.map(|text| self.connect_schema(text)).transpose()?;
        let payload_schema =
            around.schema.and_then(|it| it.member(b"payload")).filter(|_| !record.has("payload"));
        let schema = own_schema.as_deref().or(payload_schema).or(around.schema);
        let around = Around { schema, ..around };
        let has_key = || {
            let has_none = self.table.definition.settings.key.is_empty();
            (!has_none).then(|| record.names().any(|name| self.table.is_key(name)))
        };
        let source = || SourceFields::of_envelope(Object { members: &event.source.members, text });
        match around.cloud_event.and_then(|outer| Some((outer, outer.word("iodebeziumop")?))) {
            Some((outer, op)) => {
                self.envelope(event, record, op, &SourceFields::of_cloud_event(outer), around)
            }
            None => match shape(record, has_key)? {
                Shape::Envelope(op) => self.envelope(event, record, op, &source(), around),
                Shape::Flattened => self.flattened(record, around),
                Shape::Wrapper(name, inner) => self.wrapper(record, name, inner, around),
                Shape::Other => Ok(()),
            },
        }
    }

    fn connect_schema(&mut self, text: &[u8]) -> Result<Arc<Encoding>, Fault> {
        if self.schema_text != text {
            let schema = serde_json::from_slice(text)
                .map_err(|_| Fault::new("the event's schema is not JSON"))?;
            self.schema = Encoding::of_connect(&schema).into();
            text.clone_into(&mut self.schema_text);
        }
        Ok(self.schema.clone())
    }

    fn wrapper(
        &mut self,
        record: Object,
        name: &str,
        inner: Option<Cow<[u8]>>,
        around: Around,
    ) -> Result<(), Failure> {
        if around.wrappers == MAX_WRAPPERS {
            return Err(Fault::new("the event is inside too many wrappers").into());
        }
        let cloud_event = Some(record).filter(|record| record.has("specversion"));
        // A truncate's CloudEvent may have no data.
        let none: &[u8] = if cloud_event.is_some() { b"{}" } else { b"null" };
        let (inner, mut event) = (inner.unwrap_or(none.into()), Event::default());
        event.parse(&inner, &self.schema_text).map_err(Fault::from)?;
        let schema = around
            .schema
            .and_then(|it| it.member(name.as_bytes()))
            .filter(|it| it.fields().is_some());
        let key = record.get("key").or(around.key);
        self.record(
            &event,
            &inner,
            Around { schema, key, cloud_event, wrappers: around.wrappers + 1, ..around },
        )
    }

    fn flattened(&mut self, row: Object, around: Around) -> Result<(), Failure> {
        let deleted = row.word(DELETED_FIELD).filter(|flag| !matches!(op(flag), Ok(Op::Upsert)));
        let code = deleted.or_else(|| row.word(OP_FIELD));
        self.findings.has_bare_records |= code.is_none() && !row.has(DELETED_FIELD);
        let source = SourceFields::of_flattened(row);
        if self.take_other_op(code.unwrap_or_default(), &source)? {
            return Ok(());
        }
        let is_delete = code.map(op).transpose()? == Some(Op::Delete);
        let change = Change {
            op: code.unwrap_or_default(),
            is_delete,
            row,
            before: None,
            is_flattened: true,
            is_plain: false,
        };
        self.rows.set_schema(around.schema.and_then(Encoding::fields))?;
        Ok(self.rows.write(around.line, around.text, source.stamp(change.op == b"r"), &change)?)
    }

    fn envelope(
        &mut self,
        event: &Event,
        record: Object,
        code: &[u8],
        source: &SourceFields,
        around: Around,
    ) -> Result<(), Failure> {
        if self.take_other_op(code, source)? {
            return Ok(());
        }
        let (is_delete, stamp) = (op(code)? == Op::Delete, source.stamp(code == b"r"));
        let side = if is_delete { "before" } else { "after" };
        let schema_of = |side: &str| around.schema?.member(side.as_bytes())?.fields();
        let (mut members, mut document_members) = (Vec::new(), Vec::new());
        let before = match record.get("before") {
            Some(text @ [b'{', ..]) if matches!(code, b"u" | b"d") => {
                Some(match &event.before.members[..] {
                    [] => split(text, &mut members)?,
                    members => Object { members, ..record },
                })
            }
            _ => None,
        };
        let mut change = Change {
            op: code,
            is_delete,
            row: record,
            before: None,
            is_flattened: false,
            is_plain: false,
        };
        let (mut document, mut schema) = (None, schema_of("after").or_else(|| schema_of("before")));
        match (record.get(side), before) {
            (_, Some(before)) if is_delete => change.row = before,
            (Some([b'{', ..]), _) => {
                (change.row, change.before) =
                    (Object { members: &event.after.members, ..record }, before)
            }
            _ => {
                let Document { text, is_mongodb, is_patch } =
                    document.insert(find_row(record, side, source, around.key)?);
                (change.row, change.is_plain) = (split(text, &mut document_members)?, *is_mongodb);
                change.op = if *is_patch { PATCH } else { code };
                schema = schema.filter(|_| is_delete && !*is_mongodb);
            }
        }
        self.rows.set_schema(schema)?;
        self.rows.write(around.line, around.text, stamp, &change)?;
        Ok(())
    }

    /// Notes the event's table, and deals with a truncate or a message. Says whether it was one.
    fn take_other_op(&mut self, code: &[u8], source: &SourceFields) -> Result<bool> {
        if code == b"m" {
            return Ok(true);
        }
        let parts = source.table.iter().flatten().filter(|part| !part.is_empty());
        if source.table[2].is_some()
            && !parts.clone().eq(&self.last_table)
            && self.findings.tables.len() < MAX_TABLES
        {
            self.last_table = parts.map(|part| part.to_vec()).collect();
            let name = self.last_table.join(&b'.');
            self.findings.tables.insert(String::from_utf8_lossy(&name).into_owned());
        }
        if code == b"t" {
            self.rows.flush()?;
            self.rows.entries.push(Entry::Truncate(source.stamp(false)));
        }
        Ok(code == b"t")
    }
}

/// A row that is not an object in the event itself.
struct Document {
    text: Vec<u8>,
    is_mongodb: bool,
    /// It has only the key and the fields that changed.
    is_patch: bool,
}

/// Finds the row in a string of JSON, or else in the Kafka key.
fn find_row(
    record: Object,
    side: &str,
    source: &SourceFields,
    key: Option<&[u8]>,
) -> Result<Document, Fault> {
    let is_mongodb = source.connector == Some(b"mongodb") || record.has("updateDescription");
    if let Some(text) = record.get(side).map(embedded).transpose()?.flatten() {
        let is_mongodb = is_mongodb || source.connector.is_none();
        let text = if is_mongodb { mongodb::plain(&text)? } else { text.into_owned() };
        return Ok(Document { text, is_mongodb, is_patch: false });
    }
    let key = key
        .map(embedded)
        .transpose()?
        .flatten()
        .map(|key| key_row(&key, is_mongodb))
        .transpose()?
        .flatten();
    match (key, record.get("updateDescription").filter(|it| it.starts_with(b"{"))) {
        (Some(text), _) if side == "before" => Ok(Document { text, is_mongodb, is_patch: false }),
        (Some(key), Some(update)) => Ok(Document { text: mongodb::patch(key, update)?, is_mongodb, is_patch: true }),
        _ if is_mongodb => Err(Fault::new(format!("the event has no {side}, so its _id is unknown")).with_remedy(
            "have the sink keep the Kafka key, or set the connector's capture.mode to change_streams_update_full_with_pre_image",
        )),
        _ if side == "before" => Err(Fault::new("the delete has no before, so its key is unknown")
            .with_remedy("give the source table a primary key, or REPLICA IDENTITY FULL")),
        _ => Err(Fault::new("the event's after is not an object")),
    }
}

/// The key's columns, out of a Kafka key with a schema or without.
fn key_row(key: &[u8], is_mongodb: bool) -> Result<Option<Vec<u8>>, Fault> {
    let mut members = Vec::new();
    let outer = split(key, &mut members)?;
    let key = outer
        .get("payload")
        .filter(|it| it.starts_with(b"{") && outer.has("schema"))
        .unwrap_or(key);
    if is_mongodb { mongodb::key_row(split(key, &mut Vec::new())?) } else { Ok(Some(key.to_vec())) }
}

fn split<'a>(text: &'a [u8], members: &'a mut Vec<Member>) -> Result<Object<'a>, Fault> {
    split_object(text, 0, members)?;
    Ok(Object { members, text })
}
