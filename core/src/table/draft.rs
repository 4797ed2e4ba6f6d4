//! Turns a commit into the objects of the next version. Nothing is written here.

use std::collections::BTreeSet;
use std::sync::Arc;

use bytes::Bytes;
use chrono::DateTime;
use uuid::Uuid;

use super::difference::{Difference, Edit};
use super::iceberg::{Entry, Group, Manifest, Metadata, Turnover, Writer};
use super::layout::Part;
use super::record::{Record, pack};
use super::{Commit, Head, Operation, Snapshot, Table, Totals, Version, VersionInfo, delta, stats};
use crate::Result;
use crate::host::Host;

const MAX_MANIFEST_FILES: usize = 2_500;
/// A new manifest takes in the smallest of the others while that has at most this many files, or
/// at most [`MERGE_RATIO`] times its own. So their number grows with the logarithm of the files.
const SMALL_MANIFEST_FILES: usize = 16;
const MERGE_RATIO: usize = 4;

/// Paths and contents.
pub(super) type Objects = Vec<(String, Bytes)>;

pub(super) struct Draft {
    /// All that must be stored before the metadata file.
    pub objects: Objects,
    pub record: Bytes,
    pub delta_commit: Bytes,
    pub snapshot: Snapshot,
    pub metadata: Metadata,
    pub json: Bytes,
}

impl Table {
    pub(super) fn draft(
        &self,
        host: &Host,
        base: Option<&Head>,
        mut commit: Commit,
    ) -> Result<Draft> {
        let (parent, attempt, mut objects) = (base.map(|head| &**head), host.new_id(), Vec::new());
        if let Some(base) = base {
            // A restore brings back an old schema, but its later field ids stay taken.
            let last_id = &mut commit.definition.schema.last_id;
            *last_id = base.definition().schema.last_id.max(*last_id);
            self.renew_vectors(host, base, &mut commit, &mut objects)?;
        }
        let kept = stats::kept_columns(&commit.definition);
        commit.added.iter_mut().for_each(|file| stats::trim(file, &kept));
        let mut metadata = Metadata::following(self, base, attempt, &commit.definition)?;
        let regained = base.and_then(|base| stats::Regained::by(&commit, base.definition()));
        let renews = regained.is_some()
            || base.is_some_and(|base| !metadata.takes_manifests_of(&base.0.metadata));
        let Difference { mut data, vectors, mut added, removed } =
            self.difference(host, base, &mut commit, renews)?;
        let turnover = Turnover {
            more: Totals::of(data.added.iter().chain(&vectors.added)),
            fewer: Totals::of(data.removed.iter().chain(&vectors.removed).map(|it| &it.file)),
        };
        let info = describe(host, base, &commit, attempt, &turnover);

        let state = delta::State::next(parent, &commit.definition, &info);
        let mut restated = Vec::new();
        if let Some(base) = base
            && (regained.is_some() || delta::restates(base.definition(), &commit.definition))
        {
            let gone: BTreeSet<_> = removed.iter().map(|file| &file.name).collect();
            restated = self.files(host, base)?;
            restated.retain(|file| !gone.contains(&file.name));
        }
        if let Some(regained) = regained {
            let staying = data.survivors.iter_mut().flatten().map(|entry| &mut entry.file);
            staying.chain(&mut added).chain(&mut restated).for_each(|file| regained.give(file));
        }
        let files = delta::Files { added: &added, removed: &removed, restated: &restated };
        let delta_commit = delta::encode_commit(parent, &info, &commit.definition, &state, files)?;

        let (mut manifests, mut groups) = (Vec::new(), Vec::new());
        let is_partitioned = commit.definition.partitioning().is_some();
        for (edit, holds_vectors) in [(data, false), (vectors, true)] {
            let (reused, new) = self.regroup(edit, &info, is_partitioned)?;
            manifests.extend(reused);
            groups.extend(new.into_iter().map(|group| Group { holds_vectors, ..group }));
        }
        let (first_row_id, mut next_row_id) = (metadata.next_row_id, metadata.next_row_id);
        if let Some(next) = &mut next_row_id {
            groups.iter_mut().for_each(|group| group.number_rows(next, &info));
        }
        metadata.expire(&commit.expire)?;
        metadata.append(self, parent, &info, &turnover, next_row_id)?;

        let writer = Writer::new(self, &commit.definition, &metadata, &info, base)?;
        let encode = |(number, group)| writer.manifest(number, group);
        for (manifest, bytes) in host.map(groups.into_iter().enumerate(), encode)? {
            objects.push((self.manifest_path(manifest.name()), bytes));
            manifests.push(Arc::new(manifest));
        }
        let list = writer.list(&manifests, first_row_id)?;
        objects.push((self.attempt_path(attempt, Part::ManifestList), list));

        let record = Record {
            ledger: self.next_ledger(parent, &info, commit.ledger, &mut objects)?,
            dropped: commit.operation.leaves_dropped(parent.is_some_and(Snapshot::is_dropped)),
            definition: commit.definition,
            inputs: commit.inputs,
            delta: state,
            delta_hash: blake3::hash(&delta_commit).to_hex().to_string(),
        };
        let packed = pack(&record)?;
        objects.push((self.attempt_path(attempt, Part::Record), packed.clone()));
        objects.push((self.attempt_path(attempt, Part::DeltaCommit), delta_commit.clone()));

        let snapshot = Snapshot::new(info, record);
        snapshot.manifests.get_or_init(|| manifests);
        let json = metadata.encode()?;
        Ok(Draft { objects, record: packed, delta_commit, snapshot, metadata, json })
    }

    /// A Puffin file names its data file by URL, and a reader that finds another there brings the
    /// deleted rows back. So vectors are written again after a move, and by a restore, whose
    /// version may be from before one.
    fn renew_vectors(
        &self,
        host: &Host,
        base: &Head,
        commit: &mut Commit,
        objects: &mut Objects,
    ) -> Result<()> {
        if base.0.metadata.location != self.location() && commit.operation != Operation::Drop {
            let going: BTreeSet<_> = commit.removed.iter().cloned().collect();
            let mut staying = self.files(host, base)?;
            staying.retain(|file| file.vector.is_some() && !going.contains(&file.name));
            commit.removed.extend(staying.iter().map(|file| file.name.clone()));
            commit.added.extend(staying);
        } else if commit.operation != Operation::Restore {
            return Ok(());
        }
        let data = self.data();
        let renewed =
            host.map(commit.added.iter_mut().filter(|it| it.vector.is_some()), |file| {
                let (vector, objects) =
                    data.encode_vector(host, file, &data.deleted_rows(file)?)?;
                file.vector = Some(vector);
                Ok(objects)
            })?;
        objects.extend(renewed.into_iter().flatten());
        Ok(())
    }

    /// The manifests to reuse, and the contents of those to write. New files stay apart from the
    /// survivors of a large manifest, since the next commit is likely to replace them again.
    fn regroup(
        &self,
        edit: Edit,
        info: &VersionInfo,
        is_partitioned: bool,
    ) -> Result<(Vec<Arc<Manifest>>, Vec<Group>)> {
        let Edit { added, mut untouched, mut survivors, removed } = edit;
        let mut fresh: Vec<_> = added.into_iter().map(|file| Entry::added(file, info)).collect();
        let takes = |fresh: usize, other: usize| {
            other <= SMALL_MANIFEST_FILES.max(fresh * MERGE_RATIO)
                && fresh + other <= MAX_MANIFEST_FILES
        };
        survivors.sort_by_key(Vec::len);
        let mut rest = Vec::new();
        for entries in survivors {
            if takes(fresh.len(), entries.len()) { &mut fresh } else { &mut rest }.extend(entries);
        }
        untouched.sort_by_key(|manifest| std::cmp::Reverse(manifest.live_files()));
        while let Some(manifest) =
            untouched.pop_if(|it| !fresh.is_empty() && takes(fresh.len(), it.live_files()))
        {
            fresh.extend(self.entries(&manifest)?.iter().cloned());
        }

        let live = chunks(rest).chain(chunks(fresh));
        let mut groups: Vec<_> = live.map(|live| Group { live, ..Group::default() }).collect();
        for removed in chunks(removed) {
            // They are stored with no partition, and a manifest has one spec.
            let takes_them = |it: &&mut Group| {
                !is_partitioned
                    && it.removed.is_empty()
                    && it.live.len() + removed.len() <= MAX_MANIFEST_FILES
            };
            match groups.last_mut().filter(takes_them) {
                Some(group) => group.removed = removed,
                None => groups.push(Group { removed, ..Group::default() }),
            }
        }
        Ok((untouched, groups))
    }
}

fn chunks(entries: Vec<Entry>) -> impl Iterator<Item = Vec<Entry>> {
    let mut entries = entries.into_iter();
    std::iter::from_fn(move || {
        Some(entries.by_ref().take(MAX_MANIFEST_FILES).collect::<Vec<_>>())
            .filter(|chunk| !chunk.is_empty())
    })
}

fn describe(
    host: &Host,
    base: Option<&Head>,
    commit: &Commit,
    attempt: Uuid,
    Turnover { more, fewer }: &Turnover,
) -> VersionInfo {
    /// Longer lists would weigh on every read of the metadata file.
    const MAX_INLINE_INPUT_BYTES: usize = 200;
    let (high, low) = attempt.as_u64_pair();
    let earliest_ms = base.map_or(0, |base| base.time().timestamp_millis() + 1);
    let time_ms = host.now().timestamp_millis().max(earliest_ms);
    let before = base.map(|base| base.totals()).unwrap_or_default();
    let input_bytes: usize = commit.inputs.iter().map(String::len).sum();
    VersionInfo {
        version: Version::after(base),
        // 53 bits, which every JSON reader holds exactly.
        snapshot_id: ((high ^ low) & ((1 << 53) - 1)).cast_signed(),
        time: DateTime::from_timestamp_millis(time_ms).unwrap_or_default(),
        operation: commit.operation,
        commit_id: commit.id,
        batch_id: commit.batch_id.clone(),
        counts: super::Counts {
            files_added: more.files,
            files_removed: fewer.files,
            ..commit.counts
        },
        totals: before.join(*more, u64::saturating_add).join(*fewer, u64::saturating_sub),
        attempt,
        inputs: (input_bytes <= MAX_INLINE_INPUT_BYTES).then(|| commit.inputs.clone()),
    }
}
