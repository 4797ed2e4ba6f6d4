//! Splits one object after another. Most have the same text between their values as an earlier one,
//! and comparing that is quicker than parsing it.

use std::ops::Range;

use super::object::{Inner, Member, scan_value, split_object_with};
use super::scan::Stop;

/// Where objects keep differing, only one in so many is taken as the new layout.
const MISSES_PER_LAYOUT: usize = 16;

#[derive(Default)]
pub struct Splitter {
    /// Those of the last object.
    pub members: Vec<Member>,
    /// One before each value, and one after the last.
    gaps: Vec<Gap>,
    /// How many layouts there have been.
    layouts: u64,
    /// How many objects in a row have not had the layout.
    misses: usize,
}

/// The text between two values, or between a value and an end of its object.
struct Gap {
    text: Vec<u8>,
    /// The start of that as two numbers, and which of their bits count.
    head: [u128; 2],
    mask: [u128; 2],
    /// The next value's name, with its quotes.
    name: Range<usize>,
    name_has_escape: bool,
}

impl Splitter {
    /// Splits the object that starts at `at`, and gives its end.
    #[inline]
    pub fn split(&mut self, text: &[u8], at: usize) -> Result<usize, Stop> {
        self.split_with(text, at, &mut |_: &[u8], _| Ok(None))
    }

    #[inline]
    pub fn split_with(
        &mut self,
        text: &[u8],
        at: usize,
        inner: &mut impl Inner,
    ) -> Result<usize, Stop> {
        if let Some(end) = self.follow_layout(text, at, inner) {
            self.misses = 0;
            return Ok(end);
        }
        self.misses += 1;
        let end = split_object_with(text, at, &mut self.members, inner)?;
        // A splitter that is used only once is spared this.
        if self.misses % MISSES_PER_LAYOUT == 2 {
            self.take_layout(text, at..end);
        }
        Ok(end)
    }

    /// Objects for which this gives the same number have the same names, in the same order.
    pub fn layout(&self) -> Option<u64> {
        (self.misses == 0).then_some(self.layouts)
    }

    #[inline(always)]
    fn follow_layout(
        &mut self,
        text: &[u8],
        mut at: usize,
        inner: &mut impl Inner,
    ) -> Option<usize> {
        let (last, gaps) = self.gaps.split_last()?;
        self.members.clear();
        for gap in gaps {
            let (start, name) = (gap.end_in(text, at)?, at + gap.name.start..at + gap.name.end);
            text.get(start).filter(|first| **first > b' ')?;
            let (end, form) = scan_value(text, &name, start, inner).ok()?;
            let name_has_escape = gap.name_has_escape;
            self.members.push(Member { name, value: start..end, name_has_escape, form });
            at = end;
        }
        last.end_in(text, at)
    }

    fn take_layout(&mut self, text: &[u8], object: Range<usize>) {
        let mut start = object.start;
        self.gaps.clear();
        for Member { name, value, name_has_escape, .. } in &self.members {
            let name = name.start - start..name.end - start;
            self.gaps.push(Gap::new(&text[start..value.start], name, *name_has_escape));
            start = value.end;
        }
        self.gaps.push(Gap::new(&text[start..object.end], 0..0, false));
        self.layouts += 1;
    }
}

impl Gap {
    fn new(text: &[u8], name: Range<usize>, name_has_escape: bool) -> Self {
        let head = halves(&std::array::from_fn(|at| text.get(at).copied().unwrap_or(0)));
        let mask = halves(&std::array::from_fn(|at| if at < text.len() { u8::MAX } else { 0 }));
        Self { text: text.to_vec(), head, mask, name, name_has_escape }
    }

    /// Where it ends, if `text` has it at `at`.
    #[inline(always)]
    fn end_in(&self, text: &[u8], at: usize) -> Option<usize> {
        let rest = text.get(at..)?;
        let is_same = match rest.first_chunk().map(halves) {
            Some([low, high]) if self.text.len() <= size_of_val(&self.head) => {
                ((low & self.mask[0]) ^ self.head[0]) | ((high & self.mask[1]) ^ self.head[1]) == 0
            }
            _ => rest.starts_with(&self.text),
        };
        is_same.then_some(at + self.text.len())
    }
}

#[inline(always)]
fn halves(bytes: &[u8; 32]) -> [u128; 2] {
    let (halves, _) = bytes.as_chunks();
    [u128::from_le_bytes(halves[0]), u128::from_le_bytes(halves[1])]
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::formats::Fault;
    use crate::formats::json::object::{Form, split_object};

    const VALUE: &str =
        r#"[0-9]{1,18}|[-0-2.e]{0,5}| ?null|"[a\\",}]{0,3}"|\{"a":\[1\]\}?|1,"more":2"#;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_layout_gives_what_parsing_does(
            names in prop::collection::vec(r#"[ab]{0,2}|a{28,34}|\\n"#, 1..4),
            colon in " ?: ?",
            rows in prop::collection::vec(prop::collection::vec(VALUE, 3), 1..20),
            after in "|\n {40}",
        ) {
            let (mut splitter, mut members) = (Splitter::default(), Vec::new());
            let sound = vec!["1".to_owned(); 3];
            for (number, row) in [&sound; 3].into_iter().chain(&rows).enumerate() {
                let cells = names.iter().zip(row).map(|(name, value)| format!("\"{name}\"{colon}{value}"));
                let text = format!("{{{}}}{after}", cells.collect::<Vec<_>>().join(",")).into_bytes();
                let shown = |stop| format!("{:?}", Fault::from(stop));
                let end = splitter.split(&text, 0).map_err(shown);
                prop_assert_eq!(&end, &split_object(&text, 0, &mut members).map_err(shown));
                prop_assert!(number != 2 || splitter.layout().is_some());
                prop_assert!(end.is_err() || splitter.members == members);
                for member in members.iter().filter(|it| it.form == Form::Number) {
                    prop_assert!(serde_json::from_slice::<f64>(&text[member.value.clone()]).is_ok());
                }
            }
        }
    }
}
