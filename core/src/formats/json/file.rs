//! Reads each object of a JSON file as a row.

use std::sync::Arc;

use foldhash::HashMap;

use super::documents::Documents;
use super::members::{FlatNames, emptied_by_null, learn, visit_flattened};
use super::object::{Json, Member, split_object};
use super::scan::not_json;
use super::splitter::Splitter;
use crate::formats::window::{SEGMENT_BYTES, Window, line_boundary};
use crate::formats::{
    BatchBuilder, BatchReader, Cursor, Fault, Field, Flattening, Format, InputFile, Kind,
    MAX_COLUMNS, Projection, RowBatch, Span,
};
use crate::schema::is_json;
use crate::{Error, Result};

pub struct JsonFile {
    file: InputFile,
    is_array: bool,
    /// Whether its text is a rendering of another format, not the file's own.
    is_rendered: bool,
    /// The names that lead to the array of rows, if that lies inside the document.
    records: Vec<String>,
    flattened: Option<(Flattening, FlatNames)>,
}

impl JsonFile {
    /// Opens a text file, if it starts like JSON. With `allows_null`, its first row may be `null`.
    pub fn open(file: &InputFile, allows_null: bool) -> Result<Option<Self>> {
        let mut window = Window::open(file, Span::WHOLE)?;
        let starts_with_null = |window: &Window| {
            let rest = window.rest().strip_prefix(b"null");
            rest.is_some_and(|rest| rest.first().is_none_or(|byte| b"\r\n ,".contains(byte)))
        };
        let is_array = window.peek()? == Some(b'[');
        let is_json = if is_array {
            window.advance(1, 0);
            // A CSV header may start with `[id]`.
            let starts_value =
                |byte: u8| byte.is_ascii() && !byte.is_ascii_alphabetic() && byte != b'_';
            window.peek()?.is_none_or(starts_value) || starts_with_null(&window)
        } else {
            window.peek()? == Some(b'{') || (allows_null && starts_with_null(&window))
        };
        Ok(is_json.then(|| Self { is_array, is_rendered: false, ..Self::of_lines(file.clone()) }))
    }

    pub(in crate::formats) fn of_lines(file: InputFile) -> Self {
        Self { file, is_array: false, is_rendered: true, records: Vec::new(), flattened: None }
    }

    /// Has the rows be those of the array at this dotted path.
    pub fn find_rows_at(&mut self, path: &str) {
        (self.is_array, self.records) = (true, path.split('.').map(str::to_owned).collect());
    }

    /// Has objects give columns. `names` are those of the table and of the batch's earlier files, and
    /// this reads the file to add its own: a NULL in place of an object must empty all of its columns.
    pub fn flatten(&mut self, flattening: &Flattening, names: &mut FlatNames) -> Result<()> {
        let (mut documents, mut members) = (self.documents(Span::WHOLE)?, Vec::new());
        // Faults are left to the reading of the rows, which reports them in order.
        while let Ok(Some(row)) = documents.next(|text| split_object(text, 0, &mut members)) {
            let mut add = |name: &str, value: Json, _| match value {
                Json::Null => Ok(()),
                _ => learn(names, name),
            };
            if row.fault.is_none() {
                _ = visit_flattened(flattening, (&members, row.text), ("", 0), &mut add);
            }
        }
        self.flattened = Some((flattening.clone(), names.clone()));
        Ok(())
    }

    /// For a caller whose rows lie deeper in each document.
    pub fn documents(&self, span: Span) -> Result<Documents<'_>> {
        Documents::open(&self.file, span, self.is_array, &self.records)
    }
}

impl Format for JsonFile {
    fn file(&self) -> &InputFile {
        &self.file
    }

    fn header(&self) -> Option<&[Arc<Field>]> {
        None
    }

    fn read(&self, span: Span) -> Result<Box<dyn BatchReader + '_>> {
        let rows = Rows { builder: BatchBuilder::new(self.file.keeps_text), ..Rows::default() };
        Ok(Box::new(Reader {
            documents: self.documents(span)?,
            flattened: self.flattened.as_ref(),
            splitter: Splitter::default(),
            rows,
            failure: None,
        }))
    }

    fn next_boundary(&self, offset: u64) -> Result<u64> {
        line_boundary(&self.file, offset + SEGMENT_BYTES)
    }

    /// In an array, a line seldom starts with a row.
    fn is_divisible(&self) -> bool {
        !self.is_array
    }

    fn end_offset(&self) -> Result<Option<u64>> {
        let is_as_written = !self.is_array && !self.is_rendered && self.flattened.is_none();
        Ok(Some(self.file.open()?.size_bytes()).filter(|_| is_as_written))
    }
}

struct Reader<'a> {
    documents: Documents<'a>,
    flattened: Option<&'a (Flattening, FlatNames)>,
    splitter: Splitter,
    rows: Rows,
    /// What ended the reading. The rows before it are given first, since they may have faults too.
    failure: Option<Error>,
}

#[derive(Default)]
struct Rows {
    builder: BatchBuilder,
    fields: HashMap<Vec<u8>, usize>,
    wanted: Vec<bool>,
    /// The field of each member of the last row, and that row's layout.
    order: Vec<usize>,
    layout: Option<u64>,
}

impl BatchReader for Reader<'_> {
    fn next(&mut self, wanted: Projection) -> Result<Option<RowBatch>> {
        let Self { documents, flattened, splitter, rows, failure } = self;
        while failure.is_none() && !rows.builder.is_full() {
            match documents.next(|text| splitter.split(text, 0)) {
                Ok(Some(document)) => {
                    rows.builder.begin_row(document.line, document.text);
                    let added = match (document.fault, *flattened) {
                        (Some(fault), _) => Err(fault),
                        (None, Some(how)) => {
                            rows.add_flattened(how, &splitter.members, document.text, wanted)
                        }
                        (None, None) => rows.add(splitter, document.source, wanted),
                    };
                    added.unwrap_or_else(|fault| rows.builder.fail_row(fault));
                }
                Ok(None) => break,
                Err(error) => *failure = Some(error),
            }
        }
        rows.builder.finish().map(Ok).or_else(|| failure.take().map(Err)).transpose()
    }

    fn cursor(&self) -> Cursor {
        self.documents.cursor()
    }
}

impl Rows {
    fn add(&mut self, object: &Splitter, text: &[u8], wanted: Projection) -> Result<(), Fault> {
        if self.layout.take().is_none_or(|layout| Some(layout) != object.layout()) {
            self.order.clear();
            for member in &object.members {
                let likely = self.order.last().map_or(0, |last| last + 1);
                let field = self.field(&member.name(text)?, likely, wanted)?;
                self.order.push(field);
            }
        }
        self.layout = object.layout();
        for (position, member) in object.members.iter().enumerate() {
            let field = self.order[position];
            match member.plain_cell() {
                _ if !self.wanted[field] => {}
                Some((kind, span)) => self.builder.push_span(field, kind, text, span),
                None => self.push(field, member.json(text)?)?,
            }
        }
        Ok(())
    }

    fn add_flattened(
        &mut self,
        (flattening, names): &(Flattening, FlatNames),
        members: &[Member],
        text: &[u8],
        wanted: Projection,
    ) -> Result<(), Fault> {
        let mut next = 0;
        let mut push = |name: &str, value: Json| {
            let field = self.field(name.as_bytes(), next, wanted)?;
            next = field + 1;
            if self.wanted[field] { self.push(field, value) } else { Ok(()) }
        };
        visit_flattened(flattening, (members, text), ("", 0), &mut |name, value, depth| match value
        {
            Json::Null if flattening.opens(name, depth) => {
                emptied_by_null(names, name).iter().try_for_each(|name| push(name, Json::Null))
            }
            value => push(name, value),
        })
    }

    fn push(&mut self, field: usize, value: Json) -> Result<(), Fault> {
        match value {
            Json::Null => self.builder.push(field, Kind::Null, &[]),
            Json::String(text) => self.builder.push(field, Kind::JsonString, &text),
            // Python writes these.
            Json::Literal(text @ (b"NaN" | b"Infinity" | b"-Infinity")) => {
                self.builder.push(field, Kind::JsonLiteral, text);
            }
            Json::Literal(text) | Json::Nested(text) if !is_json(text) => {
                return Err(not_json(text));
            }
            Json::Literal(text) => self.builder.push(field, Kind::JsonLiteral, text),
            Json::Nested(text) => self.builder.push(field, Kind::Json, text),
        }
        Ok(())
    }

    /// Rows mostly repeat the order of the first, so one field is `likely`.
    #[inline]
    fn field(&mut self, name: &[u8], likely: usize, wanted: Projection) -> Result<usize, Fault> {
        if self.builder.fields().get(likely).is_some_and(|field| field.name.as_bytes() == name) {
            return Ok(likely);
        } else if let Some(field) = self.fields.get(name) {
            return Ok(*field);
        } else if self.fields.len() >= MAX_COLUMNS {
            return Err(Fault::too_many_columns());
        }
        let field = Field::text(String::from_utf8_lossy(name));
        self.wanted.push(wanted(&field));
        self.fields.insert(name.to_vec(), self.fields.len());
        Ok(self.builder.add_field(Arc::new(field)))
    }
}
