//! The placeholder for a large value that did not change, which each type spells its own way.

use base64::prelude::{BASE64_STANDARD, Engine};
use md5::{Digest, Md5};
use serde_json::json;

use crate::formats::json::Json;

pub(super) const DEFAULT_PLACEHOLDER: &str = "__debezium_unavailable_value";

pub(super) struct Placeholder {
    /// As text, and as bytes in base64 and in hex.
    strings: [String; 3],
    /// As compact JSON: an array of each of those, of its bytes and of a UUID, and a map.
    nested: Vec<String>,
}

impl Placeholder {
    pub fn new(text: &str) -> Self {
        let strings = [text.to_owned(), BASE64_STANDARD.encode(text), hex::encode(text)];
        let signed: Vec<_> = text.bytes().map(|byte| byte as i8).collect();
        let uuid = uuid::Builder::from_md5_bytes(Md5::digest(text).into()).into_uuid();
        let arrays = strings.iter().map(|string| json!([string]));
        let nested = arrays.chain([json!(signed), json!([uuid]), json!({text: text})]);
        Self { nested: nested.map(|json| json.to_string().replace(' ', "")).collect(), strings }
    }

    /// Whether no value of this length can be it.
    #[inline]
    pub fn is_longer_than(&self, length: usize) -> bool {
        length < self.strings[0].len()
    }

    #[inline]
    pub fn is(&self, json: &Json) -> bool {
        match json {
            Json::String(text) if text.len() >= self.strings[0].len() => {
                self.strings.iter().any(|string| string.as_bytes() == &**text)
                    // An hstore is a map inside a string.
                    || (text.starts_with(b"{") && self.is_nested(text))
            }
            Json::Nested(text) => self.is_nested(text),
            _ => false,
        }
    }

    fn is_nested(&self, text: &[u8]) -> bool {
        let compact = text.iter().copied().filter(|byte| !byte.is_ascii_whitespace());
        self.nested.iter().any(|known| known.bytes().eq(compact.clone()))
    }
}
