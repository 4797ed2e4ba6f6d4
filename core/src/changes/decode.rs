//! The second pass: a batch of a file's rows in, changes in the table's types out.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Decimal128Array, NullArray, NullBufferBuilder,
    StringArray,
};
use arrow::datatypes::Decimal128Type;

use super::advice::{misfit, misplaced_marker, null_key};
use super::binding::{Binding, Bindings, Target};
use super::cells::{CellReader, Meaning, as_text, natural_values};
use super::change::KeptBuilder;
use super::columns::{Columns, Slot};
use super::observe::Observer;
use super::{Changes, plain};
use crate::Result;
use crate::formats::{
    Column, Fault, Field, InputFile, Kind, RowBatch, TextArray, Unfit, ValueType, Values,
};
use crate::schema::{ArrayBuilder, Origin, Schema, Type, convert};
use crate::sources::Op;

/// Which columns to decode. The others are `NullArray`s, and their `kept` bits mean nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wanted {
    All,
    Key,
}

/// Some of a file's rows.
pub(super) struct Decoded {
    pub changes: Changes,
    /// Each row's position in the source's log, if those were read.
    pub positions: Option<Decimal128Array>,
    /// What key columns held before each change.
    pub old_key: Vec<OldKey>,
    /// The rows that had the key which a delete with the same position has.
    pub moved_in: Vec<usize>,
}

pub(super) struct OldKey {
    pub position: usize,
    pub values: ArrayRef,
    /// The rows that say what it was, if not all do.
    pub is_given: Option<BooleanArray>,
}

pub(super) struct Decoder<'a> {
    file: &'a InputFile,
    bindings: &'a Bindings,
    columns: &'a Columns,
    schema: &'a Schema,
    wanted: Wanted,
    /// The bitmap of an update that gives only its key.
    all_kept: Vec<u8>,
    only_deletes: bool,
    /// Whether the survey has not seen the rows, so that they must be checked here.
    checks_values: bool,
}

/// What the columns of one batch share.
struct Rows<'a> {
    ops: &'a [Op],
    deletes: Option<BooleanArray>,
    updates: Vec<usize>,
    kept: KeptBuilder,
}

impl<'a> Decoder<'a> {
    pub fn new(
        file: &'a InputFile,
        bindings: &'a Bindings,
        columns: &'a Columns,
        schema: &'a Schema,
        wanted: Wanted,
    ) -> Self {
        let mut all_kept = vec![0; schema.columns.len().div_ceil(8)];
        for position in
            columns.slots.iter().filter(|slot| !slot.is_key).filter_map(|slot| slot.position)
        {
            all_kept[position / 8] |= 1 << (position % 8);
        }
        let only_deletes = bindings.default_op == Op::Delete && !bindings.has(Target::Op);
        Self {
            file,
            bindings,
            columns,
            schema,
            wanted,
            all_kept,
            only_deletes,
            checks_values: false,
        }
    }

    /// Has it refuse a value that would have changed the survey's outcome.
    pub fn checking_values(self) -> Self {
        Self { checks_values: true, ..self }
    }

    /// Whether a field is to be read. A field that the survey did not see is, to show that the file changed.
    pub fn reads(&self, field: &Field, with_positions: bool) -> bool {
        match self.bindings.get(field).map(|binding| binding.target) {
            Some(Target::Slot(slot) | Target::Unchanged(slot)) => {
                self.position(&self.columns.slots[slot]).is_some()
            }
            Some(Target::Position) => with_positions,
            Some(Target::Ignored) => false,
            _ => true,
        }
    }

    fn position(&self, slot: &Slot) -> Option<usize> {
        let is_wanted = slot.is_key
            || (self.wanted == Wanted::All && (!self.only_deletes || slot.is_read_in_deletes()));
        slot.position.filter(|_| is_wanted)
    }

    pub fn decode(&self, mut batch: RowBatch) -> Result<Decoded> {
        let bound = self.bindings.apply(&mut batch).filter(|_| batch.faults.is_empty());
        let bound = bound.ok_or_else(|| self.file.changed())?;
        self.decode_columns(&bound, batch.len())
            .map_err(|it| self.file.refuse_at(batch.places.get(it.row), it.fault))
    }

    fn decode_columns(&self, bound: &[(Binding, Column)], count: usize) -> Result<Decoded, Unfit> {
        let (ops, width) =
            (self.bindings.ops(&self.columns.table, bound, count)?, self.schema.columns.len());
        let deletes = ops
            .contains(&Op::Delete)
            .then(|| ops.iter().map(|op| Some(*op == Op::Delete)).collect());
        let updates = (0..count).filter(|row| ops[*row] == Op::Update).collect();
        let mut rows = Rows { ops: &ops, deletes, updates, kept: KeptBuilder::new(count, width) };
        rows.updates.iter().for_each(|row| rows.kept.set_all(*row, &self.all_kept));

        let mut columns = vec![Arc::new(NullArray::new(count)) as ArrayRef; width];
        let (mut positions, mut old_key, mut moved_in) = (None, Vec::new(), Vec::new());
        for (binding, column) in bound {
            match (binding.target, &column.values) {
                (Target::Slot(slot) | Target::OldKey(slot), _) => {
                    let Some(position) = self.position(&self.columns.slots[slot]) else { continue };
                    let values = self.column(&mut rows, *binding, slot, position, column)?;
                    if binding.target == Target::Slot(slot) {
                        columns[position] = values;
                    } else {
                        old_key.push(OldKey {
                            position,
                            values,
                            is_given: given_rows(&column.values),
                        });
                    }
                }
                (Target::Unchanged(slot), Values::Typed(array)) => {
                    let Some(position) = self.position(&self.columns.slots[slot]) else { continue };
                    let flags = array.as_boolean_opt().into_iter().flatten().enumerate();
                    let unchanged = flags.filter(|(_, flag)| *flag == Some(true));
                    unchanged.for_each(|(row, _)| rows.kept.set(row, position));
                }
                (Target::Position, Values::Typed(array)) => {
                    positions = array.as_primitive_opt::<Decimal128Type>().cloned()
                }
                (Target::MovedIn, values) => moved_in
                    .extend(given_rows(values).iter().flat_map(|it| it.values().set_indices())),
                _ => {}
            }
        }
        self.check_keys(&columns, count)?;
        let kept = rows.kept.finish();
        Ok(Decoded { changes: Changes { ops, columns, kept }, positions, old_key, moved_in })
    }

    /// The survey has checked this only in the rows that it read.
    fn check_keys(&self, columns: &[ArrayRef], rows: usize) -> Result<(), Unfit> {
        let keys =
            self.columns.slots.iter().filter(|slot| slot.is_key).filter_map(|slot| slot.position);
        let nulls: Option<Vec<_>> =
            keys.map(|key| columns[key].logical_nulls().filter(|it| it.null_count() > 0)).collect();
        let nulls = nulls.filter(|nulls| !nulls.is_empty());
        match nulls.and_then(|nulls| (0..rows).find(|row| nulls.iter().all(|it| it.is_null(*row))))
        {
            Some(row) => Err(Unfit { row, fault: null_key(&self.columns.table) }),
            None => Ok(()),
        }
    }

    fn column(
        &self,
        rows: &mut Rows,
        binding: Binding,
        slot: usize,
        position: usize,
        column: &Column,
    ) -> Result<ArrayRef, Unfit> {
        let is_own = binding.target == Target::Slot(slot);
        let needs_hashing =
            self.columns.slots[slot].is_hashed && !self.bindings.hashed.contains(&slot);
        let slot = &self.columns.slots[slot];
        let reader = CellReader::new(&self.columns.table, slot, &column.field, binding.numbers);
        let skips_deletes = rows.deletes.is_some() && !(is_own && slot.is_read_in_deletes());
        let cells = ColumnDecoder { decoder: self, reader, slot, position, skips_deletes };
        let table = &*self.columns.table;
        let plain = match &column.values {
            Values::Text(text) if !skips_deletes && rows.updates.is_empty() => {
                plain::decode(table, slot, (&column.field, binding.numbers), text)
            }
            _ => None,
        };
        if self.checks_values && plain.is_none() {
            let (mut copy, skip) = (slot.clone(), rows.deletes.as_ref().filter(|_| skips_deletes));
            Observer { table, slot: &mut copy, numbers: binding.numbers, skip }
                .observe(column, None)?;
            if !copy.seen.has_same_outcome(&slot.seen) {
                return Err(Unfit {
                    row: 0,
                    fault: Fault::new("it is not as it was presumed to be"),
                });
            }
        }
        let array = match (plain, &column.values, &column.field.value_type) {
            (Some(array), ..) => array,
            (_, Values::Text(text), _) => cells.text(rows, text)?,
            (_, Values::Typed(array), Some(value_type)) => cells.typed(rows, value_type, array)?,
            (_, Values::Typed(array), None) => array.clone(),
        };
        if array.logical_null_count() == array.len() {
            Ok(Arc::new(NullArray::new(array.len())))
        } else if self.schema.columns[position].origin == Origin::Pending {
            let fault =
                Fault::new("the file is corrupt: it has values where its footer counts only NULLs");
            Err(Unfit { row: 0, fault: fault.in_column(&slot.name) })
        } else {
            let hasher = self.columns.table.hasher.as_ref().filter(|_| needs_hashing);
            Ok(hasher.map_or_else(|| array.clone(), |hasher| hasher.hash_all(&array)))
        }
    }
}

fn given_rows(values: &Values) -> Option<BooleanArray> {
    let Values::Text(cells) = values else { return None };
    Some(cells.iter().map(|(kind, _)| Some(kind != Kind::Absent)).collect())
}

struct ColumnDecoder<'a> {
    decoder: &'a Decoder<'a>,
    reader: CellReader<'a>,
    slot: &'a Slot,
    position: usize,
    skips_deletes: bool,
}

impl ColumnDecoder<'_> {
    fn ty(&self) -> Type {
        self.decoder.schema.columns[self.position].ty
    }

    fn misfit(&self, row: usize, text: &[u8]) -> Unfit {
        Unfit { row, fault: misfit(&self.decoder.columns.table, self.slot, text) }
    }

    /// An array whose type matches passes through untouched.
    fn typed(
        &self,
        rows: &mut Rows,
        value_type: &ValueType,
        array: &ArrayRef,
    ) -> Result<ArrayRef, Unfit> {
        let in_column =
            |Unfit { row, fault }| Unfit { row, fault: fault.in_column(&self.slot.name) };
        let skip = rows.deletes.as_ref().filter(|_| self.skips_deletes);
        let values = natural_values(value_type, self.slot, array, skip).map_err(in_column)?;
        let may_be_marker =
            value_type.kind == Kind::String && self.decoder.columns.table.has_markers();
        if may_be_marker || (self.ty() == Type::Json && value_type.kind != Kind::Json) {
            return self.text(rows, &as_text(&values, value_type.kind).map_err(in_column)?);
        }
        rows.updates.iter().for_each(|row| rows.kept.clear(*row, self.position));
        if value_type.ty == Some(self.ty()) && !value_type.depends_on_values() {
            return Ok(values);
        }
        convert(&values, self.ty(), self.reader.parser(value_type.kind))
            .map_err(|it| self.misfit(it.row, it.value.as_bytes()))
    }

    fn text(&self, rows: &mut Rows, cells: &TextArray) -> Result<ArrayRef, Unfit> {
        let (ty, mut buffer) = (self.ty(), Vec::new());
        let in_column = |row, fault: Fault| Unfit { row, fault: fault.in_column(&self.slot.name) };
        let broken = |_| in_column(0, Fault::new("its values are not UTF-8, or too long"));
        if matches!(ty, Type::String | Type::Xml) {
            // The text is the array already.
            let mut nulls = NullBufferBuilder::new(cells.len());
            self.each_value(rows, cells, |row, _, _| {
                nulls.append_n_nulls(row - nulls.len());
                nulls.append_non_null();
                Ok(())
            })?;
            nulls.append_n_nulls(cells.len() - nulls.len());
            let (offsets, bytes, _) = cells.text().clone().into_parts();
            let nulls = nulls.finish();
            let hides_text = |nulls: &arrow::buffer::NullBuffer| {
                cells.iter().zip(nulls).any(|((_, text), is_valid)| !is_valid && !text.is_empty())
            };
            if !nulls.as_ref().is_some_and(hides_text) {
                return Ok(Arc::new(StringArray::try_new(offsets, bytes, nulls).map_err(broken)?));
            }
        }
        let mut builder = ArrayBuilder::with_capacity(ty, cells.len());
        self.each_value(rows, cells, |row, kind, text| {
            let mut text: &[u8] = text;
            if matches!(ty, Type::Binary | Type::Json) {
                text = self
                    .reader
                    .recode(ty, kind, text, &mut buffer)
                    .map_err(|it| in_column(row, it))?
                    .0;
            }
            builder.set(
                row,
                self.reader.parser(kind).parse(text, ty).ok_or_else(|| self.misfit(row, text))?,
            );
            Ok(())
        })?;
        builder.finish(cells.len()).map_err(broken)
    }

    /// Records which cells are kept, and hands each that is a value to `take`.
    #[inline]
    fn each_value<'t>(
        &self,
        rows: &mut Rows,
        cells: &'t TextArray,
        mut take: impl FnMut(usize, Kind, &'t [u8]) -> Result<(), Unfit>,
    ) -> Result<(), Unfit> {
        let takes_empty = self.slot.takes_empty();
        for (row, ((kind, text), op)) in cells.iter().zip(rows.ops).enumerate() {
            match self.reader.meaning(kind, text) {
                _ if *op == Op::Delete && self.skips_deletes => {}
                Meaning::Absent => {}
                Meaning::Unchanged if self.slot.is_read_in_deletes() => {
                    return Err(Unfit { row, fault: misplaced_marker(self.slot) });
                }
                Meaning::Unchanged => rows.kept.set(row, self.position),
                meaning => {
                    if *op == Op::Update {
                        rows.kept.clear(row, self.position);
                    }
                    if meaning == Meaning::Value && (kind != Kind::CsvEmpty || takes_empty) {
                        take(row, kind, text)?;
                    }
                }
            }
        }
        Ok(())
    }
}
