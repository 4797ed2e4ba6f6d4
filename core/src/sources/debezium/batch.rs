//! Transcribes each file of a batch, and then settles what takes all of its events.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::arrow_schema;
use super::commit_time::CommitClock;
use super::event::Event;
use super::failover::Log;
use super::names::{ORDER, stores_positions};
use super::rows::TableView;
use super::transcribe::{Findings, Transcriber};
use super::transcript::{Entry, Transcript};
use super::value::{Evidence, ambiguous_unit};
use crate::Result;
use crate::error::Message;
use crate::formats::json::JsonFile;
use crate::formats::json::write::{close, write_string, write_value};
use crate::formats::segment::{Pass, Segments};
use crate::formats::{Column, Content, Cursor, Fault, Format, Kind, RowBatch, Span, Values};
use crate::schema::{TimeUnit, is_json};
use crate::sources::{ChangeFile, Context, Feed};

/// An event's row is small, so a thread takes more of these than of other text.
const EXTRA_SEGMENT_BYTES: u64 = 6 << 20;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct State {
    log: Log,
    /// Release 0.1.0 stored what is inside arrays and structs as the events had it.
    decodes_nested_values: bool,
    /// The first source table whose events were applied.
    table: Option<String>,
    /// Only a table with history has this kept.
    #[serde(skip_serializing_if = "Option::is_none")]
    clock: Option<CommitClock>,
}

/// A file whose rows are known, and whose order is not yet.
enum Opened {
    Events(Box<Transcript>, Findings),
    /// Flattened records in CSV, which need no decoding.
    Rows(Box<dyn Format>),
}

/// Adds a feed for each file until one is refused.
pub(super) fn open(
    context: &mut Context,
    files: &[ChangeFile],
    feeds: &mut Vec<Feed>,
) -> Result<()> {
    let (table, mut state) = (TableView::new(context.table), context.state::<State>());
    let settings = &table.definition.settings;
    if !stores_positions(settings) {
        state.log = Log::default();
    } else if !context.request.meets_rows {
        state.log.expect_snapshot();
    }
    let mut opened = Vec::new();
    let outcome = files.iter().try_for_each(|file| {
        let one = open_file(context, &table, file, &mut state.log)?;
        if let Opened::Events(_, findings) = &one {
            judge_columns(context, file, &table, findings, &mut state.decodes_nested_values)?;
        }
        opened.push(one);
        Ok(())
    });
    warn_of_batch(context, &opened, &mut state.table);
    let follows_positions = ORDER.get(&settings.source_settings, "") != Some("file");
    if state.log.settle() && (follows_positions || stores_positions(settings)) {
        let warning = "the source's log starts again at a lower position, as after a failover; by the \
                       database's clock, the events after that are taken to be the newer ones";
        context.warnings.push(warning.to_owned());
    }
    let log = Arc::new(state.log.clone());
    let (mut placer, mut clock) = (log.placer(), state.clock.unwrap_or_default());
    for (one, file) in opened.into_iter().zip(files) {
        let feed = Feed { default_op: file.op.unwrap_or_default(), ..Feed::default() };
        feeds.push(match one {
            Opened::Rows(rows) => Feed { rows: Some(rows), ..feed },
            Opened::Events(mut transcript, Findings { moves_unchanged_cells, .. }) => {
                let truncates = transcript.place(&log, &mut placer, &mut clock)?;
                let (rows, is_shuffled) = (Some(transcript as _), placer.is_shuffled);
                Feed {
                    rows,
                    truncates,
                    follows_positions,
                    is_shuffled,
                    moves_unchanged_cells,
                    ..feed
                }
            }
        });
    }
    state.clock = settings.keep_history.then_some(clock);
    let has_state = state.decodes_nested_values || state.table.is_some() || state.clock.is_some();
    if stores_positions(settings) || has_state {
        let log = if stores_positions(settings) { state.log } else { Log::default() };
        let is_essential = log.has_failed_over();
        context.set_state(&State { log, ..state }, is_essential)?;
    }
    outcome
}

fn open_file(
    context: &mut Context,
    table: &TableView,
    file: &ChangeFile,
    log: &mut Log,
) -> Result<Opened> {
    let mut json = None;
    let format: Option<Box<dyn Format>> = match context.unpack(file)? {
        Content::Typed(format) => Some(format),
        Content::Text(text) => {
            json = JsonFile::open(&text, true)?;
            json.is_none()
                .then(|| context.open_csv(file, text, context.csv_options()))
                .transpose()?
                .map(|it| Box::new(it) as _)
        }
    };
    let header = format.as_ref().and_then(|format| format.header()).unwrap_or_default();
    let is_typed = header.iter().any(|field| field.value_type.is_some());
    let has = |name: &str| header.iter().any(|field| field.name == name);
    let has_key = header.iter().any(|field| table.is_key(field.name.as_bytes()));
    let has_events = (has("op") && has("after")) || (has("value") && !has_key);
    let format = match format {
        Some(format) if !is_typed && !has_events => return Ok(Opened::Rows(format)),
        format => format,
    };
    let (host, settings) = (context.host, &table.definition.settings);
    let transcript =
        Transcript::new(file.input(), context.scratch.new_path(host)?, is_typed, settings);
    let room_bytes = context.scratch.room_bytes(host);
    let mut output = Output { file, transcript, room_bytes, log, findings: Findings::default() };
    if let Some(json) = &json {
        let lanes = if json.is_divisible() { crate::formats::lanes::lanes(host) } else { 1 };
        let mut pass = JsonPass { json, table, keeps_text: file.skip_bad_rows };
        let mut segments = Segments::new(Span::WHOLE, lanes);
        while let Some((span, (entries, findings))) = segments.next(&mut pass)? {
            output.add_findings(findings);
            output.append(entries, span.from.line)?;
        }
    } else if let Some(format) = &format {
        transcribe_columns(&**format, table, &mut output)?;
    }
    context.scratch.count(output.transcript.size_bytes());
    Ok(Opened::Events(Box::new(output.transcript), output.findings))
}

/// Takes a file's entries, in order.
struct Output<'a> {
    file: &'a ChangeFile,
    transcript: Transcript,
    room_bytes: u64,
    log: &'a mut Log,
    findings: Findings,
}

impl Output<'_> {
    fn append(&mut self, entries: Vec<Entry>, first_line: u64) -> Result<()> {
        for entry in entries {
            match &entry {
                Entry::Rows(rows) => rows.stamps.iter().for_each(|stamp| self.log.observe(stamp)),
                Entry::Truncate(stamp) => self.log.observe(stamp),
            }
            self.transcript.append(entry, first_line)?;
        }
        if self.transcript.size_bytes() > self.room_bytes {
            let limit = bytesize::ByteSize(self.room_bytes);
            let cause = format!("its rows take more than the limit of {limit} of scratch disk");
            return Err(self.file.input().refuse(cause).with_remedy("split it"));
        }
        Ok(())
    }

    fn add_findings(&mut self, findings: Findings) {
        let all = &mut self.findings;
        all.evidence.extend(findings.evidence);
        all.tables.extend(findings.tables);
        all.has_tombstones |= findings.has_tombstones;
        all.has_bare_records |= findings.has_bare_records;
        all.moves_unchanged_cells |= findings.moves_unchanged_cells;
    }
}

/// Transcribes JSON, on all cores.
struct JsonPass<'a> {
    json: &'a JsonFile,
    table: &'a TableView<'a>,
    keeps_text: bool,
}

impl JsonPass<'_> {
    fn transcribe(&self, span: Span) -> Result<(Cursor, (Vec<Entry>, Findings))> {
        let (mut documents, mut event) = (self.json.documents(span)?, Event::default());
        let mut transcriber = Transcriber::new(self.table, self.keeps_text);
        while let Some(document) =
            documents.next(|text| event.parse(text, &transcriber.schema_text))?
        {
            let event = document.fault.map_or(Ok(&event), Err);
            transcriber.add(document.line - span.from.line, document.text, event, None)?;
        }
        Ok((documents.cursor(), transcriber.finish()?))
    }
}

impl Pass for JsonPass<'_> {
    type Segment = (Vec<Entry>, Findings);

    fn stop(&self, offset: u64) -> Result<u64> {
        self.json.next_boundary(offset + EXTRA_SEGMENT_BYTES)
    }

    fn attempt(&self, span: Span) -> Option<(Cursor, Self::Segment)> {
        self.transcribe(span).ok()
    }

    fn take(&mut self, span: Span) -> Result<(Cursor, Self::Segment)> {
        self.transcribe(span)
    }
}

/// Transcribes a format that has columns, by way of each record's JSON.
fn transcribe_columns(format: &dyn Format, table: &TableView, output: &mut Output) -> Result<()> {
    let schema = arrow_schema::of_header(format.header().unwrap_or_default(), format.avro_schema());
    let mut transcriber = Transcriber::new(table, output.file.skip_bad_rows);
    let (mut reader, mut event, mut text) =
        (format.read(Span::WHOLE)?, Event::default(), Vec::new());
    while let Some(batch) = reader.next(&|_| true)? {
        let mut faults = batch.faults.iter().peekable();
        for row in 0..batch.len() {
            let parsed = match faults.next_if(|(at, _)| *at == row) {
                Some((_, fault)) => Err(fault.clone()),
                None => {
                    write_record(&mut text, &batch, row).and_then(|()| Ok(event.parse(&text, &[])?))
                }
            };
            transcriber.add(
                batch.places.get(row).number(),
                &text,
                parsed.map(|_| &event),
                Some(&schema),
            )?;
        }
        output.append(transcriber.take_entries(), 0)?;
    }
    let (entries, findings) = transcriber.finish()?;
    output.add_findings(findings);
    output.append(entries, 0)
}

fn write_record(out: &mut Vec<u8>, batch: &RowBatch, row: usize) -> Result<(), Fault> {
    out.clear();
    out.push(b'{');
    for Column { field, values } in &batch.columns {
        write_string(out, &field.name);
        out.push(b':');
        match (values, &field.value_type) {
            (Values::Typed(array), Some(ty)) => write_value(out, &ty.arrow, array, row, None)
                .map_err(|_| Fault::new("the value is out of range").in_column(&field.name))?,
            (Values::Text(cells), _) => match cells.get(row) {
                (Kind::Csv, text) if text.starts_with(b"{") && is_json(text) => out.extend(text),
                (Kind::Csv, text) => write_string(out, &String::from_utf8_lossy(text)),
                _ => out.extend(b"null"),
            },
            _ => out.extend(b"null"),
        }
        out.push(b',');
    }
    close(out, b'}');
    Ok(())
}

/// Refuses a column that its values show to need a declaration, and warns of guesses.
fn judge_columns(
    context: &mut Context,
    file: &ChangeFile,
    table: &TableView,
    findings: &Findings,
    decodes_nested_values: &mut bool,
) -> Result<()> {
    let mut columns = BTreeMap::<_, Evidence>::new();
    findings
        .evidence
        .iter()
        .for_each(|(name, evidence)| columns.entry(name).or_default().add(*evidence));
    let was_told = *decodes_nested_values;
    for (name, evidence) in columns {
        let refuse = |fault: Fault| Err(file.input().refuse_for(fault.in_column(name)));
        if evidence.has_padded_base64 && !evidence.has_other_text {
            let remedy =
                "declare it as decimal(p,s) with the source's scale, as binary, or as string";
            return refuse(
                Fault::new("it holds base64, and the events have no schema to say of what")
                    .with_remedy(remedy),
            );
        }
        let mut units = [TimeUnit::Ms, TimeUnit::Us, TimeUnit::Ns]
            .into_iter()
            .filter(|it| evidence.units[*it as usize]);
        match (units.next(), units.next()) {
            (Some(_), Some(_)) => {
                let cause = "its timestamps may be in milli-, micro- or nanoseconds, and the events have no schema";
                return refuse(ambiguous_unit(Message::plain(cause)));
            }
            (Some(unit), None) => context.warn(
                file,
                format!("by their size, the timestamps of column {name:?} were read as {unit}; say so with debezium.timestamps"),
            ),
            _ => {}
        }
        if evidence.has_infinity {
            let warning =
                "infinity is stored as the last moment of 9999, and -infinity as the first of 0001";
            context.warn(file, format!("in column {name:?}, {warning}"));
        }
        if evidence.has_nested_encoding
            && !was_told
            && table.stored_type(name).is_some()
            && context.request.meets_rows
        {
            let warning = "dates, times, decimals and JSON inside it are decoded, which release 0.1.0 left as \
                           they came; if that wrote some of its rows, run `lakewright reload`, or take a new snapshot";
            context.warn(file, format!("column {name:?}: {warning}"));
        }
        *decodes_nested_values |= evidence.has_nested_encoding;
    }
    Ok(())
}

fn warn_of_batch(context: &mut Context, opened: &[Opened], first_table: &mut Option<String>) {
    let findings = opened
        .iter()
        .filter_map(|it| if let Opened::Events(_, findings) = it { Some(findings) } else { None });
    let mut tables: BTreeSet<_> = findings.clone().flat_map(|it| it.tables.clone()).collect();
    *first_table = first_table.take().or_else(|| tables.first().cloned());
    tables.extend(first_table.clone());
    if tables.len() > 1 {
        let names: Vec<_> = tables.iter().take(4).map(|name| format!("{name:.100?}")).collect();
        context.warnings.push(format!(
            "the events are of more than one source table, among them {}; unless those are shards of one \
             table, give each topic a folder of its own",
            names.join(" and ")
        ));
    }
    if findings.clone().any(|it| it.has_tombstones)
        && findings.clone().any(|it| it.has_bare_records)
    {
        let warning = "tombstones are passed over, and these flattened records have no other sign of a delete; \
                       set the transform's delete.tombstone.handling.mode to rewrite";
        context.warnings.push(warning.to_owned());
    }
}
