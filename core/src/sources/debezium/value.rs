//! Turns Kafka Connect's encodings of dates, times, decimals and bytes into plain text, at any depth.

use std::fmt::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::decimal;
use super::encoding::Encoding;
use super::time::{Infinity, likely_unit, write_time_of_day, write_timestamp};
use crate::error::message;
use crate::formats::json::scan::not_json;
use crate::formats::json::write::{close, write_string};
use crate::formats::json::{Json, split_object};
use crate::formats::{Fault, Kind};
use crate::schema::{BinaryText, Number, NumberFormat, TimeUnit, Type, is_json, shown, write_date};

/// What a column's values have shown, beyond themselves.
#[derive(Clone, Copy, Default)]
pub(super) struct Evidence {
    /// By [`TimeUnit`]: whether some timestamp was taken to be in it, for its size.
    pub units: [bool; 4],
    /// Of strings that no schema describes.
    pub has_padded_base64: bool,
    pub has_other_text: bool,
    pub has_infinity: bool,
    /// Something was decoded inside an array, a map or a struct.
    pub has_nested_encoding: bool,
}

impl Evidence {
    pub fn add(&mut self, other: Self) {
        self.units = std::array::from_fn(|unit| self.units[unit] || other.units[unit]);
        self.has_padded_base64 |= other.has_padded_base64;
        self.has_other_text |= other.has_other_text;
        self.has_infinity |= other.has_infinity;
        self.has_nested_encoding |= other.has_nested_encoding;
    }
}

/// Decodes values, in buffers that it keeps.
#[derive(Default)]
pub(super) struct Decoder {
    text: String,
    bytes: Vec<u8>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct VariableScale<'a> {
    scale: i32,
    value: &'a str,
}

pub(super) fn ambiguous_unit(cause: crate::error::Message) -> Fault {
    Fault::from(cause).with_remedy("set debezium.timestamps, such as us or NAME:ms")
}

/// The fast path for a sound number or string: whether [`Decoder::decode`] would give it back with this
/// kind, and learn nothing from it.
#[inline(always)]
pub(super) fn stays_as_it_is(
    kind: Kind,
    text: &[u8],
    encoding: &Encoding,
    evidence: Evidence,
) -> bool {
    match encoding {
        Encoding::Plain => true,
        Encoding::Unknown => kind == Kind::JsonLiteral || evidence.has_other_text,
        // Base64 has no decimal point.
        Encoding::DecimalOrText(_) => text.contains(&b'.'),
        _ => false,
    }
}

impl Decoder {
    /// The value's kind and text. That of [`Kind::Described`] is of the encoding's type.
    #[inline]
    pub fn decode<'a>(
        &'a mut self,
        json: &'a Json,
        encoding: &Encoding,
        evidence: &mut Evidence,
    ) -> Result<(Kind, &'a [u8]), Fault> {
        self.text.clear();
        match json {
            Json::Null => Ok((Kind::Null, &[])),
            Json::Literal(text) | Json::Nested(text) if !is_json(text) => Err(not_json(text)),
            Json::Literal(text) => self.literal(text, encoding, evidence),
            Json::String(text) => self.string(text, encoding, evidence),
            Json::Nested(text) => self.nested(text, encoding, evidence),
        }
    }

    fn literal<'a>(
        &'a mut self,
        text: &'a [u8],
        encoding: &Encoding,
        evidence: &mut Evidence,
    ) -> Result<(Kind, &'a [u8]), Fault> {
        let digits = || str::from_utf8(text).unwrap_or_default();
        match *encoding {
            Encoding::Days => match count(text)? {
                days if let Some(infinity) = Infinity::of_days(days) => {
                    return Ok(clamp(infinity, Type::LocalDate, evidence));
                }
                days => write_date(&mut self.text, days.clamp(i32::MIN.into(), i32::MAX.into())),
            },
            Encoding::Epoch(unit) => match count(text)? {
                count if let Some(infinity) = Infinity::of_count(count, unit) => {
                    return Ok(clamp(infinity, Type::LocalDateTime, evidence));
                }
                count => self.timestamp(count, unit, evidence)?,
            },
            Encoding::TimeOfDay(unit) => write_time_of_day(&mut self.text, count(text)?, unit),
            // Java prints some floats with more digits than they need, or than are right.
            Encoding::Described(Type::Float)
                if text.len() > 7
                    && let Ok(value) = digits().parse::<f32>() =>
            {
                _ = write!(self.text, "{value:?}");
            }
            Encoding::Described(Type::Double)
                if text.len() > 16
                    && let Ok(value) = digits().parse::<f64>() =>
            {
                _ = write!(self.text, "{value:?}");
            }
            Encoding::Described(_) | Encoding::Decimal { ty: Some(_), .. } => {
                return Ok((Kind::Described, text));
            }
            _ => return Ok((Kind::JsonLiteral, text)),
        }
        Ok((Kind::Described, self.text.as_bytes()))
    }

    fn string<'a>(
        &'a mut self,
        text: &'a [u8],
        encoding: &Encoding,
        evidence: &mut Evidence,
    ) -> Result<(Kind, &'a [u8]), Fault> {
        let without_zone = text.strip_suffix(b"Z").unwrap_or(text);
        Ok(match *encoding {
            Encoding::Described(_) => (Kind::Described, text),
            Encoding::JsonText if is_json(text) => (Kind::Json, text),
            Encoding::Iso(_) | Encoding::Days | Encoding::Epoch(_)
                if let Some(infinity) = Infinity::of_text(text) =>
            {
                clamp(infinity, encoding.described().unwrap_or(Type::Instant), evidence)
            }
            Encoding::Iso(Type::Instant) => (Kind::Described, text),
            Encoding::Iso(_) | Encoding::IsoTimeOfDay => (Kind::Described, without_zone),
            Encoding::Days => (Kind::JsonString, without_zone),
            Encoding::FloatOrText => match text {
                b"POSITIVE_INFINITY" => (Kind::JsonString, b"Infinity"),
                b"NEGATIVE_INFINITY" => (Kind::JsonString, b"-Infinity"),
                _ => (Kind::JsonString, text),
            },
            Encoding::Bytes(spelling) => (Kind::Described, self.bytes(text, spelling)?),
            Encoding::Decimal { scale, ty, bytes } => (
                if ty.is_some() { Kind::Described } else { Kind::JsonLiteral },
                self.decimal(text, bytes, scale)?,
            ),
            Encoding::DecimalOrText(scale) if self.is_base64(text) => {
                let scale = undescribed_scale(text, scale)?;
                (Kind::JsonLiteral, self.decimal(text, BinaryText::Base64, scale)?)
            }
            _ => {
                if *encoding == Encoding::Unknown && !evidence.has_other_text {
                    evidence.has_other_text = !self.is_base64(text);
                    evidence.has_padded_base64 |= text.ends_with(b"=");
                }
                (Kind::JsonString, text)
            }
        })
    }

    fn nested<'a>(
        &'a mut self,
        text: &'a [u8],
        encoding: &Encoding,
        evidence: &mut Evidence,
    ) -> Result<(Kind, &'a [u8]), Fault> {
        let spelling = match *encoding {
            Encoding::VariableDecimal(spelling) => spelling,
            Encoding::Unknown | Encoding::DecimalOrText(_) | Encoding::Decimal { .. } => {
                BinaryText::Base64
            }
            Encoding::Array(_) | Encoding::Map(_) | Encoding::Struct(_) => {
                let mut out = Vec::with_capacity(text.len());
                self.write_members(&mut out, text, encoding, evidence)?;
                (self.bytes, evidence.has_nested_encoding) = (out, true);
                return Ok((Kind::Json, &self.bytes));
            }
            _ => return Ok((Kind::Json, text)),
        };
        match serde_json::from_slice(text) {
            Ok(VariableScale { scale, value }) => {
                Ok((Kind::JsonLiteral, self.decimal(value.as_bytes(), spelling, scale)?))
            }
            Err(_) => Ok((Kind::Json, text)),
        }
    }

    /// Writes an array or an object with each of its values decoded.
    fn write_members(
        &mut self,
        out: &mut Vec<u8>,
        text: &[u8],
        encoding: &Encoding,
        evidence: &mut Evidence,
    ) -> Result<(), Fault> {
        if text.starts_with(b"{") {
            let mut members = Vec::new();
            split_object(text, 0, &mut members)?;
            out.push(b'{');
            for member in members {
                let name = member.name(text)?;
                let inner = if let Encoding::Map(parts) = encoding {
                    Some(&parts[1])
                } else {
                    encoding.member(&name)
                };
                write_string(out, &String::from_utf8_lossy(&name));
                out.push(b':');
                self.write_value(
                    out,
                    &text[member.value],
                    inner.unwrap_or(&Encoding::Plain),
                    evidence,
                )?;
                out.push(b',');
            }
            close(out, b'}');
            return Ok(());
        }
        out.push(b'[');
        for item in items(text)? {
            match encoding {
                Encoding::Array(inner) => self.write_value(out, item, inner, evidence)?,
                // A map whose keys are not strings is an array of pairs.
                Encoding::Map(parts) if item.starts_with(b"[") => {
                    out.push(b'[');
                    for (part, inner) in items(item)?.zip(&**parts) {
                        self.write_value(out, part, inner, evidence)?;
                        out.push(b',');
                    }
                    close(out, b']');
                }
                _ => out.extend(item),
            }
            out.push(b',');
        }
        close(out, b']');
        Ok(())
    }

    /// Writes a value inside a nested one. Bytes stay in base64, as the converter has them.
    fn write_value(
        &mut self,
        out: &mut Vec<u8>,
        text: &[u8],
        encoding: &Encoding,
        evidence: &mut Evidence,
    ) -> Result<(), Fault> {
        if encoding.is_verbatim() {
            out.extend(text);
            return Ok(());
        }
        match self.decode(&Json::of(text)?, encoding, evidence)? {
            (Kind::Null, _) => out.extend(b"null"),
            (Kind::Json | Kind::JsonLiteral, text) => out.extend(text),
            (_, text) if matches!(encoding, Encoding::Decimal { .. }) => out.extend(text),
            (_, bytes) if matches!(encoding, Encoding::Bytes(_)) => {
                write_string(out, &BASE64_STANDARD.encode(bytes))
            }
            (_, text) => write_string(out, &String::from_utf8_lossy(text)),
        }
        Ok(())
    }

    fn is_base64(&mut self, text: &[u8]) -> bool {
        BinaryText::Base64.decode(text, &mut self.bytes).is_some()
    }

    fn bytes(&mut self, text: &[u8], spelling: BinaryText) -> Result<&[u8], Fault> {
        let (decoded, name) = (spelling.decode(text, &mut self.bytes), spelling.name());
        let fault = || Fault::from(message!("{text} is not {name}", text = shown(text)));
        decoded.map(|()| &self.bytes[..]).ok_or_else(|| {
            fault().with_remedy("set csv.binary as the connector's binary.handling.mode")
        })
    }

    fn decimal(&mut self, text: &[u8], spelling: BinaryText, scale: i32) -> Result<&[u8], Fault> {
        let written = spelling
            .decode(text, &mut self.bytes)
            .and_then(|()| decimal::write(&mut self.text, &self.bytes, scale));
        let name = spelling.name();
        written
            .map(|()| self.text.as_bytes())
            .ok_or_else(|| message!("{text} is not a decimal in {name}", text = shown(text)).into())
    }

    fn timestamp(
        &mut self,
        count: i64,
        unit: Option<TimeUnit>,
        evidence: &mut Evidence,
    ) -> Result<(), Fault> {
        let guess = || likely_unit(count).inspect(|unit| evidence.units[*unit as usize] = true);
        let unit = unit.or((count == 0).then_some(TimeUnit::Us)).or_else(guess).ok_or_else(|| {
            ambiguous_unit(message!("\"{count}\" may be in milli-, micro- or nanoseconds, and the event has no schema", count = count))
        })?;
        write_timestamp(&mut self.text, count, unit)
            .ok_or_else(|| message!("\"{count}\" is out of range", count = count).into())
    }
}

fn clamp(infinity: Infinity, ty: Type, evidence: &mut Evidence) -> (Kind, &'static [u8]) {
    evidence.has_infinity = true;
    (Kind::Described, infinity.text(ty).as_bytes())
}

/// The scale of a decimal in base64 that no schema describes.
fn undescribed_scale(text: &[u8], declared: Option<u8>) -> Result<i32, Fault> {
    match (Number::parse(text, NumberFormat::Plain), declared) {
        (None, Some(scale)) => Ok(scale.into()),
        (None, None) => Err(Fault::from(message!(
            "{text} is a decimal in base64, and the event has no schema to give its scale",
            text = shown(text)
        ))
        .with_remedy("declare the column as the source has it, such as decimal(10,2)")),
        (Some(_), _) => Err(Fault::from(message!("{text} may be a number or base64", text = shown(text)))
            .with_remedy("set debezium.decimals to string or precise, like the connector's decimal.handling.mode")),
    }
}

/// The text of each item of an array.
pub(super) fn items(array: &[u8]) -> Result<impl Iterator<Item = &[u8]>, Fault> {
    let items: Vec<&RawValue> = serde_json::from_slice(array).map_err(|_| not_json(array))?;
    Ok(items.into_iter().map(|item| item.get().as_bytes()))
}

fn count(text: &[u8]) -> Result<i64, Fault> {
    let count = str::from_utf8(text).ok().and_then(|text| text.parse().ok());
    count.ok_or_else(|| {
        message!("{text} is not a count of days or parts of a second", text = shown(text)).into()
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_value_that_stays_as_it_is_would_be_decoded_to_itself(
            value in r#"-?[1-9](\.[0-9])?|"[A1.=]{0,4}""#,
            encoding in prop::sample::select(vec![
                Encoding::Plain, Encoding::Unknown, Encoding::DecimalOrText(None), Encoding::DecimalOrText(Some(2)),
                Encoding::Days,
            ]),
            has_other_text: bool,
        ) {
            let kind = if value.starts_with('"') { Kind::JsonString } else { Kind::JsonLiteral };
            let (text, json) = (value.trim_matches('"').as_bytes(), Json::of(value.as_bytes()).unwrap());
            let mut evidence = Evidence { has_other_text, ..Evidence::default() };
            if stays_as_it_is(kind, text, &encoding, evidence) {
                let mut decoder = Decoder::default();
                prop_assert_eq!(decoder.decode(&json, &encoding, &mut evidence).unwrap(), (kind, text));
                prop_assert!(evidence.has_other_text == has_other_text && !evidence.has_padded_base64);
            }
        }
    }
}
