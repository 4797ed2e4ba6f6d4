//! Files whose start is surveyed, and whose other rows are checked as they are decoded.

use rand::prelude::*;

use super::*;

/// Each column starts with values of one group, and may go on with any value.
const GROUPS: [&[&str]; 9] = [
    &["1", "0", "-5", "12345678", "123456789", "3000000000", "999999999999999999"],
    &["1.5", "0.25", "-7.125", "12345.67", "10", "1.1234567891"],
    &["2024-01-31", "2024-02-29", "0001-01-01", "9999-12-31"],
    &["2024-01-31 10:00:00", "2024-01-31T10:00:00.123456"],
    &["2024-01-31T10:00:00Z", "2024-01-31 10:00:00+02"],
    &["true", "false"],
    &["text", "é", "NA"],
    &[""],
    &[
        "007",
        "-0",
        "1.",
        " 1",
        "1e5",
        "1e300",
        "1.123456789012",
        "12345678901234567890",
        "TRUE",
        "2023-02-29",
        "2024-01-31 10:00:00.1234567",
        "\"\"",
        "\"1\"",
        "20240131",
    ],
];
const SETTINGS: [&str; 7] = [
    "",
    "",
    "null=NA",
    "null=0",
    "date_format=%Y%m%d",
    "on_type_conflict=widen",
    "columns=a:int,b:decimal(9,2)",
];

fn file(random: &mut StdRng, groups: [&[&str]; 3], is_json: bool) -> Vec<u8> {
    let mut lines = Vec::from_iter((!is_json).then(|| "id,a,b,_op".to_owned()));
    let odd_share = *[0.0, 0.1].choose(random).unwrap();
    for row in 0..8 {
        let [id, a, b] = groups.map(|usual| {
            let is_odd = row > 1 && random.random_bool(odd_share);
            *if is_odd { GROUPS.choose(random).unwrap() } else { usual }.choose(random).unwrap()
        });
        let op =
            if random.random_bool(odd_share) { ["delete", "update"][row % 2] } else { "upsert" };
        let json = |text: &str| match serde_json::from_str::<serde::de::IgnoredAny>(text) {
            _ if text.is_empty() => "null".to_owned(),
            Ok(_) => text.to_owned(),
            Err(_) => format!("{text:?}"),
        };
        lines.push(match is_json {
            true => {
                format!(r#"{{"id":{},"a":{},"b":{},"_op":"{op}"}}"#, json(id), json(a), json(b))
            }
            false => format!("{id},{a},{b},{op}"),
        });
    }
    lines.join("\n").into_bytes()
}

/// `apply_all` holds the presumed reading against the surveyed one.
#[test]
fn a_presumption_changes_no_type_no_row_no_warning_and_no_refusal() {
    let mut accepted = 0;
    for seed in 0..1500 {
        let random = &mut StdRng::seed_from_u64(seed);
        let mut table = table(&format!("key=id {}", SETTINGS.choose(random).unwrap()));
        let groups = [7, 9, 9].map(|count| *GROUPS[..count].choose(random).unwrap());
        for count in [2, 1] {
            let files = [(); 2].map(|()| file(random, groups, seed % 2 == 0));
            let named = [("1", &files[0][..]), ("2", &files[1][..])];
            accepted += usize::from(table.apply_all(&named[..count]).is_ok());
        }
    }
    assert!((1000..2900).contains(&accepted), "{accepted}");
}

/// A batch that has an update takes the general path for every column.
#[test]
fn the_fast_path_decodes_what_the_general_one_does() {
    for seed in 0..500 {
        let random = &mut StdRng::seed_from_u64(seed);
        let settings = format!("key=id {}", SETTINGS.choose(random).unwrap());
        let groups = [1, 9, 9].map(|count| *GROUPS[..count].choose(random).unwrap());
        let plain = file(random, groups, false);
        let general = [&plain[..], b"\n1,,,update"].concat();
        let [plain, general] =
            [plain, general].map(|it| table(&settings).apply_all(&[("file", &it)]).ok());
        if let (Some(plain), Some(general)) = (plain, general) {
            assert_eq!(plain, general[..plain.len()], "seed {seed}");
        }
    }
}

#[test]
fn a_file_that_goes_on_as_it_starts_is_read_once() {
    let rows: String = (1..500).map(|id| format!("{id},{id}.5,2024-01-01,x{id}\n")).collect();
    let late = [("", 1), ("500,1,,\n", 1), ("500,x,,\n", 2), ("1,1,,\n", 2)];
    for (last_row, expected_tries) in late {
        let (table, file, mut tries) =
            (table("key=id"), format!("id,n,day,text\n{rows}{last_row}"), 0);
        let read = Presumption::after(100).try_first(|extent| {
            tries += 1;
            let batch = table.survey_extent(&[("file", file.as_bytes())], extent)?;
            batch.read_by_key(&table.host, &|_, _, _| Ok(()), &mut |_| Ok(()))
        });
        assert_eq!((read.is_ok(), tries), (true, expected_tries), "{last_row}");
    }
}
