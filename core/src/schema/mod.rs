//! Types, names and evolution.

mod binary;
mod cast;
mod date_time;
mod infer;
mod names;
mod number;
#[cfg(test)]
mod tests;
mod time_unit;
mod types;
mod value;
pub(crate) mod word;

use std::collections::HashMap;
use std::fmt;

use serde::{Deserialize, Serialize};

pub(crate) use binary::BinaryText;
pub use cast::render;
pub(crate) use cast::{cast, convert, shown, write_value};
pub(crate) use date_time::{DAY_MICROS, ParsedTime, write_date, write_date_time, year_and_month};
pub(crate) use infer::{Fit, Hint, Inference};
pub use names::TableName;
pub(crate) use names::{column_key, stored_name};
pub(crate) use number::{Number, NumberFormat, plain_decimal, plain_integer, write_decimal};
pub(crate) use time_unit::TimeUnit;
pub use types::Type;
pub(crate) use value::{ArrayBuilder, Parser, Value, is_json};

/// The [`column_key`] of a change file's column of operations, which is never stored.
pub(crate) const OP_COLUMN: &str = "_op";

/// Iceberg's identity of a column. It is never used for another column.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(transparent)]
pub struct FieldId(pub i32);

impl fmt::Display for FieldId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Where a column's type came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    /// The user named it.
    Declared,
    /// The values showed it.
    Inferred,
    /// The column has held only NULLs, and will take the type of its first values. Data files
    /// leave it out until then, so that no file needs rewriting when the type is known.
    Pending,
}

/// Every column may hold NULL, key columns too.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Column {
    pub id: FieldId,
    /// As both formats store it.
    pub name: String,
    #[serde(rename = "type")]
    pub ty: Type,
    pub origin: Origin,
    /// The id under which files hold this column if they predate its last change of type.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub formerly: Option<FieldId>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Schema {
    pub columns: Vec<Column>,
    pub last_id: FieldId,
    /// Names of dropped columns whose values data files may still hold. Delta readers match by
    /// name, so the files are rewritten before such a name returns.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dropped: Vec<String>,
}

impl Schema {
    /// The position of the column that a user means by `name`.
    pub fn find(&self, name: &str) -> Option<usize> {
        let wanted = column_key(name);
        self.columns.iter().position(|column| column_key(&column.name) == wanted)
    }

    /// Each column's position by its [`column_key`], for matching many names.
    pub(crate) fn positions(&self) -> HashMap<String, usize> {
        self.columns.iter().map(|column| column_key(&column.name)).zip(0..).collect()
    }

    /// Appends a column under a fresh id, and returns its position.
    pub(crate) fn add(&mut self, name: &str, ty: Type, origin: Origin) -> usize {
        let id = self.next_id();
        self.columns.push(Column { id, name: stored_name(name), ty, origin, formerly: None });
        self.columns.len() - 1
    }

    /// Changes a column's type. Where Iceberg forbids the promotion, the column takes a new id.
    pub(crate) fn retype(&mut self, position: usize, ty: Type) {
        if !self.columns[position].ty.promotes_in_iceberg(ty) {
            let id = self.next_id();
            let column = &mut self.columns[position];
            column.formerly = Some(std::mem::replace(&mut column.id, id));
        }
        self.columns[position].ty = ty;
    }

    fn next_id(&mut self) -> FieldId {
        self.last_id.0 += 1;
        self.last_id
    }
}
