//! Changes of a table's columns and key.

use super::Pair;

const ITEMS: &str = "CREATE TYPE mood AS ENUM ('sad', 'glad');
    CREATE TABLE items (id int PRIMARY KEY, a int, b varchar(5), c numeric(12,2), m mood);
    INSERT INTO items SELECT i, i, 'b' || i, i, 'sad' FROM generate_series(1, 5) i";

#[test]
fn columns_are_added_renamed_widened_and_dropped_without_a_new_copy() {
    let pair = Pair::new(ITEMS);
    pair.replicate("");
    for statements in [
        "ALTER TABLE items ADD d text",
        "UPDATE items SET a = 0 WHERE id = 1; ALTER TABLE items ADD e timestamptz DEFAULT now(),
         ADD f text[] DEFAULT '{\"it''s\",b}', ADD g boolean DEFAULT true, ADD h text DEFAULT '';
         ALTER TABLE items ALTER g SET DEFAULT false; INSERT INTO items (id, e) VALUES (6, NULL)",
        "UPDATE items SET b = 'x' WHERE id = 2; ALTER TABLE items RENAME b TO t; ALTER TABLE items RENAME d TO b;
         UPDATE items SET b = 'y' WHERE id = 3; ALTER TABLE items RENAME t TO d; ALTER TABLE items RENAME id TO key",
        "ALTER TABLE items ALTER d TYPE text, ALTER c TYPE numeric(14,2); UPDATE items SET c = 999999999999.99 WHERE key = 1",
        "UPDATE items SET a = 9 WHERE key = 4; ALTER TABLE items DROP a; UPDATE items SET b = 'z' WHERE key = 5",
        "ALTER TABLE items ADD a date; ALTER TYPE mood ADD VALUE 'mad'; UPDATE items SET m = 'mad' WHERE key = 1",
    ] {
        assert!(!pair.follow("items", statements), "{statements}");
    }
}

#[test]
fn a_change_that_the_log_does_not_show_has_the_table_copied_again() {
    let pair = Pair::new(ITEMS);
    pair.replicate("");
    for statements in [
        "ALTER TABLE items ALTER a TYPE int USING a * 2",
        "ALTER TABLE items ALTER id TYPE bigint; INSERT INTO items VALUES (9000000000)",
        "ALTER TABLE items ADD r float8 DEFAULT random()",
        "ALTER TABLE items DROP b; ALTER TABLE items ADD b varchar(5)",
        "ALTER TABLE items ADD bytes bytea DEFAULT '\\xff'",
        "ALTER TABLE items ALTER c TYPE numeric; UPDATE items SET c = 0.123 WHERE id = 1",
        "ALTER TYPE mood RENAME VALUE 'sad' TO 'low'",
        "ALTER PUBLICATION lakewright DROP TABLE items; DELETE FROM items WHERE id = 1",
        "DROP TABLE items; CREATE TABLE items (other text, id bigint PRIMARY KEY); INSERT INTO items VALUES ('o', 2)",
    ] {
        assert!(pair.follow("items", statements), "{statements}");
    }
    pair.cli.ok("drop public.items --yes");
    assert!(pair.follow("items", "SELECT 1"));
}

#[test]
fn a_change_that_cannot_be_followed_blocks_that_table_alone_until_its_remedy_is_run() {
    let pair = Pair::new(&format!("{ITEMS}; CREATE TABLE other (id serial PRIMARY KEY)"));
    pair.replicate("");
    for (statements, cause, remedy) in [
        (
            "ALTER TABLE items ALTER c TYPE date USING NULL",
            "has become localdate",
            "drop public.items --yes",
        ),
        (
            "ALTER TABLE items DROP CONSTRAINT items_pkey, ADD PRIMARY KEY (a)",
            "--key 'a'",
            "alter public.items --key a",
        ),
        (
            "ALTER TABLE items ADD n numeric(4,2); UPDATE items SET n = 'NaN' WHERE id = 1",
            "--retype 'n:string'",
            "alter public.items --retype n:string",
        ),
    ] {
        pair.database.run(&format!("{statements}; INSERT INTO other DEFAULT VALUES"));
        pair.cli.fails(&pair.line(""), 3, &["public.items is blocked", cause]);
        pair.assert_equal("other", statements);
        pair.cli.fails("status --check", 1, &["public.items: blocked"]);
        pair.database.run("UPDATE items SET m = NULL WHERE id = 2");
        pair.cli.fails(&pair.line(""), 3, &[cause]);
        pair.cli.ok(remedy);
        pair.replicate("");
        pair.cli.ok("status --check");
    }
    assert_eq!(
        pair.cli.rows("public.items")[..2],
        ["1|1|b1|NULL|sad|NaN", "2|2|b2|NULL|NULL|NULL"]
    );
}

#[test]
fn a_table_with_no_key_is_left_out_and_the_sources_writes_keep_working() {
    let pair = Pair::new(
        "CREATE TABLE keyed (id int PRIMARY KEY); CREATE TABLE bare (id int);
         CREATE TABLE deferred (id int PRIMARY KEY DEFERRABLE); CREATE UNLOGGED TABLE brief (id int PRIMARY KEY);
         CREATE TABLE nameless (id int PRIMARY KEY); ALTER TABLE nameless REPLICA IDENTITY NOTHING;
         CREATE TABLE heir () INHERITS (keyed); INSERT INTO heir VALUES (1); INSERT INTO keyed VALUES (2)",
    );
    let warnings = pair.replicate("").stderr;
    for table in ["bare", "deferred", "brief", "nameless", "heir"] {
        assert!(warnings.contains(&format!("\"{table}\" is left out")), "{warnings}");
        pair.database.run(&format!("UPDATE {table} SET id = 3"));
    }
    assert_eq!(pair.cli.rows("public.keyed"), ["2"]);

    pair.database.run("ALTER TABLE keyed DROP CONSTRAINT keyed_pkey");
    pair.cli.fails(&pair.line(""), 3, &["public.keyed is blocked", "primary key"]);
    pair.database.run("UPDATE ONLY keyed SET id = 4; ALTER TABLE keyed ADD PRIMARY KEY (id)");
    pair.replicate("");
    assert_eq!(pair.cli.rows("public.keyed"), ["4"]);
}
