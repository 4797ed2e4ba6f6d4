//! Decides what follows a round that has opened one large file, or has read parts of it.
//!
//! The parts give what one reading of the file would, once each starts where the one before it has
//! ended, and all have found the same definition. Where that cannot be had, one task reads the file.

use super::parts::{OpenReport, PartReport, Parts, ReadPart};
use super::round::{Next, Round, Tasks};
use super::settle::{is_accepted, route_tasks};
use crate::formats::Span;
use crate::jobs::Context;
use crate::landing::range_hashes::join_hashes;
use crate::table::{LandingEntry, LandingState};
use crate::{Error, Result};

const MAX_ROUNDS: usize = 6;
/// Every part surveys all lessons.
const MAX_LESSONS: usize = 64;

pub fn settle_opening(mut round: Round, reports: Vec<OpenReport>) -> Next {
    let mut reports = reports.into_iter();
    let Some(OpenReport::Opened { text, first, spans }) = reports.next() else {
        return uncut(round);
    };
    let hashes =
        reports.map(|it| if let OpenReport::Hashed(hash) = it { Some(hash) } else { None });
    let Some(hashes) = hashes.collect::<Option<Vec<_>>>() else { return uncut(round) };
    round.pieces.size_bytes = text.as_ref().map_or(round.pieces.size_bytes, |text| text.size_bytes);
    let spans = spans.into_iter().map(|span| (span, None)).collect();
    read_missing(
        round,
        Parts { text, hash: join_hashes(&hashes), spans, lessons: vec![first], rounds: 0 },
    )
}

pub fn settle_parts(context: &Context, mut round: Round, reports: Vec<PartReport>) -> Result<Next> {
    let Tasks::Parts(numbers, mut parts) =
        std::mem::replace(&mut round.tasks, Tasks::first_piece())
    else {
        return Ok(Next::Declined);
    };
    numbers.into_iter().zip(reports).for_each(|(number, it)| parts.spans[number].1 = Some(it));
    let (linked, obstacle) = link(&mut parts.spans);
    let read = Vec::from_iter(parts.spans[..linked].iter().filter_map(|(_, it)| read_part(it)));
    // A row may fit the types that an earlier part has found, so those come before any refusal.
    if read.iter().any(|part| part.definition != read[0].definition) {
        parts.lessons.extend(lessons_of(&read));
        parts.lessons.sort_by_key(|lesson| (lesson.from.offset, std::cmp::Reverse(lesson.stop)));
        parts.lessons.dedup_by_key(|lesson| lesson.from.offset);
        parts.spans.iter_mut().for_each(|(_, report)| *report = None);
        return Ok(read_missing(round, *parts));
    }
    match obstacle {
        None => finish(context, round, *parts),
        Some(Obstacle::Unread) => Ok(read_missing(round, *parts)),
        Some(Obstacle::Declined) => Ok(uncut(round)),
        Some(Obstacle::Refused(refusal)) => {
            // What the first part has learnt of its columns may let the row through.
            let unknown = lessons_of(&read).filter(|it| !is_among(it, &parts.lessons));
            let unknown = Vec::from_iter(unknown);
            if unknown.is_empty() {
                return Ok(Next::Refused(refusal));
            }
            parts.lessons.extend(unknown);
            parts.lessons.sort_by_key(|lesson| lesson.from.offset);
            parts.spans[linked].1 = None;
            Ok(read_missing(round, *parts))
        }
    }
}

enum Obstacle {
    Unread,
    Declined,
    Refused(Error),
}

fn read_part(report: &Option<PartReport>) -> Option<&ReadPart> {
    if let Some(PartReport::Read(part)) = report { Some(part) } else { None }
}

fn is_among(span: &Span, spans: &[Span]) -> bool {
    spans.iter().any(|other| other.from.offset == span.from.offset && other.stop >= span.stop)
}

/// Has each part start where the one before it has ended, on its true line, and drops the reports that
/// this voids. Gives how many of the first parts are sure to be read well, and what is amiss after them.
fn link(spans: &mut [(Span, Option<PartReport>)]) -> (usize, Option<Obstacle>) {
    let (mut next, mut first_obstacle) = (Some(Span::WHOLE.from), None);
    for (number, (span, report)) in spans.iter_mut().enumerate() {
        let read_from = span.from;
        span.from = next.unwrap_or(read_from);
        let true_line = |line: u64| line - read_from.line + span.from.line;
        let is_misplaced = read_from.offset != span.from.offset;
        next = None;
        if let Some(PartReport::Read(part)) = report {
            part.end.line = true_line(part.end.line);
            part.lessons.iter_mut().for_each(|it| it.from.line = true_line(it.from.line));
            next = Some(part.end).filter(|_| !is_misplaced);
        }
        let is_on_wrong_line = read_from.line != span.from.line;
        report.take_if(|it| {
            is_misplaced || (is_on_wrong_line && matches!(it, PartReport::Refused(_)))
        });
        let obstacle = match report {
            Some(PartReport::Read(_)) => None,
            Some(PartReport::Refused(refusal)) => Some(Obstacle::Refused(refusal.clone())),
            Some(PartReport::Declined) => Some(Obstacle::Declined),
            None => Some(Obstacle::Unread),
        };
        first_obstacle = first_obstacle.or(obstacle.map(|obstacle| (number, obstacle)));
    }
    first_obstacle.map_or((spans.len(), None), |(number, obstacle)| (number, Some(obstacle)))
}

/// Those of the first part with each definition.
fn lessons_of<'a>(parts: &'a [&ReadPart]) -> impl Iterator<Item = Span> + 'a {
    let is_first = |(number, part): &(usize, &&ReadPart)| {
        parts[..*number].iter().all(|earlier| earlier.definition != part.definition)
    };
    parts.iter().enumerate().filter(is_first).flat_map(|(_, part)| part.lessons.iter().copied())
}

fn read_missing(round: Round, parts: Parts) -> Next {
    if parts.rounds == MAX_ROUNDS || parts.lessons.len() > MAX_LESSONS {
        return uncut(round);
    }
    let numbers =
        (0..parts.spans.len()).filter(|number| parts.spans[*number].1.is_none()).collect();
    let tasks = Tasks::Parts(numbers, Box::new(Parts { rounds: parts.rounds + 1, ..parts }));
    Next::Round(Box::new(Round { tasks, ..round }))
}

fn uncut(round: Round) -> Next {
    tracing::debug!("the file cannot be read in parts");
    Next::Round(Box::new(Round { tasks: Tasks::first_piece(), ..round }))
}

fn finish(context: &Context, mut round: Round, parts: Parts) -> Result<Next> {
    let Round { pieces, reading, .. } = &mut round;
    reading.warnings.extend(parts.text.into_iter().flat_map(|text| text.warnings));
    for (number, (_, report)) in parts.spans.into_iter().enumerate() {
        if let Some(PartReport::Read(part)) = report {
            reading.definition = part.definition;
            reading.pieces.insert(number, part.piece);
        }
    }
    if let Some((first, file)) = reading.pieces.get_mut(&0).zip(pieces.landing_files().next()) {
        let (state, version) = (LandingState::Applied, context.plan_id.version);
        first
            .files
            .push((file.name.clone(), LandingEntry::new(&file.object, parts.hash, state, version)));
    }
    if !is_accepted(context, reading)? {
        return Ok(Next::Declined);
    }
    round.tasks = route_tasks(pieces, reading);
    Ok(Next::Round(Box::new(round)))
}
