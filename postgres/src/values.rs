//! The lake's type for each of PostgreSQL's, and the way from one's text to the other's.

use std::io::Write;

use lakewright_core::Type;
use serde::{Deserialize, Serialize};

use crate::array;

/// A column's type, with its domains resolved.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SourceType {
    /// That of a single value.
    oid: u32,
    modifier: i32,
    /// How many arrays lie around that. There is more than one only through a domain.
    arrays: u8,
    /// Between the items of an array.
    delimiter: char,
}

const TEXT: u32 = 25;
const VARCHAR: u32 = 1043;
const NUMERIC: u32 = 1700;

impl SourceType {
    pub fn lake_type(self) -> Type {
        if self.arrays > 0 { Type::Json } else { self.item_type() }
    }

    fn item_type(self) -> Type {
        match self.oid {
            16 => Type::Boolean,
            17 => Type::Binary,
            20 | 26 => Type::Long,
            21 => Type::Short,
            23 => Type::Int,
            114 | 3802 => Type::Json,
            142 => Type::Xml,
            700 => Type::Float,
            701 => Type::Double,
            1082 => Type::LocalDate,
            1114 => Type::LocalDateTime,
            1184 => Type::Instant,
            // The modifier is four more than the precision and the scale, in 16 bits each.
            NUMERIC => match [(self.modifier - 4) >> 16, (self.modifier - 4) & 0xffff] {
                [precision @ 1..=38, scale] if scale <= precision => {
                    Type::Decimal { precision: precision as u8, scale: scale as u8 }
                }
                _ => Type::String,
            },
            _ => Type::String,
        }
    }

    /// Whether a value that is not rewritten has the same text in both.
    pub fn prints_like(self, other: Self) -> bool {
        let is_text = |oid| [TEXT, VARCHAR].contains(&oid);
        self.arrays == other.arrays
            && (self.oid == other.oid || (is_text(self.oid) && is_text(other.oid)))
    }
}

enum Conversion {
    None,
    Boolean,
    Bytes,
    /// With what stands for `-infinity` and for `infinity`, unless two keys could then become one.
    Time(Option<[&'static str; 2]>),
    Array(array::Items),
}

/// Respells one column's values.
pub struct Converter {
    conversion: Conversion,
    buffer: Vec<u8>,
    /// Set once a value could not be kept exactly.
    pub warning: Option<&'static str>,
}

impl Converter {
    pub fn new(source: SourceType, stored: Type, is_key: bool) -> Self {
        let bounds = |bounds| Conversion::Time((!is_key).then_some(bounds));
        let conversion = match (source.item_type(), stored) {
            (item, _) if source.arrays > 0 => {
                let kind = match item {
                    _ if source.arrays > 1 => array::Kind::Text,
                    _ if source.oid == NUMERIC => array::Kind::Number,
                    Type::Short | Type::Int | Type::Long | Type::Float | Type::Double => {
                        array::Kind::Number
                    }
                    Type::Boolean => array::Kind::Boolean,
                    Type::Json => array::Kind::Json,
                    _ => array::Kind::Text,
                };
                Conversion::Array(array::Items { kind, delimiter: source.delimiter as u8 })
            }
            (Type::Boolean, Type::String) => Conversion::Boolean,
            (Type::Binary, Type::Binary) => Conversion::Bytes,
            (_, Type::LocalDate) => bounds(["0001-01-01", "9999-12-31"]),
            (_, Type::LocalDateTime | Type::Instant) => {
                bounds(["0001-01-01 00:00:00", "9999-12-31 23:59:59.999999"])
            }
            _ => Conversion::None,
        };
        Self { conversion, buffer: Vec::new(), warning: None }
    }

    /// Text that is not as expected is left as it is, for the writer to refuse.
    #[inline]
    pub fn convert<'a>(&'a mut self, text: &'a [u8]) -> &'a [u8] {
        match self.conversion {
            Conversion::None => text,
            _ => self.respell(text).unwrap_or(text),
        }
    }

    fn respell(&mut self, text: &[u8]) -> Option<&[u8]> {
        let Self { conversion, buffer, warning } = self;
        buffer.clear();
        match conversion {
            Conversion::None => return None,
            Conversion::Boolean => return Some(if text == b"t" { b"true" } else { b"false" }),
            Conversion::Bytes => {
                let digits = text.strip_prefix(br"\x")?;
                buffer.resize(digits.len() / 2, 0);
                hex::decode_to_slice(digits, buffer).ok()?;
            }
            Conversion::Time(bounds) if text.ends_with(b"infinity") => {
                let bound = (*bounds)?[usize::from(text[0] != b'-')];
                *warning = Some(
                    "infinity is stored as the last moment of 9999, and -infinity as the first of 0001",
                );
                return Some(bound.as_bytes());
            }
            Conversion::Time(_) => write_signed_year(text, buffer)?,
            Conversion::Array(items) => {
                if text.starts_with(b"[") {
                    *warning = Some("an array's first index is not kept");
                }
                array::write_json(text, *items, buffer)?;
            }
        }
        Some(buffer)
    }
}

/// For a year before 1 or after 9999, which ISO 8601 spells otherwise. It counts 1 BC as the year 0.
fn write_signed_year(text: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let before_christ = text.strip_suffix(b" BC");
    if before_christ.is_none() && text.get(4) == Some(&b'-') {
        return None;
    }
    let (year, rest) = str::from_utf8(before_christ.unwrap_or(text)).ok()?.split_once('-')?;
    let year: i32 = year.parse().ok()?;
    match if before_christ.is_some() { 1 - year } else { year } {
        0 => write!(out, "0000-{rest}").ok(),
        year => write!(out, "{year:+05}-{rest}").ok(),
    }
}
