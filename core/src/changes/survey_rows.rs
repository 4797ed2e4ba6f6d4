//! Has the rows of one file judged, as far as they can show something new.

use std::sync::Arc;

use super::binding::Target;
use super::columns::Slot;
use super::judge::{BadRow, Judge};
use super::observe::{Need, may_be_cut, need};
use super::surveyed::Segment;
use crate::Result;
use crate::formats::segment::{Pass, Segments};
use crate::formats::{Cursor, Extent, Field, Format, Part, Presumption, Span};
use crate::sources::Op;

/// Most segments teach the survey nothing, and those can be judged side by side.
pub(super) struct Surveying<'a> {
    pub rows: &'a dyn Format,
    pub lanes: usize,
    pub judge: Judge<'a>,
    pub segments: Vec<Segment>,
    /// The spans of those that have taught it something.
    pub lessons: Vec<Span>,
    pub tally: Tally,
}

#[derive(Default)]
pub(super) struct Tally {
    pub rows: u64,
    pub blank_rows: u64,
    /// Each with its position among the rows.
    pub bad_rows: Vec<(u64, BadRow)>,
    size_bytes: u64,
}

impl Surveying<'_> {
    /// Gives where it has stopped and, if the rest is presumed, about how many rows that has.
    pub fn survey_extent(&mut self, extent: Extent) -> Result<(Cursor, Option<u64>)> {
        match extent {
            Extent::Presumed(presumption)
                if self.rows.is_divisible() && !self.judge.skips_bad_rows =>
            {
                self.survey_start(presumption)
            }
            Extent::Part(part) => Ok((self.survey_part(part)?, None)),
            _ => Ok((self.survey(Span::WHOLE)?, None)),
        }
    }

    fn survey_start(&mut self, presumption: &Presumption) -> Result<(Cursor, Option<u64>)> {
        let end = self.survey(Span { stop: presumption.surveyed_bytes, ..Span::WHOLE })?;
        // A column that only deletes have brought is not decoded, so its values would go unchecked.
        let Judge { bindings, columns, writes, .. } = &self.judge;
        let decodes_all = self.rows.header().is_some()
            || bindings.slots().all(|slot| columns.slots[slot].seen.is_wanted);
        let may_presume = !end.ended && *writes && decodes_all;
        match may_presume.then(|| self.rows.end_offset()).transpose()?.flatten() {
            Some(end_offset) => {
                presumption.rely();
                let times = end_offset.saturating_sub(end.offset) as f64 / end.offset as f64;
                Ok((end, Some((self.tally.rows as f64 * times) as u64)))
            }
            None => Ok((self.survey(Span { from: end, ..Span::WHOLE })?, None)),
        }
    }

    fn survey_part(&mut self, Part { span, lessons, .. }: &Part) -> Result<Cursor> {
        for lesson in lessons.iter().filter(|it| it.from.offset < span.from.offset) {
            survey_span(self.rows, &mut self.judge, *lesson)?;
        }
        let end = self.survey(*span)?;
        for lesson in lessons.iter().filter(|it| it.from.offset >= span.stop) {
            survey_span(self.rows, &mut self.judge, *lesson)?;
        }
        Ok(end)
    }

    fn survey(&mut self, span: Span) -> Result<Cursor> {
        let mut segments = Segments::new(span, self.lanes);
        while let Some((span, tally)) = segments.next(self)? {
            let (first_row, Tally { rows, blank_rows, bad_rows, size_bytes }) =
                (self.tally.rows, tally);
            self.segments.push(Segment { span, first_row, rows, size_bytes });
            self.tally
                .bad_rows
                .extend(bad_rows.into_iter().map(|(row, bad)| (first_row + row, bad)));
            self.tally.rows += rows;
            self.tally.blank_rows += blank_rows;
        }
        Ok(segments.cursor)
    }
}

/// All that rows can teach a judge.
fn knowledge(judge: &Judge) -> impl PartialEq + use<> {
    (judge.writes, judge.bindings.count(), judge.columns.seen().collect::<Vec<_>>())
}

/// Whether a field's values may still teach the survey something.
fn is_open(judge: &Judge, field: &Field) -> bool {
    let slot = |index: usize| -> &Slot { &judge.columns.slots[index] };
    match judge.bindings.get(field).map(|binding| binding.target) {
        Some(Target::Slot(index) | Target::OldKey(index)) => {
            let is_unread =
                judge.bindings.default_op == Op::Delete && !slot(index).is_read_in_deletes();
            let is_unread = is_unread && !judge.bindings.has(Target::Op);
            !is_unread
                && (need(field, slot(index)) != Need::Nothing || may_be_cut(field, slot(index)))
        }
        _ => false,
    }
}

fn is_wanted(judge: &Judge, field: &Field) -> bool {
    match judge.bindings.get(field).map(|binding| binding.target) {
        None | Some(Target::Op) => true,
        Some(Target::Slot(index)) if judge.columns.slots[index].is_read_in_deletes() => true,
        // Without a header, each row shows which columns it brings.
        Some(Target::Slot(_) | Target::OldKey(_)) => {
            judge.skips_bad_rows || field.index.is_none() || is_open(judge, field)
        }
        _ => false,
    }
}

/// Whether the rest of a file whose rows are counted already can wait for the second pass.
fn is_settled(judge: &Judge, header: &[Arc<Field>], has_read: bool) -> bool {
    let is_unwanted = |target| matches!(target, Target::Slot(index) if !judge.columns.slots[index].seen.is_wanted);
    let may_add = !judge.writes
        && judge.bindings.has(Target::Op)
        && judge.bindings.targets().any(is_unwanted);
    let knows_path = judge.bindings.from_path.is_empty()
        || (has_read && (judge.writes || !judge.bindings.has(Target::Op)));
    !judge.skips_bad_rows
        && !may_add
        && knows_path
        && !header.iter().any(|field| is_open(judge, field))
}

fn survey_span(rows: &dyn Format, judge: &mut Judge, span: Span) -> Result<(Cursor, Tally)> {
    let (mut tally, header) = (Tally::default(), rows.header().unwrap_or_default());
    let settled = |judge: &Judge, tally: &Tally| {
        let rows = rows.row_count(span).filter(|_| is_settled(judge, header, tally.rows > 0))?;
        let end = Cursor { offset: span.stop, ended: span.stop == u64::MAX, ..span.from };
        Some((end, Tally { rows, ..Tally::default() }))
    };
    if let Some(outcome) = settled(judge, &tally) {
        return Ok(outcome);
    }
    let mut reader = rows.read(span)?;
    while let Some(batch) = reader.next(&|field| is_wanted(judge, field))? {
        let (first, count) = (tally.rows, batch.len() as u64);
        tally
            .bad_rows
            .extend(judge.batch(batch)?.into_iter().map(|(row, bad)| (first + row as u64, bad)));
        tally.rows += count;
        if let Some(outcome) = settled(judge, &tally) {
            return Ok(outcome);
        }
    }
    let end = reader.cursor();
    Ok((
        end,
        Tally {
            blank_rows: reader.blank_rows(),
            size_bytes: end.offset - span.from.offset,
            ..tally
        },
    ))
}

impl Pass for Surveying<'_> {
    type Segment = Tally;

    fn stop(&self, offset: u64) -> Result<u64> {
        self.rows.next_boundary(offset)
    }

    /// Judges the rows on a copy. If they were good and changed nothing, the survey need not see them.
    fn attempt(&self, span: Span) -> Option<(Cursor, Tally)> {
        let mut copy = self.judge.clone();
        let (end, tally) = survey_span(self.rows, &mut copy, span).ok()?;
        (tally.bad_rows.is_empty() && knowledge(&copy) == knowledge(&self.judge))
            .then_some((end, tally))
    }

    fn take(&mut self, span: Span) -> Result<(Cursor, Tally)> {
        let before = knowledge(&self.judge);
        let outcome = survey_span(self.rows, &mut self.judge, span)?;
        self.lessons.extend((knowledge(&self.judge) != before).then_some(span));
        Ok(outcome)
    }
}
