//! Changes that give a row a new key.
//!
//! Such a change becomes a delete of the old key and a change of the new one. If it is an update, or
//! keeps some cells as they were, the old row is looked up beforehand: in the stored rows, and in the
//! batch's own earlier changes. That is rare, so it is done in memory.

use std::collections::{BTreeSet, HashMap};
use std::ops::ControlFlow;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Decimal128Array, NullArray, UInt32Array, new_null_array};
use arrow::compute::kernels::zip::zip;
use arrow::compute::take;

use super::decode::{Decoded, OldKey, Wanted};
use super::reader::{Chunk, Reader, RowPlace, Selection, StoredRows};
use super::{Changes, MergeRules, Replay, concat, gather, upserts};
use crate::datafile::Keys;
use crate::host::Host;
use crate::sources::Op;
use crate::{Error, Result};

/// A file's number, and a row's position in it.
type RowId = (usize, u64);
/// The encoded key that each row comes from.
type OldKeys = HashMap<RowId, Vec<u8>>;

/// The upserts of whole rows that take the place of the moves which need their old row.
#[derive(Default)]
pub(super) struct Completions(HashMap<RowId, Changes>);

/// The moves among some rows.
struct Moves {
    /// For each row, a delete of the key that it had.
    deletes: Changes,
    old_keys: Keys,
    rows: Vec<usize>,
}

impl Moves {
    /// A row has moved if it gives an old key that is not wholly NULL, and that differs from its key.
    fn of(rules: &MergeRules, Decoded { changes, old_key, .. }: &Decoded) -> Result<Option<Self>> {
        if old_key.iter().all(|old| old.values.data_type().is_null()) {
            return Ok(None);
        }
        let mut columns =
            vec![Arc::new(NullArray::new(changes.len())) as ArrayRef; changes.columns.len()];
        let read_in_deletes = rules.key.iter().chain(&rules.order).map(|(position, _)| *position);
        for position in read_in_deletes.chain(rules.history.map(|history| history.from)) {
            columns[position] = changes.columns[position].clone();
        }
        for OldKey { position, values, is_given } in old_key {
            let typed = |array: &ArrayRef| match array.data_type().is_null() {
                true => new_null_array(&rules.columns[*position].ty.arrow(), array.len()),
                false => array.clone(),
            };
            columns[*position] = match is_given {
                Some(is_given) => zip(is_given, &typed(values), &typed(&columns[*position]))?,
                None => values.clone(),
            };
        }
        let (old_keys, keys) =
            (Keys::new(&rules.key, &columns)?, Keys::new(&rules.key, &changes.columns)?);
        let has_old_key = |row| {
            old_key.iter().any(|old| !old.values.data_type().is_null() && old.values.is_valid(row))
        };
        let rows = (0..changes.len())
            .filter(|row| has_old_key(*row) && old_keys.get(*row) != keys.get(*row));
        let deletes = Changes { ops: vec![Op::Delete; changes.len()], ..upserts(columns) };
        Ok(Some(Self { rows: rows.collect(), deletes, old_keys }))
    }
}

impl Completions {
    /// A chunk's changes with a delete before each move, and the position of each if those were read.
    pub fn apply(&self, rules: &MergeRules, chunk: Chunk) -> Result<(Changes, Option<ArrayRef>)> {
        let Chunk { file, rows: numbers, decoded } = chunk;
        let moves = Moves::of(rules, &decoded)?.filter(|moves| !moves.rows.is_empty());
        let Decoded { changes, positions, moved_in, .. } = decoded;
        if moves.is_none() && (moved_in.is_empty() || self.0.is_empty()) {
            return Ok((changes, positions.map(|it| Arc::new(it) as _)));
        }
        let mut parts = vec![&changes, moves.as_ref().map_or(&changes, |moves| &moves.deletes)];
        let mut moved = moves.iter().flat_map(|moves| &moves.rows).peekable();
        let (mut picks, mut origins) = (Vec::new(), Vec::new());
        for (row, number) in numbers.iter().enumerate() {
            picks.extend(moved.next_if_eq(&&row).map(|_| (1, row)));
            match self.0.get(&(file, *number)) {
                Some(whole) => {
                    picks.extend((0..whole.len()).map(|row| (parts.len(), row)));
                    parts.push(whole);
                }
                None => picks.push((0, row)),
            }
            origins.resize(picks.len(), row as u32);
        }
        let positions =
            positions.map(|it| take(&it, &UInt32Array::from(origins), None)).transpose()?;
        Ok((gather(&parts, &picks)?, positions))
    }

    /// Looks up the old rows that the batch's moves need.
    pub fn find(
        host: &Host,
        reader: &Reader,
        rules: &MergeRules,
        stored: StoredRows,
    ) -> Result<Self> {
        let _span = tracing::info_span!("moves").entered();
        let mut search = Search { host, reader, rules, size_bytes: 0 };
        let (old_keys, mut keys) = search.old_keys()?;
        if old_keys.is_empty() {
            return Ok(Self::default());
        }
        keys.extend(old_keys.values().cloned());
        let mut rows = search.stored_rows(&keys, stored)?;
        let (mut completions, mut taken) = (HashMap::new(), None);
        for Step { place, key, mut change } in search.steps(&keys)? {
            let id = (place.file, place.row);
            if let Some(old_key) = old_keys.get(&id) {
                let old = rows.entry(old_key.clone()).or_default();
                if change.ops[0] == Op::Delete {
                    // This is the move's own delete, and the next step is its other half.
                    taken = Some(old.live.clone());
                } else {
                    let sources = taken.take().unwrap_or_else(|| old.latest().to_vec());
                    let sources = without_newer(rules, &change, sources)?;
                    if let Some(whole) = complete(rules, &change, &sources)? {
                        change = whole;
                        completions.insert(id, change.clone());
                    }
                }
            }
            rows.entry(key).or_default().apply(rules, &change)?;
        }
        Ok(Self(completions))
    }
}

/// A change of one of the keys that moves lead from or to.
struct Step {
    place: RowPlace,
    key: Vec<u8>,
    change: Changes,
}

/// A key's rows, as the changes so far have left them. Only an append-only table has several.
#[derive(Default)]
struct Rows {
    live: Vec<Changes>,
    /// As they were before the last delete that met any.
    deleted: Vec<Changes>,
}

impl Rows {
    fn apply(&mut self, rules: &MergeRules, change: &Changes) -> Result<()> {
        let all = concat(&[&self.live[..], std::slice::from_ref(change)].concat())?;
        let mut replay = Replay::new(rules, &all)?;
        let count = replay.new_rows(0..all.len(), false);
        let after = replay.finish()?;
        let after = (0..count).map(|row| after.slice(row..row + 1)).collect();
        let before = std::mem::replace(&mut self.live, after);
        if !before.is_empty() {
            self.deleted = before;
        }
        Ok(())
    }

    /// What a move takes whose delete is an event of its own, which may have come twice.
    fn latest(&self) -> &[Changes] {
        if self.live.is_empty() { &self.deleted } else { &self.live }
    }
}

/// A row that is newer than a move by `order_by` took the old key afterwards, and is another row.
fn without_newer(rules: &MergeRules, change: &Changes, rows: Vec<Changes>) -> Result<Vec<Changes>> {
    let orders = rules.orders(&change.columns)?;
    let Some(own) = orders.as_ref().and_then(|orders| orders.present(0)) else { return Ok(rows) };
    let mut older = Vec::new();
    for row in rows {
        if rules.orders(&row.columns)?.is_none_or(|orders| orders.present(0) <= Some(own)) {
            older.push(row);
        }
    }
    Ok(older)
}

/// The upserts that have an old row's cells wherever `change` keeps one. An update moves every row
/// of its key, and an upsert makes one row.
fn complete(rules: &MergeRules, change: &Changes, sources: &[Changes]) -> Result<Option<Changes>> {
    let Some(last) = sources.len().checked_sub(1) else { return Ok(None) };
    let is_update = change.ops[0] == Op::Update;
    let is_copied = |position| {
        // An upsert clears the flag of a soft delete, and the new key's history starts with the move.
        change.keeps(0, position)
            && (is_update || rules.flag != Some(position))
            && rules.history.is_none_or(|history| history.from != position)
    };
    let whole = |source: &Changes| {
        let cell = |at| if is_copied(at) { source } else { change }.columns[at].clone();
        upserts((0..change.columns.len()).map(cell).collect())
    };
    let moved = if is_update { sources } else { &sources[last..] };
    concat(&Vec::from_iter(moved.iter().map(whole))).map(Some)
}

struct Search<'a> {
    host: &'a Host,
    reader: &'a Reader,
    rules: &'a MergeRules,
    size_bytes: usize,
}

impl Search<'_> {
    fn each_chunk(
        &self,
        wanted: Wanted,
        mut take: impl FnMut(&Chunk, Keys) -> Result<()>,
    ) -> Result<()> {
        let selection = Selection { with_positions: true, ..Selection::all(wanted) };
        self.reader.read(self.host, &selection, &mut |chunk| {
            let keys = Keys::new(&self.rules.key, &chunk.decoded.changes.columns)?;
            take(&chunk, keys).map(ControlFlow::Continue)
        })
    }

    /// The key that each move which needs its old row comes from, and the keys that they go to.
    fn old_keys(&self) -> Result<(OldKeys, BTreeSet<Vec<u8>>)> {
        let (mut old_keys, mut new_keys, mut moved_in) =
            (HashMap::new(), BTreeSet::new(), HashMap::<_, Vec<_>>::new());
        self.each_chunk(Wanted::All, |Chunk { file, rows, decoded }, keys| {
            if let Some(moves) = Moves::of(self.rules, decoded)? {
                // An update that gives every cell still inserts nothing unless it has met a row.
                let needs_old_row = |row: &&usize| {
                    decoded.changes.keeps_any(**row) || decoded.changes.ops[**row] == Op::Update
                };
                for row in moves.rows.iter().filter(needs_old_row) {
                    old_keys.insert((*file, rows[*row]), moves.old_keys.get(*row).to_vec());
                    new_keys.insert(keys.get(*row).to_vec());
                }
            }
            for row in &decoded.moved_in {
                let entry = moved_in.entry(position(&decoded.positions, *row)).or_default();
                entry.push(((*file, rows[*row]), keys.get(*row).to_vec()));
            }
            Ok(())
        })?;
        if !moved_in.is_empty() {
            self.each_chunk(Wanted::Key, |Chunk { file, rows, decoded }, keys| {
                for row in (0..rows.len()).filter(|row| decoded.changes.ops[*row] == Op::Delete) {
                    for (id, key) in
                        moved_in.get(&position(&decoded.positions, row)).into_iter().flatten()
                    {
                        // Of several deletes with its position, the last one before it is its own.
                        if (*file, rows[row]) < *id || !old_keys.contains_key(id) {
                            old_keys.insert(*id, keys.get(row).to_vec());
                            new_keys.insert(key.clone());
                        }
                    }
                }
                Ok(())
            })?;
        }
        Ok((old_keys, new_keys))
    }

    /// Copies one row out of its block, within the memory limit.
    fn hold(size_bytes: &mut usize, host: &Host, changes: &Changes, row: usize) -> Result<Changes> {
        let copy = gather(&[changes], &[(0, row)])?;
        *size_bytes += copy.size_bytes();
        if *size_bytes > host.memory_bytes / 2 {
            return Err(Error::refused("the rows that change their key, by an update or with unchanged cells, take more than half the memory limit")
                .with_remedy("apply fewer files at once, or raise --memory-limit"));
        }
        Ok(copy)
    }

    fn stored_rows(
        &mut self,
        keys: &BTreeSet<Vec<u8>>,
        stored: StoredRows,
    ) -> Result<HashMap<Vec<u8>, Rows>> {
        let mut rows = HashMap::<_, Rows>::new();
        let may_hold = |range: &crate::datafile::KeyRange| {
            keys.range(range.lower.clone()..).next().is_some_and(|key| *key <= range.upper)
        };
        stored(&self.rules.columns, &may_hold, &mut |columns| {
            let (found, block) = (Keys::new(&self.rules.key, &columns)?, upserts(columns));
            for row in (0..found.len()).filter(|row| keys.contains(found.get(*row))) {
                let copy = Self::hold(&mut self.size_bytes, self.host, &block, row)?;
                rows.entry(found.get(row).to_vec()).or_default().live.push(copy);
            }
            Ok(())
        })?;
        Ok(rows)
    }

    /// The batch's changes of these keys, in the order in which they apply.
    fn steps(&self, wanted: &BTreeSet<Vec<u8>>) -> Result<Vec<Step>> {
        let (mut steps, mut size_bytes) = (Vec::new(), self.size_bytes);
        self.each_chunk(Wanted::All, |Chunk { file, rows, decoded }, keys| {
            let moves = Moves::of(self.rules, decoded)?;
            for (row, number) in rows.iter().enumerate() {
                let position = if self.reader.follows_positions {
                    position(&decoded.positions, row)
                } else {
                    0
                };
                let moved = moves.as_ref().filter(|moves| moves.rows.binary_search(&row).is_ok());
                let delete = moved.map(|moves| (&moves.deletes, moves.old_keys.get(row)));
                for (changes, key) in delete
                    .into_iter()
                    .chain([(&decoded.changes, keys.get(row))])
                    .filter(|it| wanted.contains(it.1))
                {
                    let change = Self::hold(&mut size_bytes, self.host, changes, row)?;
                    steps.push(Step {
                        place: RowPlace { position, file: *file, row: *number },
                        key: key.to_vec(),
                        change,
                    });
                }
            }
            Ok(())
        })?;
        steps.sort_by_key(|step| step.place);
        Ok(steps)
    }
}

fn position(positions: &Option<Decimal128Array>, row: usize) -> i128 {
    positions.as_ref().map_or(0, |positions| positions.value(row))
}
