//! A batch of change files: surveyed to settle the table's types, then read for its rows.

use std::cmp::Ordering;
use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use super::binding::Target;
use super::columns::{Columns, Table};
use super::decode::Wanted;
use super::evolve::evolve;
use super::judge::BadRow;
use super::moves::Completions;
use super::reader::{Input, Reader, RowPlace, Selection, StoredRows};
use super::survey::{Survey, unused_path_column};
use super::surveyed::SurveyedFile;
use super::truncate::{Expansion, Truncates, positions, require_columns};
use super::{Changes, MergeRules, Sorter, full_load};
use crate::config::Definition;
use crate::datafile::{Keys, Physical};
use crate::formats::{Cursor, Extent, Format, Presumption, Scratch, Span};
use crate::host::{Host, Progress};
use crate::schema::{Column, FieldId, Origin, Type, column_key};
use crate::sources::{ChangeFile, Context, Feed, Op, POSITION_TYPE, Reach, Request};
use crate::{Error, Result};

/// The least number that a column of positions holds.
const LEAST_POSITION: i128 = 1 - 10_i128.pow(38);

type Sink<'a> = &'a mut dyn FnMut(Changes) -> Result<ControlFlow<()>>;

pub struct Batch {
    reader: Reader,
    rules: MergeRules,
    truncates: Truncates,
    /// Whether some row has a lower position in the source's log than one before it.
    is_shuffled: bool,
    /// Whether some row may change its key and keep some of its cells.
    may_move_kept_cells: bool,
    warnings: Vec<String>,
    bad_rows: Vec<BadRow>,
    /// Keeps the unpacked files.
    scratch: Scratch,
}

/// For each of a landing folder's files, whether its dialect has it go before the others.
pub fn leading_files(
    host: &Host,
    files: &[ChangeFile],
    stored: &Definition,
    request: Request,
) -> Result<Vec<bool>> {
    let table = Table::new(stored, &request)?;
    Ok(files
        .iter()
        .map(|file| {
            table.dialect.goes_first(&mut Context::new(host, &table.definition, request), file)
        })
        .collect())
}

impl Batch {
    /// Finds the table that holds `files`. Faults in a Parquet file's rows may show only when they are
    /// read, since its footer usually says all that is needed here.
    pub fn survey(
        host: &Host,
        files: &[ChangeFile],
        stored: &Definition,
        request: Request,
    ) -> Result<Self> {
        let _span = tracing::info_span!("survey", files = files.len()).entered();
        let table = Arc::new(Table::new(stored, &request)?);
        let (mut context, mut feeds) = (Context::new(host, &table.definition, request), Vec::new());
        let opened = table.dialect.open_batch(&mut context, files, &mut feeds);
        // Truncates and moves read only some of the rows, or read them out of turn.
        if matches!(request.extent, Extent::Presumed(_))
            && (feeds.iter().any(|feed| !feed.truncates.is_empty() || feed.moves_unchanged_cells)
                || (request.replaces && table.definition.settings.keep_history))
        {
            context.request.extent = Extent::Whole;
        }
        let mut encrypted = std::mem::take(&mut context.encrypted);
        // Any part of a file may hold a value that is to be hashed, so no message quotes one.
        encrypted.extend(files.iter().filter(|_| table.hasher.is_some()).map(|it| it.name.clone()));
        let batch = Self::of_feeds(
            context,
            Columns::new(table.clone(), stored)?,
            files.iter().zip(feeds),
            stored,
            &encrypted,
        );
        // The first file at fault is blamed, be the fault in its rows or in opening it.
        let batch = batch.and_then(|batch| opened.map(|()| batch));
        let batch =
            batch.and_then(|batch| full_load::check_keys(host, &batch.reader).map(|()| batch));
        batch.map_err(|error: Error| {
            if error.file().is_some_and(|it| encrypted.contains(it)) {
                error.redacted()
            } else {
                error
            }
        })
    }

    fn of_feeds<'a>(
        context: Context,
        mut columns: Columns,
        feeds: impl Iterator<Item = (&'a ChangeFile, Feed)>,
        stored: &Definition,
        encrypted: &std::collections::HashSet<String>,
    ) -> Result<Self> {
        let Context { host, scratch, mut warnings, state, request, .. } = context;
        let (mut inputs, mut truncates, mut bad_rows) =
            (Vec::<Input>::new(), Vec::new(), Vec::new());
        let (
            mut follows_positions,
            mut is_shuffled,
            mut may_move_kept_cells,
            mut has_warned_of_path,
        ) = (true, false, false, false);
        for (number, (file, feed)) in feeds.enumerate() {
            for truncate in feed.truncates {
                require_columns(&truncate.reach, &mut columns)
                    .map_err(|fault| file.input().refuse_for(fault))?;
                truncates.push((
                    RowPlace {
                        position: truncate.position,
                        file: number,
                        row: truncate.rows_before,
                    },
                    truncate.reach,
                ));
            }
            let Some(rows) = feed.rows else { continue };
            let (is_encrypted, default_op, delimiter) =
                (encrypted.contains(&file.name), feed.default_op, feed.delimiter);
            let survey = Survey {
                host,
                file,
                extent: request.extent,
                is_encrypted,
                default_op,
                delimiter,
                warnings: &mut warnings,
                bad_rows: &mut bad_rows,
            };
            let surveyed;
            (surveyed, columns) = survey.run(rows, columns)?;
            tracing::debug!(file = file.name, rows = surveyed.row_count, "surveyed a change file");

            let mut warn =
                |warning: &str| warnings.push(format!("{}: {warning}", file.input().place()));
            if let Some(name) =
                unused_path_column(file, &surveyed, &columns).filter(|_| !has_warned_of_path)
            {
                warn(&format!(
                    "its folder's name gives {name:?} a value, which is not stored; set path_columns to true to store it, or to false"
                ));
                has_warned_of_path = true;
            }
            let ranks_first =
                feed.transfer_time.is_some_and(|name| orders_by_time(&columns, &name));
            if ranks_first && !inputs.iter().any(|input| input.ranks_first) {
                warn(
                    "a full load's order_by column holds the time of transfer; it is stored as 1970-01-01, so that every change outranks it",
                );
            }
            follows_positions &= feed.follows_positions || surveyed.row_count == 0;
            is_shuffled |= feed.is_shuffled;
            may_move_kept_cells |=
                feed.moves_unchanged_cells || may_keep_cells_of_old_keys(&surveyed, &columns.table);
            inputs.push(Input {
                surveyed,
                number,
                is_encrypted,
                is_full_load: feed.is_full_load,
                ranks_first,
            });
        }
        let mut definition = evolve(&mut columns, stored, good_rows(&inputs), &mut warnings);
        let mut presumed =
            inputs.iter().map(|input| &input.surveyed).filter(|it| it.rest.is_some());
        if presumed.any(|file| may_move_kept_cells || !file.can_be_checked(&columns)) {
            return Err(Presumption::broken());
        }
        definition.settings.source_state = state;
        let rules = MergeRules::of_changes(&definition)?;
        if request.replaces && rules.history.is_some() {
            truncates.push((RowPlace::FIRST, Reach::All { position: None, micros: None }));
        }
        let reader = Reader { inputs, columns, definition, follows_positions };
        let truncates = Truncates::settle(truncates, &reader, &mut warnings);
        Ok(Self {
            reader,
            rules,
            truncates,
            is_shuffled,
            may_move_kept_cells,
            warnings,
            bad_rows,
            scratch,
        })
    }

    /// The stored table, with the columns and types that the batch needs.
    pub fn definition(&self) -> &Definition {
        &self.reader.definition
    }

    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Without the bad ones, but with those that a truncate removes. Presumed rows are estimated.
    pub fn rows(&self) -> u64 {
        good_rows(&self.reader.inputs)
    }

    /// Of the first file that has rows: its format, where its survey ended, and the spans that showed
    /// something new about its columns.
    pub fn first_file(&self) -> Option<(&dyn Format, Cursor, &[Span])> {
        let SurveyedFile { rows, end, lessons, .. } = &self.reader.inputs.first()?.surveyed;
        Some((&**rows, *end, lessons))
    }

    /// What the unpacked files take on the scratch disk.
    pub fn scratch_bytes(&self) -> u64 {
        self.scratch.used_bytes()
    }

    pub fn bad_rows(&self) -> &[BadRow] {
        &self.bad_rows
    }

    /// Whether some file has a column of this name that is excluded.
    pub fn excludes(&self, name: &str) -> bool {
        self.reader.columns.excluded_in_files.contains(&column_key(name))
    }

    /// Whether a truncate leaves nothing of the stored rows.
    pub fn empties_table(&self) -> bool {
        self.truncates.emptied_at.is_some()
    }

    /// Whether the changes can be read with no regard to the stored rows, and apply in the order of
    /// their files.
    pub fn stands_alone(&self) -> bool {
        !(self.empties_table()
            || !self.truncates.by_key.is_empty()
            || self.may_move_kept_cells
            || self.reader.follows_positions)
    }

    /// Whether the survey has left some rows to be checked as they are read.
    pub fn is_presumed(&self) -> bool {
        self.reader.inputs.iter().any(|input| input.surveyed.rest.is_some())
    }

    /// Whether messages must leave out the values of some file.
    pub fn is_encrypted(&self) -> bool {
        self.reader.inputs.iter().any(|input| input.is_encrypted)
    }

    /// Whether [`Self::read_full_load_keys`] has a file to read.
    pub fn has_full_load(&self) -> bool {
        full_load::inputs(&self.reader).next().is_some()
    }

    /// Hands on the keys of the files in which no key may come twice, since they are of a full load.
    pub fn read_full_load_keys(
        &self,
        host: &Host,
        sink: &mut dyn FnMut(Changes) -> Result<()>,
    ) -> Result<()> {
        full_load::inputs(&self.reader)
            .try_for_each(|input| full_load::read_keys(host, &self.reader, input, sink))
    }

    /// Hands every change to `sink`, on the calling thread, in file order and then row order, until it
    /// says to stop. No chunk is empty. Rows before a truncate that empties the table are left out.
    pub fn read(&self, host: &Host, wanted: Wanted, sink: Sink) -> Result<()> {
        self.read_places(host, wanted, self.start()..RowPlace::END, &Completions::default(), sink)
    }

    fn start(&self) -> RowPlace {
        self.truncates.emptied_at.unwrap_or(RowPlace::FIRST)
    }

    fn read_places(
        &self,
        host: &Host,
        wanted: Wanted,
        places: Range<RowPlace>,
        completions: &Completions,
        sink: Sink,
    ) -> Result<()> {
        let selection = Selection { places, ..Selection::all(wanted) };
        self.reader
            .read(host, &selection, &mut |chunk| sink(completions.apply(&self.rules, chunk)?.0))
    }

    /// Hands on the changes by key, and those of one key in the order in which they apply.
    pub fn read_by_key(
        &self,
        host: &Host,
        stored: StoredRows,
        sink: &mut dyn FnMut(Changes) -> Result<()>,
    ) -> Result<()> {
        let completions = match self.may_move_kept_cells {
            true => Completions::find(host, &self.reader, &self.rules, stored)?,
            false => Completions::default(),
        };
        let by_position = self.reader.follows_positions
            && (self.is_shuffled || !self.truncates.by_key.is_empty());
        let advance = |changes: &Changes| host.report(Progress::Advance(changes.len() as u64));
        let is_sorted = !by_position && self.truncates.by_key.is_empty() && self.is_sorted(host)?;
        tracing::debug!(is_sorted, by_position, "reading the batch");
        host.report(Progress::Begin { phase: "Reading", total: self.rows() });
        if is_sorted {
            let is_presumed = self.is_presumed();
            let mut last_key = Vec::new();
            return self.read_places(
                host,
                Wanted::All,
                self.start()..RowPlace::END,
                &completions,
                &mut |changes| {
                    if is_presumed && !self.stays_sorted(&mut last_key, &changes)? {
                        return Err(Presumption::broken());
                    }
                    advance(&changes);
                    sink(changes).map(ControlFlow::Continue)
                },
            );
        }
        let (mut order, width) = (self.rules.clone(), self.rules.columns.len());
        if by_position {
            let (id, name, origin) = (FieldId::default(), String::new(), Origin::Declared);
            order.key.push((width, Physical::of(POSITION_TYPE)));
            order.columns.push(Column { id, name, ty: POSITION_TYPE, origin, formerly: None });
        }
        let (mut sorter, mut start) = (Sorter::new(host, &order), self.start());
        for truncate in self.truncates.by_key.iter().map(Some).chain([None]) {
            let end = truncate.map_or(RowPlace::END, |(place, _)| *place);
            let selection = Selection {
                places: start..end,
                with_positions: by_position,
                ..Selection::all(Wanted::All)
            };
            self.reader.read(host, &selection, &mut |chunk| {
                let (mut changes, positions) = completions.apply(&self.rules, chunk)?;
                changes.columns.extend(positions.filter(|_| by_position));
                advance(&changes);
                sorter.push(changes).map(ControlFlow::Continue)
            })?;
            let Some((place, reach)) = truncate else { break };
            let expansion =
                Expansion { host, reader: &self.reader, rules: &self.rules, stored, place: *place };
            expansion.run(reach, &mut |mut changes| {
                let position = place.position.max(LEAST_POSITION);
                changes.columns.extend(by_position.then(|| positions(position, changes.len())));
                sorter.push(changes)
            })?;
            start = end;
        }
        let _span = tracing::info_span!("sort").entered();
        host.report(Progress::Begin { phase: "Sorting", total: self.rows() });
        sorter.finish_into(host, &mut |mut changes| {
            changes.columns.truncate(width);
            advance(&changes);
            sink(changes)
        })
    }

    /// Reads only the key columns of the surveyed rows, and stops at the first key out of order.
    fn is_sorted(&self, host: &Host) -> Result<bool> {
        let (mut last_key, mut is_sorted) = (Vec::new(), true);
        let places = self.start()..RowPlace::END;
        let selection = Selection { places, only_surveyed: true, ..Selection::all(Wanted::Key) };
        self.reader.read(host, &selection, &mut |chunk| {
            let (changes, _) = Completions::default().apply(&self.rules, chunk)?;
            is_sorted = self.stays_sorted(&mut last_key, &changes)?;
            Ok(if is_sorted { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
        })?;
        Ok(is_sorted)
    }

    /// Whether no key of `changes` is below the one before it. Their last becomes the `last_key`.
    fn stays_sorted(&self, last_key: &mut Vec<u8>, changes: &Changes) -> Result<bool> {
        let keys = Keys::new(&self.rules.key, &changes.columns)?;
        let is_sorted = **last_key <= *keys.get(0) && keys.steps().all(Ordering::is_le);
        keys.get(keys.len() - 1).clone_into(last_key);
        Ok(is_sorted)
    }
}

fn good_rows(inputs: &[Input]) -> u64 {
    inputs.iter().map(|input| input.surveyed.good_rows()).fold(0, u64::saturating_add)
}

/// Whether the column of this name is the `order_by`, and holds times.
fn orders_by_time(columns: &Columns, name: &str) -> bool {
    let slot = columns
        .find(name)
        .map(|slot| &columns.slots[slot])
        .filter(|slot| slot.is_order && !slot.is_key);
    slot.is_some_and(|slot| {
        matches!(slot.ty(), Some(Type::LocalDateTime | Type::Instant | Type::String))
    })
}

/// Whether a file has columns of `old_key_prefix`, and a way to say that a cell stays as it is.
fn may_keep_cells_of_old_keys(SurveyedFile { bindings, .. }: &SurveyedFile, table: &Table) -> bool {
    let settings = &table.definition.settings;
    let has_updates = bindings.default_op == Op::Update
        || (bindings.has(Target::Op) && table.dialect.op(b"update").is_ok());
    settings.old_key_prefix.is_some()
        && (settings.unchanged.is_some() || has_updates)
        && bindings.targets().any(|target| matches!(target, Target::OldKey(_)))
}
