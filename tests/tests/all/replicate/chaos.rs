//! Random transactions and DDL, while `replicate` is killed and the server restarts.

use std::fs::File;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{scope, sleep};
use std::time::Duration;

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::{Pair, TOASTED};

const KILLS: usize = 50;
const SEED: u64 = 24;

/// `writes` has no key, so it is not replicated. It lists every version that `accounts` has had.
const TABLES: &str = "
    CREATE SEQUENCE counter;
    CREATE TABLE accounts (id int PRIMARY KEY, n bigint); CREATE TABLE writes (id int, n bigint);
    CREATE TABLE docs (id int PRIMARY KEY, body text, n bigint);
    CREATE TABLE shifting (id int PRIMARY KEY, n bigint);
    CREATE TABLE large (id int PRIMARY KEY, n bigint, body text);
    INSERT INTO accounts SELECT i, 0 FROM generate_series(0, 19) i;
    INSERT INTO large SELECT i, 0, md5(i::text) FROM generate_series(1, 40000) i";

fn transaction(random: &mut StdRng) -> String {
    let mut id = || random.random_range(0..20);
    let (a, b, next) = (id(), id(), "nextval('counter')");
    let mut statements = vec![format!(
        "WITH new AS (UPDATE accounts SET n = {next} WHERE id = {a} RETURNING *) INSERT INTO writes TABLE new"
    )];
    for _ in 0..random.random_range(1..6) {
        let a = random.random_range(0..20);
        statements.push(match random.random_range(0..40) {
            0 => "TRUNCATE docs".to_owned(),
            1..8 => format!("INSERT INTO docs VALUES ({a}, {TOASTED}) ON CONFLICT DO NOTHING"),
            8..14 => format!("UPDATE docs SET n = {next} WHERE id = {a}"),
            14..20 => format!(
                "UPDATE docs SET id = {b} WHERE id = {a} AND {b} NOT IN (SELECT id FROM docs)"
            ),
            20..22 => format!("DELETE FROM docs WHERE id = {a}"),
            22..30 => format!(
                "INSERT INTO shifting (id) VALUES ({a}) ON CONFLICT (id) DO UPDATE SET n = {next}"
            ),
            30..33 => format!("DELETE FROM shifting WHERE id = {a}"),
            33..35 => format!("SAVEPOINT s; DELETE FROM large WHERE id = {a}; ROLLBACK TO s"),
            35..38 => format!("UPDATE large SET n = {next} WHERE id = {a} * 2000"),
            _ => "SELECT pg_sleep(0.1)".to_owned(),
        });
    }
    let durability = if random.random() { "on" } else { "off" };
    let end = if random.random_ratio(1, 10) { "ROLLBACK" } else { "COMMIT" };
    format!("SET synchronous_commit = {durability}; BEGIN; {}; {end}", statements.join("; "))
}

/// Many of these fail, for a column that is there already or is not.
fn ddl(random: &mut StdRng) -> String {
    let [a, b, number] = [4, 4, 1000].map(|end| random.random_range(0..end));
    match random.random_range(0..12) {
        0..3 => format!("ALTER TABLE shifting ADD c{a} int DEFAULT {number}"),
        3 => format!("ALTER TABLE shifting ADD c{a} int"),
        4..6 => format!("ALTER TABLE shifting RENAME c{a} TO c{b}"),
        6 => format!("ALTER TABLE shifting DROP c{a}"),
        7 => format!("ALTER TABLE shifting ALTER c{a} TYPE bigint USING c{a} + 1"),
        8 => format!(
            "CREATE TABLE new{a} (id serial PRIMARY KEY); INSERT INTO new{a} DEFAULT VALUES"
        ),
        9 => format!("INSERT INTO new{a} DEFAULT VALUES"),
        _ => format!("UPDATE shifting SET c{a} = {number} WHERE id % 4 = {b}"),
    }
}

/// Ends the writers even if the test fails.
struct Done<'a>(&'a AtomicBool);

impl Drop for Done<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

#[test]
fn the_lake_equals_the_database_after_fifty_kills_and_two_restarts() {
    let seed = std::env::var("LAKEWRIGHT_SEED").map_or(SEED, |seed| seed.parse().unwrap());
    let (pair, is_done) = (&Pair::new(TABLES), &AtomicBool::new(false));
    pair.cli.ok("init --landing landing");
    pair.cli.ok("create public.accounts --key id --set keep_history=true");
    let log = pair.cli.folder.path().join("log");
    scope(|threads| {
        let _done = Done(is_done);
        for (number, draw) in (1..).zip([transaction, transaction, ddl]) {
            let mut random = StdRng::seed_from_u64(seed + number);
            threads.spawn(move || {
                while !is_done.load(Ordering::Relaxed) {
                    pair.database.try_run(&draw(&mut random));
                    sleep(Duration::from_millis(random.random_range(20..200)));
                }
            });
        }
        let mut random = StdRng::seed_from_u64(seed);
        for kill in 1..=KILLS {
            let flags = if random.random_ratio(1, 4) { "--land-only" } else { "" };
            let mut command = pair.cli.command(
                &pair.line(&format!("--watch --interval 10ms --memory-limit 16MB {flags}")),
            );
            let output = File::options().create(true).append(true).open(&log).unwrap();
            let mut run =
                command.stdout(output.try_clone().unwrap()).stderr(output).spawn().unwrap();
            // The first kills come early, so that they fall into the set-up and the snapshots.
            sleep(Duration::from_millis(random.random_range(0..(100 * kill as u64).min(1500))));
            let ended = run.try_wait().unwrap();
            assert!(ended.is_none(), "seed {seed}: {}", std::fs::read_to_string(&log).unwrap());
            if let Some(mode) = [(20, "fast"), (35, "immediate")].iter().find(|(at, _)| *at == kill)
            {
                pair.database.restart(mode.1);
            }
            run.kill().unwrap();
            run.wait().unwrap();
        }
    });
    pair.replicate("");
    let said = std::fs::read_to_string(&log).unwrap();
    assert!(
        said.contains("public.docs version") && !said.contains("blocked"),
        "seed {seed}: {said}"
    );
    for table in pair
        .database
        .run("SELECT tablename FROM pg_tables WHERE schemaname = 'public' AND hasindexes")
    {
        pair.assert_equal(&table, &format!("seed {seed}"));
    }

    // The oldest version is the snapshot's, and each write since then is there exactly once.
    let versions =
        pair.cli.csv("query 'SELECT id, n FROM public.accounts ORDER BY id, _valid_from'");
    let oldest = pair
        .cli
        .csv("query 'SELECT min(n) FROM public.accounts GROUP BY id ORDER BY id'")
        .join(",");
    let expected = pair.database.run(&format!(
        "SELECT concat(id, ',', n) FROM (TABLE writes UNION ALL SELECT generate_series(0, 19), 0) every
         WHERE n >= (ARRAY[{oldest}])[id + 1] ORDER BY id, n"
    ));
    assert!(versions.len() > 60, "too little was written to show anything");
    assert_eq!(versions, expected, "seed {seed}");
    pair.cli.ok("verify");
}
