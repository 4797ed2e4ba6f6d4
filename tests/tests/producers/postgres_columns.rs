//! PostgreSQL's types, with their extreme and special values.

use crate::column::{Column, Encoding, Phase, column};
use lakewright_tests::cell::Kind::*;

pub const TYPES: &str = "
    CREATE EXTENSION citext;
    CREATE EXTENSION hstore;
    CREATE EXTENSION ltree;
    CREATE TYPE mood AS ENUM ('sad', 'so so');
    CREATE DOMAIN price AS numeric(8,3)";

const AS_JSON: &str = "to_json({})";
/// Debezium sends a bit string as a little-endian number, without its length.
const AS_BYTES: &str =
    r"encode(rtrim(reverse(int8send(('0b0' || {}::text)::bigint)), '\x00'), 'hex')";

pub fn all(encoding: Encoding) -> Vec<Column> {
    let groups = [numbers, texts, dates, times, arrays];
    groups.iter().flat_map(|group| group(encoding)).collect()
}

#[rustfmt::skip]
fn numbers(encoding: Encoding) -> Vec<Column> {
    let mut columns = vec![
        column("flag", "boolean", Boolean, &["true", "false"]),
        column("i16", "smallint", Integer, &["-32768", "32767", "0"]),
        column("i32", "integer", Integer, &["-2147483648", "2147483647", "0"]),
        column("i64", "bigint", Integer,
            &["-9223372036854775808", "9223372036854775807", "9007199254740993"]),
        column("u32", "oid", Integer, &["0", "4294967295"]),
        column("f32", "real", Float,
            &["-3.4028235e38", "1e-45", "0.1", "NaN", "Infinity", "-Infinity", "-0"]),
        column("f64", "double precision", Double,
            &["-1.7976931348623157e308", "5e-324", "0.1", "NaN", "Infinity", "-Infinity", "-0"]),
        column("d12_2", "numeric(12,2)", Decimal,
            &["-9999999999.99", "9999999999.99", "0", "12.34", "0.01"])
            .declared("decimal(12,2)"),
        column("d20_0", "numeric(20)", Decimal, &["-99999999999999999999", "1234"])
            .declared("decimal(20,0)"),
        column("d38_10", "numeric(38,10)", Decimal,
            &["-9999999999999999999999999999.9999999999", "0.0000000001"])
            .declared("decimal(38,10)"),
        column("any_scale", "numeric", Decimal,
            &["-123456789012345678.9", "0.000000001", "0", "4.50", "100"])
            .declared("decimal(38,10)"),
        column("domain_price", "price", Decimal, &["12.345", "-0.001"]).declared("decimal(8,3)"),
        column("cash", "money", Decimal,
            &["-92233720368547758.08", "92233720368547758.07", "0", "-1234.56"])
            .printed("{}::numeric")
            .declared("decimal(19,2)"),
        column("one_bit", "bit(1)", Boolean, &["1", "0"]).printed("{} = B'1'"),
        column("ten_bits", "bit(10)", Binary, &["1000000001", "0000000000", "0000000011"])
            .printed(AS_BYTES),
        column("some_bits", "bit varying(20)", Binary, &["101", "", "00000000101"])
            .printed(AS_BYTES),
    ];
    let special = &["NaN", "Infinity", "-Infinity", "1.5"];
    if encoding.text_decimals {
        columns.push(
            column("special", "numeric", Text, special)
                .declared("string")
                .sent_as("NaN", Some("NAN"))
                .sent_as("Infinity", Some("POSITIVE_INFINITY"))
                .sent_as("-Infinity", Some("NEGATIVE_INFINITY")),
        );
    } else {
        columns.push(
            column("special", "numeric", Decimal, special)
                .sent_as("NaN", None)
                .sent_as("Infinity", None)
                .sent_as("-Infinity", None),
        );
    }
    if encoding.has_schema {
        let whole = if encoding.text_decimals { Decimal } else { Integer };
        columns.extend([
            column("d50_5", "numeric(50,5)", LongNumber,
                &["1.5", "-999999999999999999999999999999999999999999999.99999"]),
            // The schema gives its scale as 2046, so its type is inferred.
            column("hundreds", "numeric(5,-2)", whole, &["-9999900", "1200", "0"])
                .declared("decimal(7,0)"),
        ]);
    }
    columns
}

#[rustfmt::skip]
fn texts(_: Encoding) -> Vec<Column> {
    // Debezium adds the point's well-known binary.
    let place = r"CASE WHEN {} IS NOT NULL THEN json_build_object(
        'x', {}[0], 'y', {}[1], 'srid', NULL,
        'wkb', encode('\x0101000000' || reverse(float8send({}[1]) || float8send({}[0])), 'base64')
    ) END";
    vec![
        column("words", "text", Text,
            &["", " padded ", "Łódź 東京 🦀", "a \"quote\", a \\ and\na line", "NULL", "it's"]),
        column("digits", "text", Text, &["007", "1", "1.50"]),
        column("short", "varchar(20)", Text, &["", "abcd", "true"]),
        // A cast to text would drop the padding.
        column("padded", "char(5)", Text, &["", "ab", "abcde"])
            .printed("to_json({}) #>> ARRAY[]::text[]"),
        column("any_case", "citext", Text, &["MiXed"]),
        column("bytes", "bytea", Binary, &["", "\\x00", "\\x00ff10deadbeef", "abc"])
            .printed("encode({}, 'hex')"),
        column("guid", "uuid", Text,
            &["00000000-0000-0000-0000-000000000000", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"]),
        column("doc", "json", Json,
            &[r#"{"b": 1,  "a": [1.10, null]}"#, r#""guest""#, "null", "12345678901234567890.1"]),
        column("binary_doc", "jsonb", Json,
            &[r#"{"b": 1, "a": {"é": "🦀"}}"#, r#""guest""#, "null", "true", "[]"]),
        column("tree", "xml", Text, &[r#"<a b="1">é</a>"#, ""]),
        column("feeling", "mood", Text, &["sad", "so so"]),
        column("pairs", "hstore", Json, &[r#"a=>1, "b c"=>NULL"#, "", r#"é=>"\"q\"""#])
            .printed("hstore_to_json({})"),
        column("address", "inet", Text, &["192.0.2.1", "192.0.2.1/24", "2001:db8::1"])
            .printed("abbrev({})"),
        column("network", "cidr", Text, &["192.0.2.0/24"]),
        column("mac", "macaddr", Text, &["08:00:2b:01:02:03"]),
        column("labels", "ltree", Text, &["a.b.c"]),
        column("lexemes", "tsvector", Text, &["a fat cat"]),
        column("i32_range", "int4range", Text, &["[1,10)", "empty", "(,)"]),
        column("number_range", "numrange", Text, &["[1.50,2.5]"]),
        column("day_range", "daterange", Text, &["[2024-01-01,infinity)"]),
        column("local_range", "tsrange", Text, &["[2024-01-01 10:00,2024-01-02 11:00)"]),
        column("moment_range", "tstzrange", Text, &["[2024-01-01 10:00+02,)"]),
        column("place", "point", Json, &["(1.5,-2.25)", "(0,0)"]).printed(place),
    ]
}

#[rustfmt::skip]
fn dates(_: Encoding) -> Vec<Column> {
    let local = |name, sql_type| {
        column(name, sql_type, Timestamp, &[
            "0001-01-01 00:00:00", "9999-12-31 23:59:59.499999", "1970-01-01 00:00:00",
            "1969-12-31 23:59:59.123456", "1582-10-10 12:00:00", "infinity", "-infinity",
        ])
    };
    let moment = |name, sql_type| {
        column(name, sql_type, Instant, &[
            "0001-01-01 00:00:00+00", "9999-12-31 23:59:59.499999+00", "1582-10-10 12:00:00+00",
            "1969-12-31 23:59:59.123456+00", "2024-03-04 10:11:12.5+05:30", "infinity", "-infinity",
        ])
        // Undeclared, "infinity" is only a word.
        .declared("timestamptz")
    };
    let timestamps = [
        local("local0", "timestamp(0)").in_milliseconds(),
        local("local3", "timestamp(3)").in_milliseconds(),
        local("local4", "timestamp(4)"),
        local("local6", "timestamp"),
        moment("moment0", "timestamptz(0)"),
        moment("moment3", "timestamptz(3)"),
        moment("moment6", "timestamptz"),
        column("finite", "timestamptz", Instant, &["0001-01-01 00:00+00", "2024-03-04 10:11+02"]),
    ];
    let bounded = |column: Column| {
        column
            .stored_as("infinity", "9999-12-31 23:59:59.999999")
            .stored_as("-infinity", "0001-01-01 00:00:00")
    };
    let day = column("day", "date", Date,
        &["0001-01-01", "9999-12-31", "1969-12-31", "1582-10-10", "infinity", "-infinity"])
        .stored_as("infinity", "9999-12-31")
        .stored_as("-infinity", "0001-01-01")
        // Java's old calendar lacks these ten days.
        .sent_in(Phase::Snapshot, "1582-10-10", "1582-10-20");
    // ISO 8601 gives such years a sign, and counts a year 0.
    let far_day = column("far_day", "date", Date, &["10000-01-01", "0044-03-15 BC"])
        .sent_in(Phase::Snapshot, "0044-03-15 BC", "0044-03-15")
        .stored_as("10000-01-01", "+10000-01-01")
        .stored_as("0044-03-15 BC", "-0043-03-15");
    let far_local = column("far_local", "timestamp", Timestamp, &["10000-01-01", "0044-03-15 BC"])
        .stored_as("10000-01-01 00:00:00", "+10000-01-01 00:00:00")
        .stored_as("0044-03-15 00:00:00 BC", "-0043-03-15 00:00:00");
    timestamps.into_iter().map(bounded).chain([day, far_day, far_local]).collect()
}

#[rustfmt::skip]
fn times(encoding: Encoding) -> Vec<Column> {
    let time = |name, sql_type, as_number| {
        let values = &["00:00:00", "00:00:00.000001", "23:59:59.499999", "12:34:56.25", "24:00:00"];
        match encoding {
            Encoding { has_schema: false, .. } => {
                column(name, sql_type, Integer, values).printed(as_number)
            }
            Encoding { text_times: true, .. } => {
                column(name, sql_type, Time, values).sent_as("24:00:00", Some("00:00:00"))
            }
            _ => column(name, sql_type, Time, values),
        }
    };
    let milliseconds = "(extract(epoch FROM {}) * 1000)::bigint";
    let microseconds = "(extract(epoch FROM {}) * 1000000)::bigint";
    vec![
        time("time0", "time(0)", milliseconds),
        time("time3", "time(3)", milliseconds),
        time("time6", "time", microseconds),
        // Debezium sends it in UTC, without the offset that it had.
        column("zoned_time", "timetz", Text, &["23:59:59.999999+00", "12:34:56.789+05:30"])
            .printed("({} AT TIME ZONE 'UTC')::time || 'Z'"),
        column("span", "interval", Integer,
            &["0", "90 seconds", "-1 day -00:00:00.000001", "3 days 4:05:06.7", "1 year", "1 mon"])
            .printed(microseconds)
            // Debezium's month has 30.4375 days, and PostgreSQL's 30.
            .sent_as("2592000000000", Some("2629800000000")),
    ]
}

#[rustfmt::skip]
fn arrays(encoding: Encoding) -> Vec<Column> {
    let array = |name, sql_type, values| column(name, sql_type, Json, values).printed(AS_JSON);
    let mut columns = vec![
        array("i32s", "integer[]", &["{1,NULL,-2147483648}", "{}"]),
        array("i64s", "bigint[]", &["{9223372036854775807}"]),
        array("f64s", "double precision[]", &["{0.1,NaN,-Infinity,NULL}"]),
        array("flags", "boolean[]", &["{t,f,NULL}"]),
        array("texts", "text[]", &[r#"{a,"",NULL,"NULL","é,\""}"#, "{}"]),
        array("guids", "uuid[]", &["{a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11,NULL}"]),
        array("feelings", "mood[]", &[r#"{sad,"so so"}"#]),
        array("matrix", "integer[][]", &["{{1,2},{3,4}}"])
            .sent_as("[[1,2],[3,4]]", Some("[null,null]")),
    ];
    // Without a schema, nothing says what the items of an array stand for.
    if encoding.has_schema {
        columns.extend([
            array("days", "date[]", &["{2024-03-04,1969-12-31,NULL}", "{0001-01-01,9999-12-31}"]),
            array("locals", "timestamp[]", &[r#"{"2024-03-04 10:11:12.123456",NULL}"#]),
            array("moments", "timestamptz[]", &[r#"{"2024-03-04 10:11:12.123456+02",NULL}"#])
                .printed("replace(to_json({})::text, '+00:00', 'Z')"),
            array("docs", "jsonb[]", &[r#"{"{\"a\": 1}",2}"#]),
            array("blobs", "bytea[]", &[r#"{"\\x00ff",NULL}"#])
                .printed("(SELECT json_agg(encode(item, 'base64')) FROM unnest({}) AS item)"),
        ]);
    }
    if encoding.has_schema && !encoding.text_times {
        // Debezium cuts the times in an array to milliseconds.
        columns.push(array("times", "time[]", &["{12:34:56.789012}"])
            .sent_as(r#"["12:34:56.789012"]"#, Some(r#"["12:34:56.789000"]"#)));
    }
    if encoding.has_schema && !encoding.text_decimals {
        columns.extend([
            array("d12_2s", "numeric(12,2)[]", &["{4.50,0.12,NULL,-1}"]),
            array("any_scales", "numeric[]", &["{4.50,0.125}"]),
        ]);
    }
    columns
}
