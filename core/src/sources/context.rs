//! What a dialect has at hand while it opens a batch's files.

use std::cell::Cell;
use std::collections::HashSet;
use std::fmt;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{ChangeFile, Feed};
use crate::Result;
use crate::config::{Definition, Hasher, SOFT_DELETE_COLUMN, SourceState};
use crate::error::Doing;
use crate::formats::csv::{CsvFile, Expected, Options, Sample};
use crate::formats::json::{FlatNames, JsonFile};
use crate::formats::{
    Content, Extent, Flattened, Flattening, Format, InputFile, Part, Scratch, Unpacked, Unpacker,
};
use crate::host::Host;
use crate::schema::{OP_COLUMN, Origin, column_key};

/// Finds the secret that holds a file's key. It is asked only for a file that is encrypted.
pub type FindKey<'a> = &'a dyn Fn(&ChangeFile) -> Result<Option<Vec<u8>>>;

/// How a batch came to be applied.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// The table's name, for the commands that messages suggest.
    pub table: &'a str,
    /// Whether the files lie in a landing folder, where nobody has chosen their order.
    pub is_landing: bool,
    /// Whether the batch meets rows that earlier ones left.
    pub meets_rows: bool,
    /// Whether it has all rows that the table is to have.
    pub replaces: bool,
    pub find_key: FindKey<'a>,
    pub hasher: Option<&'a Hasher>,
    pub extent: Extent<'a>,
}

pub struct Context<'a> {
    pub host: &'a Host,
    /// The stored table, with the columns that its settings call for and the dialect's defaults.
    pub table: &'a Definition,
    pub request: Request<'a>,
    pub scratch: Scratch,
    pub warnings: Vec<String>,
    /// What the table is to remember for the next batch.
    pub state: Option<SourceState>,
    /// The names of the files that are encrypted. No message may show their values.
    pub encrypted: HashSet<String>,
    /// The columns of the table and of the files so far, once a JSON file has been flattened.
    flat_names: Option<FlatNames>,
}

impl<'a> Context<'a> {
    pub fn new(host: &'a Host, table: &'a Definition, request: Request<'a>) -> Self {
        let (scratch, warnings, encrypted) = Default::default();
        let state = table.settings.source_state.clone();
        Self { host, table, request, scratch, warnings, state, encrypted, flat_names: None }
    }

    pub(super) fn warn(&mut self, file: &ChangeFile, warning: impl fmt::Display) {
        self.warnings.push(format!("{}: {warning}", file.input().place()));
    }

    /// The dialect's state, or the default if the table has none that this dialect wrote.
    pub(super) fn state<T: DeserializeOwned + Default>(&self) -> T {
        self.state.as_ref().and_then(|it| serde_json::from_str(&it.json).ok()).unwrap_or_default()
    }

    pub(super) fn set_state(&mut self, state: &impl Serialize, is_essential: bool) -> Result<()> {
        let json = serde_json::to_string(state).doing("encoding JSON")?;
        self.state = Some(SourceState { is_essential, json });
        Ok(())
    }

    pub(super) fn unpack(&mut self, file: &ChangeFile) -> Result<Content> {
        if let Extent::Part(Part { unpacked: Some(unpacked), .. }) = self.request.extent {
            self.encrypted.extend(unpacked.was_encrypted.then(|| file.name.clone()));
            return Ok(Content::Text(file.input()));
        }
        let is_encrypted = Cell::new(false);
        let find_key = &|| {
            is_encrypted.set(true);
            (self.request.find_key)(file)
        };
        let encoding = self.table.settings.csv_encoding.as_deref();
        let (host, sheet) = (self.host, self.table.settings.xlsx_sheet.as_deref());
        // A row that breaks a presumption must not pass for a bad one.
        let extent = if file.skip_bad_rows { Extent::Whole } else { self.request.extent };
        let mut unpacker =
            Unpacker { host, scratch: &mut self.scratch, encoding, sheet, find_key, extent };
        let unpacked = unpacker.unpack(&file.input());
        self.encrypted.extend(is_encrypted.get().then(|| file.name.clone()));
        let Unpacked { content, warnings } = unpacked?;
        warnings.iter().for_each(|warning| self.warn(file, warning));
        Ok(content)
    }

    /// Opens a file of any format whose records are rows. `open_csv` opens it if it is CSV.
    pub(super) fn open(
        &mut self,
        file: &ChangeFile,
        open_csv: impl FnOnce(&mut Self, InputFile) -> Result<CsvFile>,
    ) -> Result<Feed> {
        let rows: Box<dyn Format> = match (self.unpack(file)?, self.flattening()) {
            (Content::Typed(format), Some(flattening)) => Flattened::over(format, &flattening),
            (Content::Typed(format), None) => format,
            (Content::Text(text), flattening) => match JsonFile::open(&text, false)? {
                Some(json) => Box::new(self.shaped(json, flattening)?),
                None => Box::new(open_csv(self, text)?),
            },
        };
        Ok(Feed { rows: Some(rows), ..Feed::default() })
    }

    fn shaped(&mut self, mut json: JsonFile, flattening: Option<Flattening>) -> Result<JsonFile> {
        self.table.settings.json_records.iter().for_each(|path| json.find_rows_at(path));
        if let Some(flattening) = flattening {
            let stored = self.table.schema.columns.iter().map(|column| column.name.clone());
            let names = self
                .flat_names
                .get_or_insert_with(|| stored.map(|name| (column_key(&name), name)).collect());
            json.flatten(&flattening, names)?;
        }
        Ok(json)
    }

    /// An object that the settings name is not opened, or its members would escape what they say.
    fn flattening(&self) -> Option<Flattening> {
        let settings = &self.table.settings;
        let declared = settings.columns.iter().map(|(name, _)| name);
        let named = declared.chain(&settings.exclude).chain(&settings.hash).chain(&settings.key);
        let levels = settings.flatten?.get();
        Some(Flattening { levels, whole: named.map(|name| column_key(name)).collect() })
    }

    /// What the settings say about CSV.
    pub(super) fn csv_options(&self) -> Options {
        let settings = &self.table.settings;
        let [delimiter, quote, escape] =
            [settings.csv_delimiter, settings.csv_quote, settings.csv_escape]
                .map(|it| it.map(|it| it as u8));
        Options { delimiter, quote, escape, has_header: settings.csv_header, ..Options::default() }
    }

    pub(super) fn expected_names(&self, file: &ChangeFile) -> Expected {
        let Definition { schema, settings, .. } = self.table;
        let from_path = self.path_columns(file);
        let key = settings.key.iter().map(|name| column_key(name));
        Expected {
            required: key.filter(|name| !from_path.contains(name)).collect(),
            known: schema.positions().into_keys().collect(),
            is_from_files: schema.columns.iter().any(|column| column.origin == Origin::Inferred),
        }
    }

    fn path_columns(&self, file: &ChangeFile) -> Vec<String> {
        let values = file.path_values().filter(|_| self.table.settings.path_columns == Some(true));
        values.map(|(name, _)| column_key(&name)).collect()
    }

    /// Opens CSV that has a header, unless `csv.header` says otherwise.
    pub(super) fn open_csv(
        &mut self,
        file: &ChangeFile,
        text: InputFile,
        options: Options,
    ) -> Result<CsvFile> {
        let expected = self.expected_names(file);
        let sample = Sample::take(text, options, &expected)?;
        let mut csv = if options.has_header != Some(false) {
            sample.with_header(&expected)?
        } else if let names @ [_, ..] = &self.headerless_names(file)[..] {
            sample.with_names(names.to_vec(), false)
        } else {
            let refusal = sample.file().refuse("with csv.header=false, its columns have no names");
            return Err(refusal.with_remedy("set columns to name them"));
        };
        csv.warnings.drain(..).for_each(|warning| self.warn(file, warning));
        Ok(csv)
    }

    /// The names of a file that has no header: the `columns` setting where that covers the table,
    /// and else the table's own columns.
    pub(super) fn headerless_names(&self, file: &ChangeFile) -> Vec<String> {
        let Definition { schema, settings, .. } = self.table;
        let mut names: Vec<_> = settings.columns.iter().map(|(name, _)| name.clone()).collect();
        let from_path = self.path_columns(file);
        let is_in_file = |name: &str| {
            name != SOFT_DELETE_COLUMN
                && !settings.is_validity_column(name)
                && !from_path.contains(&column_key(name))
        };
        let stored = schema.columns.iter().filter(|column| is_in_file(&column.name));
        let has_op = names.iter().any(|name| column_key(name) == OP_COLUMN);
        if has_op || stored.clone().all(|column| column.origin != Origin::Inferred) {
            names.retain(|name| !from_path.contains(&column_key(name)));
            return names;
        }
        stored.map(|column| column.name.clone()).collect()
    }
}
