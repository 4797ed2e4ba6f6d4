//! Rows whose key changes, by `old_key_prefix`.

use std::collections::BTreeMap;

use lakewright_tests::cli::Output;
use lakewright_tests::model::seeds::for_each_seed;
use rand::prelude::*;

use super::case::{Case, IN_TURN};

/// A table with the rows 1 and 2, in which `?` stands for an unchanged cell.
fn stored() -> Case {
    let case = Case::keyed().set("old_key_prefix", "was_").set("unchanged", "?");
    case.file("id,a,b\n1,a1,b1\n2,a2,b2\n")
}

fn moves(rows: &str) -> String {
    format!("id,was_id,a,b\n{}\n", rows.replace(' ', "\n"))
}

#[test]
fn a_row_moves_to_its_new_key_with_its_unchanged_cells() {
    stored().file(moves("3,1,new,?")).gives(&["2|a2|b2", "3|new|b1"]).silently();
    let update = r#"{"_op":"update","id":3,"was_id":1,"a":"new"}"#;
    stored().file(update).gives(&["2|a2|b2", "3|new|b1"]).silently();
}

#[test]
fn an_update_that_gives_every_cell_moves_its_row() {
    stored().file("_op,id,was_id,a,b\nupdate,3,1,x,y\n").gives(&["2|a2|b2", "3|x|y"]).silently();
    let only_keys = Case::keyed().set("old_key_prefix", "was_").file("id\n1\n");
    only_keys.file("_op,id,was_id\nupdate,2,1\n").gives(&["2"]);
}

#[test]
fn an_update_moves_no_row_that_is_absent_or_has_been_deleted() {
    stored().file("_op,id,was_id,a,b\nupdate,4,3,x,y\n").gives(&["1|a1|b1", "2|a2|b2"]);
    stored().file("_op,id,was_id,a\ndelete,1,,\nupdate,3,1,x\n").gives(&["2|a2|b2"]);
}

#[test]
fn in_an_append_only_table_an_update_moves_every_row_of_its_key() {
    let case = stored().set("append", "true").file("id,a,b\n1,a3,b3\n");
    case.file("_op,id,was_id,a\nupdate,3,1,x\n").gives(&["2|a2|b2", "3|x|b1", "3|x|b3"]);
}

#[test]
fn with_history_the_new_key_starts_when_the_old_one_ends() {
    let case = stored().set("keep_history", "true").by(IN_TURN);
    case.file("_op,id,was_id,a\nupdate,3,1,x\n").succeeds().then(|cli, _| {
        let sql =
            "SELECT new.a, new.b FROM s.t old JOIN s.t new ON old._valid_to = new._valid_from";
        let output = Output::of(cli.command("query --format csv").arg(sql));
        assert_eq!(output.stdout, "a,b\nx,b1\n", "{}", output.stderr);
    });
}

#[test]
fn a_move_that_comes_again_takes_nothing_from_a_newer_row_with_its_old_key() {
    let case = Case::keyed().set("old_key_prefix", "was_").set("unchanged", "?");
    let move_and_reuse = "id,was_id,at,a\n2,1,20,?\n1,,30,second\n";
    let case = case.set("order_by", "at").file("id,at,a\n1,10,first\n");
    case.file(move_and_reuse).file(move_and_reuse).gives(&["1|30|second", "2|20|first"]);
}

#[test]
fn an_old_key_that_is_null_or_the_same_moves_nothing() {
    stored().file(moves("1,1,x,? 2,,y,?")).gives(&["1|x|b1", "2|y|b2"]).silently();
}

#[test]
fn a_chain_of_moves_carries_the_cells_to_its_end() {
    let rows = ["2|a2|b2", "5|x|b1"];
    stored().file(moves("3,1,?,? 4,3,x,? 5,4,?,?")).gives(&rows);
    stored().file(moves("3,1,?,?")).file(moves("4,3,x,? 5,4,?,?")).gives(&rows);
    stored().file(moves("3,1,x,? 1,3,?,?")).gives(&["1|x|b1", "2|a2|b2"]);
}

#[test]
fn two_rows_swap_their_keys_by_way_of_a_third() {
    stored().file(moves("9,1,?,? 1,2,?,? 2,9,?,?")).gives(&["1|a2|b2", "2|a1|b1"]);
}

#[test]
fn a_move_takes_the_row_as_it_was_at_that_moment() {
    stored().file(moves("1,,x,? 3,1,?,? 1,,y,z")).gives(&["1|y|z", "2|a2|b2", "3|x|b1"]);
    stored().file(moves("2,1,?,?")).gives(&["2|a1|b1"]);
    stored().file(moves("3,1,?,?")).file("_op,id\ndelete,3\n").gives(&["2|a2|b2"]);
}

#[test]
fn a_move_of_a_row_that_is_not_stored_inserts_it() {
    stored().file(moves("4,3,x,y")).gives(&["1|a1|b1", "2|a2|b2", "4|x|y"]);
}

#[test]
fn a_composite_key_moves_by_all_its_parts_or_by_some() {
    let case =
        Case::keyed().set("key", "shop,id").set("old_key_prefix", "was_").set("unchanged", "?");
    let case = case.file("shop,id,v\nx,1,a\nx,2,b\ny,1,c\n");
    case.clone().file("shop,id,v,was_shop,was_id\nz,7,?,x,1\n").gives(&["x|2|b", "y|1|c", "z|7|a"]);
    case.file("shop,id,v,was_id\ny,7,?,1\n").gives(&["x|1|a", "x|2|b", "y|7|c"]);
}

#[test]
fn where_deletes_are_soft_the_old_key_is_flagged() {
    let case = stored().set("deletes", "soft").file(moves("3,1,new,?"));
    case.gives(&["1|a1|b1|true", "2|a2|b2|false", "3|new|b1|false"]);
}

#[test]
fn a_column_with_the_prefix_and_no_key_columns_name_is_data() {
    let case = Case::keyed().set("old_key_prefix", "was_").file("id,was_paid\n1,true\n");
    case.gives(&["1|true"]);
}

/// A table to which changes are applied one at a time. A row has two cells and a delete's flag.
struct Model {
    is_soft: bool,
    rows: BTreeMap<u8, ([String; 2], bool)>,
}

impl Model {
    fn delete(&mut self, id: u8) {
        match self.rows.get_mut(&id) {
            Some((_, is_deleted)) if self.is_soft => *is_deleted = true,
            _ => drop(self.rows.remove(&id)),
        }
    }

    fn write(&mut self, is_update: bool, id: u8, was_id: u8, mut cells: [String; 2]) {
        let source = self.rows.get(&was_id).or(self.rows.get(&id)).cloned();
        if was_id != id {
            self.delete(was_id);
        }
        let absent = (!is_update).then(|| (["NULL"; 2].map(String::from), false));
        let Some((old_cells, was_deleted)) = source.or(absent) else { return };
        let kept = cells.iter_mut().zip(old_cells).filter(|(cell, _)| *cell == "?");
        kept.for_each(|(cell, old)| *cell = old);
        self.rows.insert(id, (cells, is_update && was_deleted));
    }

    fn lines(&self) -> Vec<String> {
        let line = |(id, ([a, b], is_deleted)): (_, &([String; 2], bool))| match self.is_soft {
            true => format!("{id}|{a}|{b}|{is_deleted}"),
            false => format!("{id}|{a}|{b}"),
        };
        self.rows.iter().map(line).collect()
    }
}

#[test]
fn random_moves_give_the_rows_of_a_model_in_any_batching() {
    for_each_seed(12, |seed| {
        let rng = &mut StdRng::seed_from_u64(seed);
        let mut model = Model { is_soft: seed % 2 == 1, rows: BTreeMap::new() };
        let mut case = stored().set("deletes", if model.is_soft { "soft" } else { "hard" });
        (1..=2).for_each(|id| model.write(false, id, id, [format!("a{id}"), format!("b{id}")]));
        for file in 0..2 {
            let mut text = String::from("_op,id,was_id,a,b\n");
            for row in 0..15 {
                let op = *["upsert", "update", "upsert", "update", "delete"].choose(rng).unwrap();
                let [id, was_id] = [(); 2].map(|()| rng.random_range(1..10));
                let cells = ["a", "b"].map(|name| match rng.random() {
                    true => format!("{name}{file}-{row}"),
                    false => "?".to_owned(),
                });
                text += &format!("{op},{id},{was_id},{}\n", cells.join(","));
                match op {
                    "delete" => model.delete(id),
                    _ => model.write(op == "update", id, was_id, cells),
                }
            }
            case = case.file(text);
        }
        case.gives(&Vec::from_iter(model.lines().iter().map(String::as_str)));
    });
}
