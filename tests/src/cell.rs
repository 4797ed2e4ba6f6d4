//! One text for each value, whether a database's client printed it or a reader returned it.

use std::collections::BTreeMap;

use arrow::array::{Array, AsArray};
use arrow::datatypes::{DataType, TimeUnit, TimestampMicrosecondType};
use arrow::util::display::array_value_to_string;
use chrono::{DateTime, NaiveDateTime};
use serde_json::value::RawValue;

/// How a column is stored in the lake, and so how its values compare.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Boolean,
    Integer,
    Decimal,
    Float,
    Double,
    Text,
    /// A number with more digits than a decimal holds, as text.
    LongNumber,
    /// A time of day, as text.
    Time,
    Json,
    /// The client prints it in hex.
    Binary,
    Date,
    Timestamp,
    Instant,
}

impl Kind {
    /// Delta has one type for timestamps with and without a zone, so only Iceberg `tells_zones`.
    pub fn is_stored_as(self, found: &DataType, tells_zones: bool) -> bool {
        match (self, found) {
            (Self::Timestamp | Self::Instant, DataType::Timestamp(TimeUnit::Microsecond, zone)) => {
                !tells_zones || zone.is_some() == (self == Self::Instant)
            }
            (Self::Boolean, DataType::Boolean)
            | (Self::Integer, DataType::Int32 | DataType::Int64)
            | (Self::Decimal, DataType::Decimal128(..))
            | (Self::Float, DataType::Float32)
            | (Self::Double, DataType::Float64)
            | (Self::Text | Self::LongNumber | Self::Time | Self::Json, DataType::Utf8)
            | (Self::Binary, DataType::Binary)
            | (Self::Date, DataType::Date32) => true,
            _ => false,
        }
    }

    /// Removes only what is spelling, such as trailing zeros. Text that is no value of this kind
    /// is left as it is, and so differs from any that is.
    pub fn normalize(self, text: &str) -> String {
        let normal = match self {
            Self::Decimal | Self::LongNumber | Self::Time => Some(without_trailing_zeros(text)),
            Self::Float => text.parse::<f32>().ok().map(|value| format!("{value:?}")),
            Self::Double => text.parse::<f64>().ok().map(|value| format!("{value:?}")),
            Self::Json => serde_json::from_str(text).ok().map(normal_json),
            Self::Binary => Some(text.to_ascii_lowercase()),
            Self::Timestamp | Self::Instant => {
                let in_utc = text.strip_suffix("+00").unwrap_or(text);
                let time = NaiveDateTime::parse_from_str(in_utc, "%Y-%m-%d %H:%M:%S%.f");
                time.ok().map(|time| time.to_string())
            }
            Self::Boolean | Self::Integer | Self::Text | Self::Date => None,
        };
        normal.unwrap_or_else(|| text.to_owned())
    }
}

/// A cell as Arrow and chrono print it.
pub fn text(cells: &dyn Array, row: usize) -> Option<String> {
    cells.is_valid(row).then(|| match cells.as_primitive_opt::<TimestampMicrosecondType>() {
        Some(times) => {
            DateTime::from_timestamp_micros(times.value(row)).unwrap().naive_utc().to_string()
        }
        None => array_value_to_string(cells, row).unwrap(),
    })
}

fn without_trailing_zeros(text: &str) -> String {
    let is_fraction = |digits: &str| digits.bytes().all(|byte| byte.is_ascii_digit());
    match text.split_once('.') {
        Some((_, digits)) if is_fraction(digits) => {
            text.trim_end_matches('0').trim_end_matches('.').to_owned()
        }
        _ => text.to_owned(),
    }
}

/// Sorts keys and drops spaces. Numbers keep every digit, which `serde_json::Value` would not.
fn normal_json(value: &RawValue) -> String {
    let text = value.get();
    if let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(text) {
        format!("[{}]", items.into_iter().map(normal_json).collect::<Vec<_>>().join(","))
    } else if let Ok(fields) = serde_json::from_str::<BTreeMap<String, &RawValue>>(text) {
        let field = |(name, value)| format!("{name:?}:{}", normal_json(value));
        format!("{{{}}}", fields.into_iter().map(field).collect::<Vec<_>>().join(","))
    } else if let Ok(string) = serde_json::from_str::<String>(text) {
        serde_json::to_string(&string).unwrap()
    } else {
        without_trailing_zeros(text)
    }
}
