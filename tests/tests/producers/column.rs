//! A column of the table of every type: its values, and what is expected of them.

use lakewright_tests::cell::Kind;

/// The connector's settings that decide how values are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoding {
    pub has_schema: bool,
    /// `decimal.handling.mode=string`.
    pub text_decimals: bool,
    /// `time.precision.mode=isostring`.
    pub text_times: bool,
}

/// Debezium converts the rows of a snapshot with other code than those of the log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Snapshot,
    Stream,
}

/// A cell in which the lake is expected to differ from the database.
struct Exception {
    phase: Option<Phase>,
    in_database: &'static str,
    in_lake: Option<&'static str>,
}

pub struct Column {
    pub name: &'static str,
    pub sql_type: &'static str,
    pub kind: Kind,
    /// One for each of the first rows. The others hold NULL.
    values: &'static [&'static str],
    written: &'static str,
    printed: &'static str,
    declared: Option<&'static str>,
    pub is_in_milliseconds: bool,
    exceptions: Vec<Exception>,
}

pub fn column(
    name: &'static str,
    sql_type: &'static str,
    kind: Kind,
    values: &'static [&'static str],
) -> Column {
    let declared = match kind {
        Kind::Float => Some("float"),
        Kind::Double => Some("double"),
        Kind::Json => Some("json"),
        Kind::Binary => Some("binary"),
        Kind::Date => Some("date"),
        Kind::Timestamp => Some("timestamp"),
        _ => None,
    };
    Column {
        name,
        sql_type,
        kind,
        values,
        written: "{}",
        printed: "{}",
        declared,
        is_in_milliseconds: false,
        exceptions: Vec::new(),
    }
}

impl Column {
    /// The SQL that makes a value of its quoted text, `{}`.
    pub fn written(self, written: &'static str) -> Self {
        Self { written, ..self }
    }

    /// The SQL that prints the column, `{}`, in the notation of its kind.
    pub fn printed(self, printed: &'static str) -> Self {
        Self { printed, ..self }
    }

    /// The type to declare where no schema gives it.
    pub fn declared(self, declared: &'static str) -> Self {
        Self { declared: Some(declared), ..self }
    }

    pub fn in_milliseconds(self) -> Self {
        Self { is_in_milliseconds: true, ..self }
    }

    /// The lake spells the value otherwise, or has a documented stand-in for it.
    pub fn stored_as(self, in_database: &'static str, in_lake: &'static str) -> Self {
        self.except(None, in_database, Some(in_lake))
    }

    /// Debezium itself loses the value, and sends another.
    pub fn sent_as(self, in_database: &'static str, sent: Option<&'static str>) -> Self {
        self.except(None, in_database, sent)
    }

    /// Debezium itself loses the value in one phase.
    pub fn sent_in(self, phase: Phase, in_database: &'static str, sent: &'static str) -> Self {
        self.except(Some(phase), in_database, Some(sent))
    }

    fn except(
        mut self,
        phase: Option<Phase>,
        in_database: &'static str,
        in_lake: Option<&'static str>,
    ) -> Self {
        self.exceptions.push(Exception { phase, in_database, in_lake });
        self
    }

    pub fn value_count(&self) -> usize {
        self.values.len()
    }

    pub fn literal(&self, row: usize) -> String {
        let quoted = |value: &&str| format!("'{}'", value.replace('\'', "''"));
        self.values.get(row).map_or("NULL".into(), |it| self.written.replace("{}", &quoted(it)))
    }

    pub fn expression(&self) -> String {
        self.printed.replace("{}", self.name)
    }

    /// A schema says only `string` of a decimal that is sent as text.
    pub fn declaration(&self, encoding: Encoding) -> Option<String> {
        let is_untyped =
            !encoding.has_schema || (encoding.text_decimals && self.kind == Kind::Decimal);
        self.declared.filter(|_| is_untyped).map(|declared| format!("{}:{declared}", self.name))
    }

    /// What the lake must hold where the database's client prints `cell`.
    pub fn expected(&self, phase: Phase, cell: Option<String>) -> Option<String> {
        let applies = |exception: &&Exception| {
            exception.phase.is_none_or(|only| only == phase)
                && cell.as_deref() == Some(exception.in_database)
        };
        match self.exceptions.iter().find(applies) {
            Some(exception) => exception.in_lake.map(str::to_owned),
            None => cell,
        }
    }
}
