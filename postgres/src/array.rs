//! From [the text of an array][docs] to JSON.
//!
//! [docs]: https://www.postgresql.org/docs/current/arrays.html#ARRAYS-IO

#[derive(Clone, Copy)]
pub struct Items {
    pub kind: Kind,
    pub delimiter: u8,
}

#[derive(Clone, Copy)]
pub enum Kind {
    /// NaN and the infinities become strings.
    Number,
    Boolean,
    Json,
    Text,
}

/// `None` if `text` is no array.
pub fn write_json(text: &[u8], items: Items, out: &mut Vec<u8>) -> Option<()> {
    // Bounds such as `[0:2]=` may come first.
    let (mut rest, mut item) = (&text[memchr::memchr(b'{', text)?..], Vec::new());
    while let Some((&first, after)) = rest.split_first() {
        let mark = [(b'{', b'['), (b'}', b']'), (items.delimiter, b',')]
            .into_iter()
            .find(|it| it.0 == first);
        if let Some((_, json)) = mark {
            out.push(json);
            rest = after;
        } else if first == b'"' {
            rest = unquote(after, &mut item)?;
            write_item(&item, items.kind, out)?;
        } else {
            let bare;
            (bare, rest) = rest.split_at(memchr::memchr2(items.delimiter, b'}', rest)?);
            if bare == b"NULL" { out.extend(b"null") } else { write_item(bare, items.kind, out)? }
        }
    }
    Some(())
}

/// Gives what follows the closing quote.
fn unquote<'a>(mut text: &'a [u8], item: &mut Vec<u8>) -> Option<&'a [u8]> {
    item.clear();
    loop {
        let at = memchr::memchr2(b'"', b'\\', text)?;
        item.extend(&text[..at]);
        if text[at] == b'"' {
            return Some(&text[at + 1..]);
        }
        item.push(*text.get(at + 1)?);
        text = &text[at + 2..];
    }
}

fn write_item(text: &[u8], kind: Kind, out: &mut Vec<u8>) -> Option<()> {
    match kind {
        Kind::Boolean => out.extend(if text == b"t" { &b"true"[..] } else { b"false" }),
        Kind::Number if text.last()?.is_ascii_digit() => out.extend(text),
        Kind::Json => out.extend(text),
        Kind::Number | Kind::Text => serde_json::to_writer(out, str::from_utf8(text).ok()?).ok()?,
    }
    Some(())
}
