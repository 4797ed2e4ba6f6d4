//! Finds the decimal mark of each column of a CSV file.
//!
//! Only a column's own cells can settle it. Another column can raise a doubt, and no more.

use std::net::Ipv4Addr;

use super::binding::{Bindings, Target};
use super::cells::{CellReader, Meaning};
use super::columns::{Columns, Slot};
use crate::Result;
use crate::formats::{Field, Format, Span, Values};
use crate::schema::{Number, NumberFormat};

/// How much of a file is looked at, unless that shows its numbers not to be plain.
const SAMPLE_BYTES: u64 = 256 << 10;

/// What one column's cells say.
#[derive(Clone, Default)]
struct Votes {
    has_text: bool,
    /// Some number can only have a decimal point, or only a decimal comma.
    point: bool,
    comma: bool,
    /// Some number has a decimal point and a thousands mark.
    point_and_groups: bool,
    /// Some whole number is grouped in a way that only one of the formats allows, or that both do.
    groups: [bool; 2],
    /// Some number is grouped by no-break spaces, which only a program's number format writes.
    has_no_break_groups: bool,
    /// Some number reads both ways.
    is_doubtful: bool,
    /// Some cell has more than one group, and no cell is anything but an address or a phone number.
    is_code: Option<bool>,
}

/// Sets the format of each column's numbers. `delimiter` is given if they may be in any country's.
/// The survey of one part of a file is refused if this takes all rows.
pub(super) fn detect(
    rows: &dyn Format,
    delimiter: Option<u8>,
    is_part: bool,
    columns: &Columns,
    bindings: &mut Bindings,
) -> Result<()> {
    let header = rows.header().unwrap_or_default();
    let set = columns.table.definition.settings.csv_decimal;
    let set = set.map(|mark| if mark == ',' { NumberFormat::Comma } else { NumberFormat::Point });
    if header.iter().any(|field| field.value_type.is_some())
        || (set.is_none() && delimiter.is_none())
    {
        return Ok(());
    }
    // Semicolons suggest a country where 1.234 is more than a thousand.
    let semicolons = set.is_none() && delimiter == Some(b';');
    let vote_of_all = || match is_part {
        true => Err(rows.file().refuse("its decimal mark cannot be found in parts")),
        false => vote(rows, u64::MAX, columns, bindings),
    };
    let mut votes =
        if semicolons { vote_of_all()? } else { vote(rows, SAMPLE_BYTES, columns, bindings)? };
    let takes_commas = delimiter != Some(b',');
    let shows = |votes: &[Votes]| {
        let any = |test: fn(&Votes) -> bool| votes.iter().any(|it| !it.has_text && test(it));
        (
            takes_commas && any(|it| it.comma),
            any(|it| it.point_and_groups) || (semicolons && any(|it| it.point)),
        )
    };
    if set.is_none() && !semicolons && shows(&votes) != (false, false) {
        votes = vote_of_all()?;
    }
    let (file_has_comma, file_has_point) = shows(&votes);
    let mut guessed = Vec::new();
    for ((field, binding), votes) in header.iter().zip(&mut bindings.by_index).zip(votes) {
        let (Target::Slot(slot) | Target::OldKey(slot)) = binding.target else { continue };
        let is_numeric = columns.slots[slot].ty().is_some_and(|ty| ty.arrow().is_numeric());
        let is_whole = !votes.point
            && !votes.comma
            && (!votes.is_doubtful || votes.groups[0] != votes.groups[1]);
        binding.numbers = match set {
            Some(_) if votes.is_code == Some(true) && !is_numeric => NumberFormat::Plain,
            Some(numbers) => numbers,
            None if votes.has_text && !is_numeric => NumberFormat::Plain,
            None if votes.comma && !votes.point && takes_commas => NumberFormat::Comma,
            None if votes.point
                && !votes.comma
                && file_has_point
                && (votes.point_and_groups || semicolons) =>
            {
                NumberFormat::Point
            }
            None if votes.point || votes.comma => NumberFormat::Plain,
            // In a column of numbers, 1.234.567 has only one reading.
            None if is_numeric && is_whole && votes.groups[1] && file_has_comma => {
                NumberFormat::Comma
            }
            None if is_numeric && is_whole && votes.groups[0] && file_has_point => {
                NumberFormat::Point
            }
            None if votes.has_no_break_groups
                && votes.groups == [true; 2]
                && !votes.is_doubtful
                && (semicolons || file_has_comma || file_has_point) =>
            {
                NumberFormat::Point
            }
            None if semicolons || file_has_comma => NumberFormat::Unsettled,
            None => NumberFormat::Plain,
        };
        let is_changed = binding.numbers == NumberFormat::Comma
            || (binding.numbers == NumberFormat::Point && votes.is_doubtful);
        guessed.extend((set.is_none() && is_changed).then_some((binding.numbers, &field.name)));
    }
    for (numbers, mark) in [(NumberFormat::Comma, "comma"), (NumberFormat::Point, "point")] {
        let names: Vec<_> = guessed
            .iter()
            .filter(|it| it.0 == numbers)
            .take(8)
            .map(|it| format!("{:.60?}", it.1))
            .collect();
        if !names.is_empty() {
            let names = names.join(", ");
            bindings.warnings.push(format!(
                "the decimal mark of {names} was taken to be a {mark}; say so with csv.decimal"
            ));
        }
    }
    Ok(())
}

/// Whether the column may hold numbers with marks. A new key never does.
fn may_vote(slot: &Slot) -> bool {
    slot.ty().map_or(!slot.is_key, |ty| ty.arrow().is_numeric())
        || !slot.is_stored && !slot.is_declared && !slot.is_key
}

fn vote(
    rows: &dyn Format,
    stop: u64,
    columns: &Columns,
    bindings: &Bindings,
) -> Result<Vec<Votes>> {
    let slot_of = |field: &Field| match bindings.get(field)?.target {
        Target::Slot(slot) | Target::OldKey(slot) => {
            Some(&columns.slots[slot]).filter(|slot| may_vote(slot))
        }
        _ => None,
    };
    let mut votes = vec![Votes::default(); bindings.by_index.len()];
    let mut reader = rows.read(Span { stop, ..Span::WHOLE })?;
    // The survey meets the same fault, after any that comes before it.
    while let Ok(Some(batch)) = reader.next(&|field| slot_of(field).is_some()) {
        for column in &batch.columns {
            let (Some(slot), Some(index), Values::Text(cells)) =
                (slot_of(&column.field), column.field.index, &column.values)
            else {
                continue;
            };
            let cells_of =
                CellReader::new(&columns.table, slot, &column.field, NumberFormat::Plain);
            let values =
                cells.iter().filter(|(kind, text)| cells_of.meaning(*kind, text) == Meaning::Value);
            for (_, text) in values {
                if votes[index].has_text && slot.ty().is_none() {
                    break;
                }
                votes[index].add(text.trim_ascii());
            }
        }
    }
    Ok(votes)
}

impl Votes {
    fn add(&mut self, text: &[u8]) {
        if text.iter().all(|byte| byte.is_ascii_digit() || *byte == b'-') {
            self.is_code = self
                .is_code
                .map(|is_code| is_code && text.is_empty())
                .or((!text.is_empty()).then_some(false));
            return;
        }
        let is_address = str::from_utf8(text).is_ok_and(|text| text.parse::<Ipv4Addr>().is_ok());
        let is_phone = text.len() > 10
            && text
                .split(|byte| *byte == b' ')
                .all(|it| it.len() == 3 && it.iter().all(u8::is_ascii_digit));
        self.is_code = Some(self.is_code != Some(false) && (is_address || is_phone));
        match (Number::parse(text, NumberFormat::Point), Number::parse(text, NumberFormat::Comma)) {
            (None, None) => self.has_text = true,
            (Some(number), None) if number.fractional => {
                self.point = true;
                self.point_and_groups |= number.grouped;
            }
            (None, Some(number)) if number.fractional => self.comma = true,
            _ if Number::reads_two_ways(text) => self.is_doubtful = true,
            (point, comma) => {
                let is_grouped =
                    |number: Option<Number>| number.is_some_and(|number| number.grouped);
                self.has_no_break_groups |= is_grouped(point)
                    && str::from_utf8(text).is_ok_and(|it| it.contains(['\u{a0}', '\u{202f}']));
                self.groups =
                    [self.groups[0] || is_grouped(point), self.groups[1] || is_grouped(comma)];
            }
        }
    }
}
