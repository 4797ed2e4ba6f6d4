import re
import signal
import subprocess
import sys
import threading
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import lakewright

FRAMES = {
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
    "pyarrow": pa.table,
    "duckdb": lambda cells: duckdb.from_arrow(pa.table(cells)),
}


def run(script, *arguments, **options):
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE, **options).stdout


@pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)
def test_each_kind_of_frame_is_merged(lake, stored, frame):
    lake.apply("a.t", frame({"id": [1, 2, 3], "name": ["a", "b", "c"]}), key=["id"])
    changes = {"_op": ["upsert", "delete", "upsert"], "id": [1, 2, 4], "name": ["é", None, "d"]}
    report = lake.apply("a.t", frame(changes))
    assert (report.inserted, report.updated, report.deleted, report.version) == (1, 1, 1, 1)
    assert stored("a.t") == [(1, "é"), (3, "c"), (4, "d")]


def test_results_are_read_by_each_library(lake):
    lake.apply("a.t", pa.table({"id": [1, 2]}), key="id")
    lake.delete("a.t", where="id = 1")
    rows = lake.query("FROM a.t", version=0)
    assert pa.table(rows)["id"].to_pylist() == [1, 2]
    assert pl.DataFrame(rows)["id"].to_list() == [1, 2]
    assert pd.DataFrame.from_arrow(rows)["id"].to_list() == [1, 2]
    assert duckdb.sql("SELECT sum(id) FROM rows").fetchall() == [(3,)]
    changes = pa.table(lake.changes("a.t", since=0)).select(["id", "_change_type"])
    assert changes.to_pylist() == [{"id": 1, "_change_type": "delete"}]
    assert lake.apply("a.copy", rows, key="id").inserted == 2


def test_only_a_named_index_of_pandas_is_stored(lake, stored):
    frame = pd.DataFrame({"id": [1, 2, 3, 4], "n": [5, 6, 7, 8]})
    lake.apply("a.filtered", frame[frame.id != 2], key="id")
    lake.apply("a.indexed", frame[frame.id != 2].set_index("id"), key="id")
    assert stored("a.filtered") == stored("a.indexed") == [(1, 5), (3, 7), (4, 8)]


def test_errors_carry_their_place_and_warnings_are_pythons(lake, stored, tmp_path):
    lake.apply("a.t", pa.table({"id": [1], "n": [1]}), key="id", columns={"n": "int"})
    with pytest.raises(lakewright.Refused) as refusal:
        lake.apply("a.t", pa.table({"id": [2, 3], "n": ["2", "many"]}))
    assert (refusal.value.table, refusal.value.line, refusal.value.column) == ("a.t", 2, "n")
    with pytest.raises(lakewright.UsageError, match="missing"):
        lake.query("FROM a.missing")
    with pytest.raises(TypeError, match="Arrow stream"):
        lake.apply("a.t", [{"id": 1}])
    assert stored("a.t") == [(1, 1)]

    (tmp_path / "old.csv").write_bytes("id,name\n1,Müller und Söhne\n".encode("cp1252"))
    with pytest.warns(lakewright.LakewrightWarning, match="csv.encoding") as seen:
        lake.apply("a.u", tmp_path / "old.csv", key="id")
    assert seen[0].filename == __file__


def test_a_stream_that_fails_halfway_changes_nothing(lake):
    def batches():
        yield pa.record_batch({"id": [1]})
        raise OSError("the source went away")

    stream = pa.RecordBatchReader.from_batches(pa.schema({"id": pa.int64()}), batches())
    with pytest.raises(lakewright.Refused, match="the source went away"):
        lake.apply("a.t", stream, key="id")


def test_the_other_commands_are_methods(lake, stored, tmp_path):
    lake.init(landing=tmp_path / "landing", retention="1d")
    lake.create("a.t", key="id", columns={"id": "long"}, settings={"keep_history": False})
    file = tmp_path / "landing/a/t/1.csv"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("id,n\n1,5\n")
    assert [report.inserted for report in lake.sync()] == [1]
    assert [entry.table for entry in lake.status()] == ["a.t"]
    lake.alter("a.t", add={"tag": "string"}, defaults={"tag": "x"}, rename={"n": "count"})
    version = lake.copy("a.t", "a.u").version
    lake.truncate("a.u")
    lake.restore("a.u", version)
    lake.rename("a.u", "a.v")
    lake.drop("a.t")
    assert [table.table for table in lake.tables()] == ["a.v"]
    assert [column["name"] for column in lake.describe("a.v").columns] == ["id", "count", "tag"]
    assert len(lake.history("a.v", limit=1)) == 1
    for upkeep in lake.compact, lake.expire, lake.orphan_sweep:
        assert [report.table for report in upkeep("a.v")] == ["a.v"]
    assert [table.findings for table in lake.verify("a.v", deep=True)] == [[]]
    assert lake.doctor().checks
    assert stored("a.v") == [(1, 5, "x")]


def test_ctrl_c_stops_a_call_that_holds_no_gil(lake, stored):
    # A shell's background job starts with SIGINT ignored, and Python then leaves it so.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    lake.apply("a.t", pa.table({"id": [1]}), key="id")
    has_begun, has_ended = threading.Event(), threading.Event()

    def endless():
        try:
            while True:
                has_begun.set()
                yield pa.record_batch({"id": [2]})
        finally:
            has_ended.set()

    def interrupt():
        has_begun.wait()
        signal.raise_signal(signal.SIGINT)

    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        schema = pa.schema({"id": pa.int64()})
        lake.apply("a.t", pa.RecordBatchReader.from_batches(schema, endless()))
    assert has_ended.wait(60)
    assert stored("a.t") == [(1,)]
    assert lake.apply("a.t", pa.table({"id": [3]})).version == 1


def test_a_stream_may_be_larger_than_the_memory_limit(tmp_path):
    lake = lakewright.Lake(tmp_path, memory_limit="16MB")
    rows = duckdb.sql("SELECT hash(n)::TEXT AS id, repeat('x', 1000) AS pad FROM range(60000) t(n)")
    assert lake.apply("a.t", rows, key="id").inserted == 60000


@pytest.mark.parametrize("imports", ["duckdb, lakewright", "lakewright, duckdb", "lakewright"])
def test_it_needs_no_other_package_and_works_beside_duckdb(tmp_path, imports):
    script = f"""if True:
        import sys
        sys.modules["pyarrow"] = None
        import {imports}
        lake = lakewright.Lake(sys.argv[1])
        lake.init()
        print(lake.apply("a.t", lake.query("FROM range(3) t(id)"), key="id").inserted)
        if "duckdb" in sys.modules:
            rows = lake.query("FROM a.t")
            assert duckdb.sql("SELECT sum(id) FROM rows").fetchall() == [(3,)]
    """
    assert run(script, tmp_path) == "3\n"


def test_the_package_holds_the_command(lake, tmp_path):
    lake.apply("a.t", pa.table({"id": [7]}), key="id")
    script = "from lakewright._command import main; raise SystemExit(main())"
    assert run(script, "query", "FROM a.t", "--format=csv", cwd=tmp_path) == "id\n7\n"
    with pytest.raises(subprocess.CalledProcessError, match="status 2"):
        run(script, "query", "FROM a.missing", cwd=tmp_path)


def test_the_packages_command_prints_the_end_of_a_parquet_file(lake, tmp_path):
    lake.apply("a.t", pa.table({"id": [7]}), key="id")
    script = "from lakewright._command import main; raise SystemExit(main())"
    command = [sys.executable, "-c", script, "query", "FROM a.t", "--format=parquet"]
    assert pl.read_parquet(subprocess.check_output(command, cwd=tmp_path)).rows() == [(7,)]


def test_the_manuals_examples_print_what_they_say(tmp_path, monkeypatch):
    monkeypatch.setenv("DLT_DATA_DIR", str(tmp_path / "dlt"))
    manual = (Path(__file__).parents[2] / "docs/python.md").read_text()
    script = "".join(re.findall(r"```python\n(.*?)```", manual, re.DOTALL))
    said = re.findall(r"print\(.*  # (.*)", script)
    assert said and run(script, cwd=tmp_path).splitlines() == said
