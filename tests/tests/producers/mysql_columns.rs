//! MySQL's types, with their extreme and special values.

use crate::column::{Column, Encoding, Phase, column};
use lakewright_tests::cell::Kind::*;

pub fn all(encoding: Encoding) -> Vec<Column> {
    let groups = [numbers, texts, dates, times];
    groups.iter().flat_map(|group| group(encoding)).collect()
}

#[rustfmt::skip]
fn numbers(encoding: Encoding) -> Vec<Column> {
    let mut columns = vec![
        // It is another name for `tinyint`.
        column("flag", "boolean", Integer, &["1", "0", "2"]),
        column("i8", "tinyint", Integer, &["-128", "127", "0"]),
        column("u8", "tinyint unsigned", Integer, &["0", "255"]),
        column("i16", "smallint", Integer, &["-32768", "32767"]),
        column("u16", "smallint unsigned", Integer, &["0", "65535"]),
        column("i24", "mediumint", Integer, &["-8388608", "8388607"]),
        column("u24", "mediumint unsigned", Integer, &["0", "16777215"]),
        column("i32", "int", Integer, &["-2147483648", "2147483647"]),
        column("u32", "int unsigned", Integer, &["0", "4294967295"]),
        column("i64", "bigint", Integer,
            &["-9223372036854775808", "9223372036854775807", "9007199254740993"]),
        column("u64", "bigint unsigned", Decimal,
            &["0", "9223372036854775808", "18446744073709551615"])
            .declared("decimal(20,0)"),
        // The client prints six digits of a float.
        column("f32", "float", Float, &["-3.40282e38", "1.17549e-38", "0.1"]),
        column("f64", "double", Double, &["-1.7976931348623157e308", "5e-324", "0.1"]),
        column("d10_0", "decimal", Decimal, &["-9999999999", "1234"]).declared("decimal(10,0)"),
        column("d12_2", "decimal(12,2)", Decimal,
            &["-9999999999.99", "9999999999.99", "0", "12.34"])
            .declared("decimal(12,2)"),
        column("d38_10", "decimal(38,10)", Decimal,
            &["-9999999999999999999999999999.9999999999", "0.0000000001"])
            .declared("decimal(38,10)"),
        column("one_bit", "bit(1)", Boolean, &["1", "0"])
            .written("b{}")
            .printed("ELT({} + 1, 'false', 'true')"),
        // Debezium sends a bit string as a little-endian number.
        column("ten_bits", "bit(10)", Binary, &["1000000001", "0", "11"])
            .written("b{}")
            .printed("HEX(REVERSE(CAST({} AS BINARY)))"),
    ];
    if encoding.has_schema {
        columns.push(column("d65_30", "decimal(65,30)", LongNumber,
            &["1.5", "99999999999999999999999999999999999.999999999999999999999999999999"]));
    }
    columns
}

#[rustfmt::skip]
fn texts(_: Encoding) -> Vec<Column> {
    let bytes = |name, sql_type, values| {
        column(name, sql_type, Binary, values).written("x{}").printed("HEX({})")
    };
    vec![
        column("words", "varchar(40)", Text,
            &["", " padded ", "Łódź 東京 🦀", "a \"quote\", a \\ and\na line", "NULL", "it's"]),
        column("digits", "text", Text, &["007", "1", "1.50"]),
        column("padded", "char(5)", Text, &["", "ab", "abcde"]),
        column("latin", "varchar(10) CHARACTER SET latin1", Text, &["café €"]),
        bytes("four_bytes", "binary(4)", &["00", "6162", "deadbeef"]),
        bytes("few_bytes", "varbinary(10)", &["", "00ff00"]),
        bytes("many_bytes", "blob", &["", "00ff10deadbeef", "616263"]),
        column("doc", "json", Json,
            &[r#"{"b": 1, "a": [1.5, null, "🦀"]}"#, r#""guest""#, "null", "18446744073709551615"]),
        column("feeling", "enum('sad','so so','a,b')", Text, &["sad", "so so", "a,b"])
            .sent_in(Phase::Stream, "a,b", r"a\,b"),
        column("letters", "set('a','b','c')", Text, &["", "a,c", "b"]),
        column("shape", "geometry", Json, &["LINESTRING(0 0,1 1)"])
            .written("ST_GeomFromText({})")
            .printed("IF({} IS NULL, NULL,
                JSON_OBJECT('wkb', TO_BASE64(ST_AsBinary({})), 'srid', NULL))"),
    ]
}

#[rustfmt::skip]
fn dates(_: Encoding) -> Vec<Column> {
    let local = |name, sql_type, zero| {
        column(name, sql_type, Timestamp, &[
            "0001-01-01 00:00:00", "9999-12-31 23:59:59.499999", "1000-01-01 00:00:00",
            "1969-12-31 23:59:59.123456", "1970-01-01 00:00:00", "0000-00-00 00:00:00",
        ])
        .sent_as(zero, None)
    };
    let moment = |name, sql_type, zero| {
        column(name, sql_type, Instant, &[
            "1970-01-01 00:00:01", "2038-01-19 03:14:07.499999", "2024-03-04 10:11:12.123456+05:30",
            "0000-00-00 00:00:00",
        ])
        .sent_as(zero, None)
    };
    vec![
        column("day", "date", Date,
            &["0001-01-01", "9999-12-31", "1969-12-31", "1582-10-10", "0000-00-00", "2024-00-00"])
            .sent_as("0000-00-00", None)
            .sent_as("2024-00-00", None),
        column("vintage", "year", Integer, &["1901", "2155", "0000"])
            .sent_in(Phase::Snapshot, "0000", "2000")
            .sent_in(Phase::Stream, "0000", "1900"),
        local("local0", "datetime", "0000-00-00 00:00:00").in_milliseconds(),
        local("local3", "datetime(3)", "0000-00-00 00:00:00.000").in_milliseconds(),
        local("local6", "datetime(6)", "0000-00-00 00:00:00.000000"),
        moment("moment0", "timestamp", "0000-00-00 00:00:00"),
        moment("moment3", "timestamp(3)", "0000-00-00 00:00:00.000"),
        moment("moment6", "timestamp(6)", "0000-00-00 00:00:00.000000"),
    ]
}

/// MySQL's `time` is also a duration: it may be negative, or longer than a day.
fn times(encoding: Encoding) -> Vec<Column> {
    let values =
        &["00:00:00", "23:59:59.499999", "24:00:00", "838:59:59", "-838:59:59", "-01:02:03.25"];
    let as_number = "TIMESTAMPDIFF(MICROSECOND, '2000-01-01', TIMESTAMP('2000-01-01', {}))";
    let time = |(name, sql_type)| match encoding.has_schema {
        true => column(name, sql_type, Time, values),
        false => column(name, sql_type, Integer, values).printed(as_number),
    };
    [("time0", "time"), ("time3", "time(3)"), ("time6", "time(6)")].map(time).into()
}
