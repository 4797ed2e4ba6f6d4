//! Matches a file's columns with the table's.

use std::sync::Arc;

use foldhash::HashMap;

use super::cells::any_as_text;
use super::columns::{Columns, Table};
use crate::formats::{Column, Fault, Field, Kind, RowBatch, TextArray, TextBuilder, Unfit, Values};
use crate::schema::{NumberFormat, OP_COLUMN, column_key};
use crate::sources::{Op, Role, old_key_of};

/// Where a file's column goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Target {
    Slot(usize),
    /// What this slot, which is in the key, held before the change.
    OldKey(usize),
    /// Whether this slot's cell keeps its stored value.
    Unchanged(usize),
    Op,
    Position,
    MovedIn,
    Ignored,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Binding {
    pub target: Target,
    pub numbers: NumberFormat,
}

/// What both passes need to know of a file's columns.
#[derive(Clone, Default)]
pub(super) struct Bindings {
    /// Those of the header's fields, in its order.
    pub by_index: Vec<Binding>,
    by_name: HashMap<String, Binding>,
    /// The columns that the file's path gives, each as one cell.
    pub from_path: Vec<(Arc<Field>, Kind, String)>,
    /// The operation of rows that give none.
    pub default_op: Op,
    pub warnings: Vec<String>,
    /// The slots whose values the file has as hashes.
    pub hashed: Vec<usize>,
    /// Whether two names have one target.
    has_aliases: bool,
}

impl Bindings {
    pub fn new(default_op: Op) -> Self {
        Self { default_op, ..Self::default() }
    }

    pub fn get(&self, field: &Field) -> Option<Binding> {
        field
            .index
            .map_or_else(|| self.by_name.get(&field.name), |index| self.by_index.get(index))
            .copied()
    }

    pub fn count(&self) -> usize {
        self.by_index.len() + self.by_name.len()
    }

    pub fn targets(&self) -> impl Iterator<Item = Target> {
        self.by_index.iter().chain(self.by_name.values()).map(|binding| binding.target)
    }

    /// The slots that the file's values go to.
    pub fn slots(&self) -> impl Iterator<Item = usize> {
        self.targets().filter_map(|target| match target {
            Target::Slot(slot) | Target::OldKey(slot) => Some(slot),
            _ => None,
        })
    }

    pub fn has(&self, target: Target) -> bool {
        self.targets().any(|other| other == target)
    }

    /// Matches the fields of a file whose rows all have the same ones. Gives the fault of a repeated name.
    pub fn bind_header(
        &mut self,
        columns: &mut Columns,
        header: &[Arc<Field>],
    ) -> Result<Option<Fault>, Fault> {
        let (mut taken, mut repeated) = (foldhash::HashSet::default(), None);
        for field in header {
            let target = self.target(columns, field, header)?;
            if target != Target::Ignored && !taken.insert(target) {
                repeated.get_or_insert_with(|| Fault::repeated_name(&field.name));
            }
            self.by_index.push(Binding { target, numbers: NumberFormat::Plain });
        }
        Ok(repeated)
    }

    /// Matches a field of a file that has no header, unless it has been.
    pub fn bind(&mut self, columns: &mut Columns, field: &Field) -> Result<(), Fault> {
        if self.get(field).is_none() {
            let slots = columns.slots.len();
            let target = self.target(columns, field, &[])?;
            let is_new_slot = columns.slots.len() > slots;
            self.has_aliases |= !is_new_slot && target != Target::Ignored && self.has(target);
            self.by_name
                .insert(field.name.clone(), Binding { target, numbers: NumberFormat::Plain });
        }
        Ok(())
    }

    fn target(
        &mut self,
        columns: &mut Columns,
        field: &Field,
        header: &[Arc<Field>],
    ) -> Result<Target, Fault> {
        let (table, key) = (columns.table.clone(), column_key(&field.name));
        let old_key =
            || old_key_of(&table.definition.settings, &field.name).cloned().map(Role::OldKey);
        Ok(match table.dialect.role(&key, self.count() == 0, header)?.or_else(old_key) {
            Some(Role::Op) => Target::Op,
            Some(Role::Position) => Target::Position,
            Some(Role::MovedIn) => Target::MovedIn,
            Some(Role::Ignored) => Target::Ignored,
            Some(Role::CommitTime) => {
                let start = table.definition.settings.validity.as_ref().map(|it| &it.from);
                start.and_then(|name| columns.find(name)).map_or(Target::Ignored, Target::Slot)
            }
            Some(Role::Unchanged(name)) => {
                columns.find(&name).map_or(Target::Ignored, Target::Unchanged)
            }
            Some(Role::Hashed(name)) => match columns.slot_for(&name)? {
                Some(slot) if columns.slots[slot].is_hashed => {
                    self.hashed.push(slot);
                    Target::Slot(slot)
                }
                Some(_) => {
                    let fault = Fault::new("the file has hashes, and the table does not hash it");
                    return Err(fault.in_column(&name).with_remedy("list it in hash"));
                }
                None => Target::Ignored,
            },
            Some(Role::OldKey(name)) => {
                if columns.find(&field.name).is_some() {
                    self.warnings.push(format!(
                        "its column {:?} gives the key that a row had, and is no longer stored; drop it with \
                         alter, or set old_key_prefix=none",
                        field.name
                    ));
                }
                columns
                    .find(&name)
                    .filter(|slot| columns.slots[*slot].is_key)
                    .map_or(Target::Ignored, Target::OldKey)
            }
            None => {
                if key == OP_COLUMN {
                    self.warnings.push(
                        "its column _op is never stored, and this source sets its own operations"
                            .into(),
                    );
                }
                columns.slot_for(&field.name)?.map_or(Target::Ignored, Target::Slot)
            }
        })
    }

    /// A batch's columns with their bindings: those of the path too, and one for each target. Gives
    /// `None` if a field is not bound. A row that has two names for one column gets a fault.
    pub fn apply(&self, batch: &mut RowBatch) -> Option<Vec<(Binding, Column)>> {
        let bind = |column: &Column| Some((self.get(&column.field)?, column.clone()));
        let mut bound: Vec<_> = batch.columns.iter().map(bind).collect::<Option<_>>()?;
        for (field, kind, text) in &self.from_path {
            let binding = self.get(field)?;
            if !bound.iter().any(|(other, _)| other.target == binding.target) {
                let values = Values::Text(TextArray::repeated(*kind, text.as_bytes(), batch.len()));
                bound.push((binding, Column { field: field.clone(), values }));
            }
        }
        bound.retain(|(binding, _)| binding.target != Target::Ignored);
        Some(if self.has_aliases { merge_aliases(bound, &mut batch.faults) } else { bound })
    }

    /// Each row's operation, out of `rows`.
    pub fn ops(
        &self,
        table: &Table,
        bound: &[(Binding, Column)],
        rows: usize,
    ) -> Result<Vec<Op>, Unfit> {
        let mut ops = vec![self.default_op; rows];
        if let Some((_, Column { field, values })) =
            bound.iter().find(|(it, _)| it.target == Target::Op)
        {
            let in_column = |row, fault: Fault| Unfit { row, fault: fault.in_column(&field.name) };
            let cells = any_as_text(field, values).map_err(|it| in_column(it.row, it.fault))?;
            for (row, ((kind, text), op)) in cells.iter().zip(&mut ops).enumerate() {
                let is_null = kind != Kind::Value
                    && table.null_markers.iter().any(|it| it.as_bytes() == text);
                if !text.is_empty() && !is_null {
                    *op = table.dialect.op(text).map_err(|fault| in_column(row, fault))?;
                }
            }
        }
        match ops.iter().take_while(|_| !table.has_key()).position(|op| *op != Op::Upsert) {
            Some(row) => {
                let fault = Fault::new("an update or delete needs a key, and the table has none");
                Err(Unfit { row, fault: fault.with_remedy("use alter --key") })
            }
            None => Ok(ops),
        }
    }
}

/// Joins the columns of a JSON file whose rows spell one name in several ways.
fn merge_aliases(
    bound: Vec<(Binding, Column)>,
    faults: &mut Vec<(usize, Fault)>,
) -> Vec<(Binding, Column)> {
    let (mut merged, mut positions) = (Vec::<(Binding, Column)>::new(), HashMap::default());
    for (binding, column) in bound {
        let position = *positions.entry(binding.target).or_insert(merged.len());
        let (Some((_, Column { values: Values::Text(first), .. })), Values::Text(second)) =
            (merged.get_mut(position), &column.values)
        else {
            merged.push((binding, column));
            continue;
        };
        let mut both = TextBuilder::default();
        for (row, (one, other)) in first.iter().zip(second.iter()).enumerate() {
            let (kind, text) = if one.0 == Kind::Absent { other } else { one };
            both.push(kind, text);
            if one.0 != Kind::Absent && other.0 != Kind::Absent {
                faults.push((row, Fault::repeated_name(&column.field.name)));
            }
        }
        *first = both.finish(second.len());
    }
    faults.sort_by_key(|(row, _)| *row);
    merged
}
