//! Changes that give a row a new key.
//!
//! Such a change becomes a delete of the old key and a change of the new one. If it also keeps some
//! cells as they were, those are looked up beforehand: in the stored rows, and in the batch's own
//! earlier changes. That is rare, so it is done in memory.

use std::collections::{BTreeSet, HashMap};
use std::ops::ControlFlow;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, BinaryArray, Decimal128Array, NullArray, UInt32Array, new_null_array,
};
use arrow::compute::kernels::zip::zip;
use arrow::compute::take;

use super::decode::{Decoded, OldKey, Wanted};
use super::reader::{Chunk, Reader, RowPlace, Selection, StoredRows};
use super::{Changes, MergeRules, Replay, gather, upserts};
use crate::datafile::Keys;
use crate::host::Host;
use crate::sources::Op;
use crate::{Error, Result};

/// A file's number, and a row's position in it.
type RowId = (usize, u64);
/// The encoded key that each row comes from.
type OldKeys = HashMap<RowId, Vec<u8>>;

/// The whole rows that take the place of some moves which keep cells.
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
            picks.push(self.0.get(&(file, *number)).map_or((0, row), |whole| {
                parts.push(whole);
                (parts.len() - 1, 0)
            }));
            origins.resize(picks.len(), row as u32);
        }
        let positions =
            positions.map(|it| take(&it, &UInt32Array::from(origins), None)).transpose()?;
        Ok((gather(&parts, &picks)?, positions))
    }

    /// Looks up the cells that the batch's moves keep.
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
        let mut completions = HashMap::new();
        for Step { place, key, mut change } in search.steps(&keys)? {
            let id = (place.file, place.row);
            let source = old_keys
                .get(&id)
                .filter(|_| change.ops[0] != Op::Delete)
                .and_then(|old| rows.get(old));
            if let Some(source) = source.and_then(|row| row.live.as_ref().or(row.deleted.as_ref()))
            {
                change = complete(rules, change, source);
                completions.insert(id, change.clone());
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

/// A key's row, as the changes so far have left it.
#[derive(Default)]
struct Row {
    live: Option<Changes>,
    /// As it was before its last delete.
    deleted: Option<Changes>,
}

impl Row {
    fn apply(&mut self, rules: &MergeRules, change: &Changes) -> Result<()> {
        let parts: Vec<_> = self.live.iter().chain([change]).collect();
        let both = gather(&parts, &[(0, 0), (1, 0)][..parts.len()])?;
        let mut replay = Replay::new(rules, &both)?;
        let count = replay.new_rows(0..both.len(), false);
        let after = replay.finish()?;
        self.deleted = self.live.take().or(self.deleted.take());
        self.live = (count > 0).then(|| after.slice(count - 1..count));
        Ok(())
    }
}

/// The upsert that has `source`'s cells wherever `change` keeps one.
fn complete(rules: &MergeRules, change: Changes, source: &Changes) -> Changes {
    let cell = |(position, own): (usize, &ArrayRef)| {
        let is_kept = change.keeps(0, position) && rules.flag != Some(position);
        if is_kept { source.columns[position].clone() } else { own.clone() }
    };
    Changes {
        ops: vec![Op::Upsert],
        columns: change.columns.iter().enumerate().map(cell).collect(),
        kept: BinaryArray::new_null(1),
    }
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

    /// The key that each move which keeps cells comes from, and the keys that they go to.
    fn old_keys(&self) -> Result<(OldKeys, BTreeSet<Vec<u8>>)> {
        let (mut old_keys, mut new_keys, mut moved_in) =
            (HashMap::new(), BTreeSet::new(), HashMap::<_, Vec<_>>::new());
        self.each_chunk(Wanted::All, |Chunk { file, rows, decoded }, keys| {
            if let Some(moves) = Moves::of(self.rules, decoded)? {
                for row in moves.rows.iter().filter(|row| decoded.changes.kept.is_valid(**row)) {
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
            return Err(Error::refused("the rows that change their key and keep some cells take more than half the memory limit")
                .with_remedy("apply fewer files at once, or raise --memory-limit"));
        }
        Ok(copy)
    }

    fn stored_rows(
        &mut self,
        keys: &BTreeSet<Vec<u8>>,
        stored: StoredRows,
    ) -> Result<HashMap<Vec<u8>, Row>> {
        let mut rows = HashMap::new();
        let may_hold = |range: &crate::datafile::KeyRange| {
            keys.range(range.lower.clone()..).next().is_some_and(|key| *key <= range.upper)
        };
        stored(&self.rules.columns, &may_hold, &mut |columns| {
            let (found, block) = (Keys::new(&self.rules.key, &columns)?, upserts(columns));
            for row in (0..found.len()).filter(|row| keys.contains(found.get(*row))) {
                let live = Some(Self::hold(&mut self.size_bytes, self.host, &block, row)?);
                rows.insert(found.get(row).to_vec(), Row { live, deleted: None });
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
