//! One stored chunk, whose pages are fetched and decoded only when they are needed.

use std::ops::Range;

use bytes::Bytes;

use crate::Result;
use crate::changes::MergeRules;
use crate::datafile::{
    Cells, Chunk, DataFolder, Dictionary, Encoding, Page, PageData, Physical, RowGroup, Summary,
    corrupt, decode_page,
};

#[derive(Clone, Copy)]
pub struct SourceFile<'a> {
    pub folder: &'a DataFolder,
    pub name: &'a str,
}

/// A page as it is stored: values, or indexes into the dictionary.
pub struct DecodedPage {
    pub cells: Cells,
    pub uncompressed_bytes: u64,
}

pub struct Pages<'a> {
    source: SourceFile<'a>,
    pub physical: Physical,
    pub chunk: Chunk,
    /// The file is older than the column. It reads as one page of NULLs.
    absent: bool,
    /// Each page's first row, and the end.
    starts: Vec<usize>,
    /// By page, with the dictionary's last.
    fetched: Vec<Option<Bytes>>,
    decoded: Vec<Option<DecodedPage>>,
    dictionary: Option<(Dictionary, u64)>,
}

impl<'a> Pages<'a> {
    /// One for each of the table's columns.
    pub fn of_group(
        source: SourceFile<'a>,
        rules: &MergeRules,
        RowGroup { rows, chunks }: RowGroup,
    ) -> Vec<Self> {
        let columns = rules.columns.iter().zip(chunks);
        columns.map(|(it, chunk)| Self::new(source, Physical::of(it.ty), rows, chunk)).collect()
    }

    fn new(source: SourceFile<'a>, physical: Physical, rows: usize, chunk: Option<Chunk>) -> Self {
        let absent = chunk.is_none();
        let chunk = chunk.unwrap_or_else(|| {
            let summary = Summary { nulls: rows as u64, ..Summary::default() };
            let page = Page { rows, summary, stored: PageData::New(Bytes::new()) };
            Chunk { pages: vec![page], ..Chunk::default() }
        });
        let mut starts = vec![0];
        for page in &chunk.pages {
            starts.push(starts[starts.len() - 1] + page.rows);
        }
        let fetched = vec![None; chunk.pages.len() + 1];
        let decoded = chunk.pages.iter().map(|_| None).collect();
        Self { source, physical, chunk, absent, starts, fetched, decoded, dictionary: None }
    }

    pub fn count(&self) -> usize {
        self.chunk.pages.len()
    }

    pub fn rows(&self, page: usize) -> Range<usize> {
        self.starts[page]..self.starts[page + 1]
    }

    pub fn page_of(&self, row: usize) -> usize {
        self.starts.partition_point(|start| *start <= row) - 1
    }

    pub fn is_absent(&self) -> bool {
        self.absent
    }

    pub fn has_dictionary(&self) -> bool {
        self.chunk.dictionary.is_some()
    }

    pub fn uncompressed_bytes(&self) -> u64 {
        self.chunk.uncompressed_bytes
    }

    /// Fetches these pages of these chunks, and their dictionaries, in one call to the store.
    pub fn fetch(wanted: Vec<(Vec<usize>, &mut Self)>) -> Result<()> {
        let Some(source) = wanted.first().map(|(_, pages)| pages.source) else { return Ok(()) };
        let (mut ranges, mut slots) = (Vec::new(), Vec::new());
        for (numbers, Self { chunk, fetched, .. }) in wanted {
            let stored = chunk.pages.iter().map(|page| &page.stored).chain(&chunk.dictionary);
            for (number, (stored, slot)) in stored.zip(fetched).enumerate() {
                let is_dictionary = number == chunk.pages.len() && !numbers.is_empty();
                if let (PageData::InFile(range), None) = (stored, &slot)
                    && (is_dictionary || numbers.binary_search(&number).is_ok())
                {
                    ranges.push(range.clone());
                    slots.push(slot);
                }
            }
        }
        if !ranges.is_empty() {
            let bytes = source.folder.read_ranges(source.name, &ranges)?;
            slots.into_iter().zip(bytes).for_each(|(slot, bytes)| *slot = Some(bytes));
        }
        Ok(())
    }

    /// The value in a row. Its page stays decoded, for the next lookup and for the edit.
    #[inline]
    pub fn cell(&mut self, row: usize) -> Result<Option<&[u8]>> {
        let page = self.page_of(row);
        if self.decoded[page].is_none() {
            self.decoded[page] = Some(self.take(page)?);
            self.dictionary = self.take_dictionary()?;
        }
        let cell = self.decoded[page].as_ref().and_then(|d| d.cells.get(row - self.starts[page]));
        match (cell, &self.dictionary) {
            (Some(index), Some((dictionary, _))) => dictionary.resolve(index).map(Some),
            _ => Ok(cell),
        }
    }

    /// The values from a row to the end of its page, end to end, if that has no index and no NULL.
    pub fn plain_from(&mut self, row: usize) -> Result<Option<&[u8]>> {
        if self.has_dictionary() {
            return Ok(None);
        }
        self.cell(row)?;
        let page = self.page_of(row);
        let cells = self.decoded[page].as_ref().map(|decoded| &decoded.cells);
        let cells = cells.filter(|cells| cells.value_count() == cells.len());
        Ok(cells.map(|cells| cells.plain(row - self.starts[page]..cells.len())))
    }

    pub fn take(&mut self, page: usize) -> Result<DecodedPage> {
        if let Some(decoded) = self.decoded[page].take() {
            return Ok(decoded);
        }
        let rows = self.rows(page).len();
        if self.absent {
            let mut cells = Cells::new(self.physical);
            cells.push_nulls(rows);
            return Ok(DecodedPage { cells, uncompressed_bytes: 0 });
        }
        let encoding = if self.has_dictionary() { Encoding::Indexes } else { Encoding::Plain };
        let (cells, uncompressed_bytes) = self.decode(page, page, encoding)?;
        if cells.len() != rows {
            return Err(self.locate(corrupt("a page's rows do not match the footer")));
        }
        Ok(DecodedPage { cells, uncompressed_bytes })
    }

    /// The dictionary, and its size without compression.
    pub fn take_dictionary(&mut self) -> Result<Option<(Dictionary, u64)>> {
        if self.dictionary.is_some() || !self.has_dictionary() {
            return Ok(self.dictionary.take());
        }
        let fetched_with = self.fetched.iter().position(Option::is_some).unwrap_or(0);
        let (entries, size_bytes) =
            self.decode(self.count(), fetched_with, Encoding::Dictionary)?;
        Ok(Some((Dictionary::new(entries), size_bytes)))
    }

    fn decode(&mut self, slot: usize, page: usize, encoding: Encoding) -> Result<(Cells, u64)> {
        Self::fetch(vec![(vec![page], self)])?;
        let bytes = self.fetched[slot].as_deref().unwrap_or_default();
        decode_page(bytes, self.physical, encoding).map_err(|error| self.locate(error))
    }

    fn locate(&self, error: crate::Error) -> crate::Error {
        error.at(self.source.folder.url(self.source.name))
    }

    /// The chunk as it is, to be copied.
    pub fn into_chunk(mut self) -> Result<Chunk> {
        if self.absent { Chunk::encode(&self.take(0)?.cells) } else { Ok(self.chunk) }
    }
}
