//! Which tables are replicated.

use glob::Pattern;
use lakewright_core::{Error, Result};

pub struct Selection(Vec<(String, [Pattern; 2])>);

impl Selection {
    /// With no name, every table is selected.
    pub fn new(names: &[String]) -> Result<Self> {
        let parse = |name: &String| {
            let parts =
                name.trim().split_once('.').map(|(schema, table)| [schema, table].map(pattern));
            match parts {
                Some([Some(schema), Some(table)]) => Ok((name.clone(), [schema, table])),
                _ => Err(Error::usage(format!("{name:?} names no table"))
                    .with_remedy("write schema.table, such as public.orders or 'public.*'")),
            }
        };
        names.iter().map(parse).collect::<Result<_>>().map(Self)
    }

    pub fn has(&self, schema: &str, table: &str) -> bool {
        self.0.is_empty() || self.0.iter().any(|(_, patterns)| matches(patterns, schema, table))
    }

    /// The names that stand for none of these tables.
    pub fn unmatched<'a>(&'a self, tables: &'a [&[String; 2]]) -> impl Iterator<Item = &'a String> {
        let is_used =
            |patterns| tables.iter().any(|[schema, table]| matches(patterns, schema, table));
        self.0.iter().filter(move |(_, patterns)| !is_used(patterns)).map(|(name, _)| name)
    }
}

/// Only `*` is special.
fn pattern(part: &str) -> Option<Pattern> {
    Pattern::new(&Vec::from_iter(part.split('*').map(Pattern::escape)).join("*")).ok()
}

fn matches(patterns: &[Pattern; 2], schema: &str, table: &str) -> bool {
    patterns[0].matches(schema) && patterns[1].matches(table)
}
