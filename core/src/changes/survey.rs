//! The first pass over one file: matches its columns, and has its rows judged.

use std::sync::Arc;

use super::binding::{Bindings, Target};
use super::cells::natural_type;
use super::columns::Columns;
use super::judge::{BadRow, Judge};
use super::numbers;
use super::observe::{Need, need};
use super::survey_rows::Surveying;
use super::surveyed::{Rest, SurveyedFile};
use crate::Result;
use crate::error::message;
use crate::formats::lanes::lanes;
use crate::formats::{Extent, Fault, Field, Format, Kind, Span};
use crate::host::Host;
use crate::schema::{column_key, shown};
use crate::sources::{ChangeFile, Op};

pub(super) struct Survey<'a> {
    pub host: &'a Host,
    pub file: &'a ChangeFile,
    pub extent: Extent<'a>,
    pub is_encrypted: bool,
    pub default_op: Op,
    /// That of a CSV file whose numbers may be in any country's format.
    pub delimiter: Option<u8>,
    pub warnings: &'a mut Vec<String>,
    pub bad_rows: &'a mut Vec<BadRow>,
}

impl Survey<'_> {
    /// Gives the columns back with what the file has taught them.
    pub fn run(self, rows: Box<dyn Format>, columns: Columns) -> Result<(SurveyedFile, Columns)> {
        let is_part = matches!(self.extent, Extent::Part(_));
        if is_part && rows.end_offset()?.is_none() {
            return Err(rows.file().refuse("it cannot be read in parts"));
        }
        let (skips_bad_rows, bindings) = (self.file.skip_bad_rows, Bindings::new(self.default_op));
        let mut judge = Judge {
            file: rows.file(),
            skips_bad_rows,
            is_encrypted: self.is_encrypted,
            columns,
            bindings,
            writes: false,
        };
        let header = rows.header().filter(|header| !header.is_empty());
        let repeated = judge.bindings.bind_header(&mut judge.columns, header.unwrap_or_default());
        let repeated = repeated.map_err(|it| judge.file.refuse_for(it))?;
        bind_path(self.file, &mut judge)?;
        if let Some(header) = header {
            // A first line that lacks the key may be a row, in which values repeat freely.
            require_key(&judge, header)?;
            if let Some(fault) = repeated {
                return Err(judge.file.refuse_for(fault));
            }
            numbers::detect(&*rows, self.delimiter, is_part, &judge.columns, &mut judge.bindings)?;
            learn_from_types(&*rows, header, &mut judge)?;
        }
        let (segments, lessons, tally) = Default::default();
        let lanes = if rows.is_divisible() { lanes(self.host) } else { 1 };
        let mut pass = Surveying { rows: &*rows, lanes, judge, segments, lessons, tally };
        let (end, estimated_rows) = pass.survey_extent(self.extent)?;
        let Surveying { mut judge, segments, lessons, tally, .. } = pass;
        let good_rows = tally.rows - tally.bad_rows.len() as u64;
        if header.is_none() && tally.rows > 0 && rows.header().is_none() {
            require_key(&judge, &[])?;
        }
        // Without a key, they could have been meant as rows of NULLs.
        if tally.blank_rows > 0 && !judge.columns.table.has_key() {
            if is_part {
                return Err(judge.file.refuse("its blank rows cannot be counted in parts"));
            }
            judge.bindings.warnings.push(format!("passed over {} blank row(s)", tally.blank_rows));
        }
        let is_bare_header = tally.rows == 0 && self.default_op != Op::Delete;
        settle_columns(&mut judge, header.is_some() && is_bare_header, header.is_some());
        if good_rows > 0 && !judge.columns.seen().any(|seen| seen.is_wanted) {
            return Err(judge.file.refuse("it has rows, but no column to store"));
        }
        judge.columns.check_new().map_err(|fault| judge.file.refuse_for(fault))?;
        let Judge { columns, mut bindings, file, .. } = judge;
        self.warnings
            .extend(bindings.warnings.drain(..).map(|it| format!("{}: {it}", file.place())));
        let (skipped, bad_rows): (_, Vec<_>) = tally.bad_rows.into_iter().unzip();
        self.bad_rows.extend(bad_rows);
        let seen = bindings.slots().map(|slot| (slot, columns.slots[slot].seen));
        let rest =
            estimated_rows.map(|estimated_rows| Rest { estimated_rows, seen: seen.collect() });
        let row_count = tally.rows;
        Ok((
            SurveyedFile { rows, bindings, segments, end, lessons, rest, row_count, skipped },
            columns,
        ))
    }
}

/// Adds the columns that folders such as `region=eu` give, unless the file has them itself.
fn bind_path(file: &ChangeFile, judge: &mut Judge) -> Result<()> {
    let Judge { columns, bindings, .. } = judge;
    let is_wanted = columns.table.definition.settings.path_columns == Some(true);
    // The innermost folder of a name counts, and the outermost comes first among the columns.
    let mut seen = foldhash::HashSet::default();
    let values = file.path_values().filter(|(name, _)| is_wanted && seen.insert(column_key(name)));
    for (name, value) in values.collect::<Vec<_>>().into_iter().rev() {
        if !columns.find(&name).is_some_and(|slot| bindings.has(Target::Slot(slot))) {
            let field = Field::text(name);
            bindings.bind(columns, &field).map_err(|fault| judge.file.refuse_for(fault))?;
            let kind = if value.is_some() { Kind::Csv } else { Kind::Null };
            bindings.from_path.push((field.into(), kind, value.unwrap_or_default()));
        }
    }
    Ok(())
}

/// The first folder such as `region=eu` whose column the file lacks, if the table has no word on those.
pub(super) fn unused_path_column(
    file: &ChangeFile,
    surveyed: &SurveyedFile,
    columns: &Columns,
) -> Option<String> {
    let is_in_file = |name: &str| {
        columns.excluded_in_files.contains(&column_key(name))
            || columns.find(name).is_some_and(|slot| surveyed.bindings.has(Target::Slot(slot)))
    };
    let names = file.path_values().map(|(name, _)| name);
    names
        .filter(|_| columns.table.definition.settings.path_columns.is_none())
        .find(|name| !is_in_file(name))
}

fn require_key(judge: &Judge, header: &[Arc<Field>]) -> Result<()> {
    let mut slots = judge.columns.slots.iter().enumerate();
    let Some((_, slot)) =
        slots.find(|(index, slot)| slot.is_key && !judge.bindings.has(Target::Slot(*index)))
    else {
        return Ok(());
    };
    let key = shown(slot.name.as_bytes());
    let cause = match header {
        // A stray first line, such as a comment above JSON, passes for a header of one column.
        [only] => message!(
            "it lacks the key column {key}, and starts with {line}",
            line = shown(only.name.as_bytes())
        ),
        _ => message!("it lacks the key column {key}"),
    };
    Err(judge.file.refuse_for(
        Fault::from(cause).with_remedy("add it, or check key, csv.delimiter and csv.header"),
    ))
}

/// Takes in what a file's types say. If its footer counts its values, few of its rows need be read.
fn learn_from_types(rows: &dyn Format, header: &[Arc<Field>], judge: &mut Judge) -> Result<()> {
    let Judge { file, columns, bindings, .. } = judge;
    let has_one_op =
        !bindings.has(Target::Op) && !judge.skips_bad_rows && rows.row_count(Span::WHOLE).is_some();
    judge.writes =
        has_one_op && rows.row_count(Span::WHOLE) > Some(0) && bindings.default_op != Op::Delete;
    let table = columns.table.clone();
    for (field, binding) in header.iter().zip(&bindings.by_index) {
        let (Target::Slot(index), Some(value_type)) = (binding.target, &field.value_type) else {
            continue;
        };
        let slot = &mut columns.slots[index];
        if has_one_op && !judge.writes && !slot.is_read_in_deletes() {
            continue;
        }
        // The type that text has shown so far is fixed. From here on, it can only widen.
        if let Some(ty) = slot.ty().filter(|_| slot.seen.inference.base().is_none()) {
            slot.seen.inference.adopt(ty);
        }
        slot.provisional = slot.provisional.or(natural_type(value_type, slot.ty()));
        if let Some(unit) = value_type.duration_unit().filter(|_| slot.unit.is_none()) {
            slot.unit = table.definition.settings.durations.get(&slot.name).copied().or(Some(unit));
        }
        if rows.cuts_times(field)? {
            if slot.is_key {
                let cause = "it has digits finer than a microsecond, and a key cannot be cut";
                return Err(file.refuse_for(Fault::new(cause).in_column(&field.name)));
            }
            slot.seen.was_cut = true;
        }
        let may_be_marker = table.has_markers() && value_type.kind == Kind::String;
        if let (Need::AnyValue, Some(true), Some(ty)) =
            (need(field, slot), field.has_values, value_type.ty)
            && has_one_op
            && !may_be_marker
        {
            slot.seen.inference.adopt(ty);
        }
    }
    Ok(())
}

/// Has the table get a header's columns, and warns of what may be a rename.
fn settle_columns(judge: &mut Judge, is_bare_header: bool, has_header: bool) {
    let (slots, mut is_given) = (&mut judge.columns.slots, foldhash::HashSet::default());
    for target in judge.bindings.targets() {
        if let Target::Slot(index) = target {
            is_given.insert(index);
            slots[index].seen.is_wanted |= is_bare_header || (has_header && judge.writes);
        }
    }
    let declared = judge.columns.table.definition.schema.columns.len();
    let added = (declared..slots.len())
        .find(|index| is_given.contains(index) && slots[*index].seen.is_wanted);
    let missing = (0..declared).find(|index| {
        !is_given.contains(index)
            && slots[*index].is_stored
            && !slots[*index].is_flag
            && !slots[*index].is_validity
    });
    if let (Some(added), Some(missing)) = (added, missing) {
        let [added, missing] = [added, missing].map(|index| shown(slots[index].name.as_bytes()));
        let warning = format!(
            "column {added} is new and {missing} is missing; if one was renamed to the other, use alter --rename"
        );
        judge.bindings.warnings.push(warning);
    }
}
