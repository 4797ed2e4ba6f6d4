"""The section on a table like an application's: wide, with UUID keys, text, JSON and NULLs."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from .contenders import MERGE_ON_READ
from .data import GENERATED, Dataset, as_csv, generated
from .options import ON_READ_PEERS, OURS, Options
from .race import Scenario, race
from .report import Table
from .speed import tables

TARGETS: dict[str, float | None] = {"app-csv-load": 1.0, "app-status": 1.0, "app-churn": 1.0}
ROWS_AT_SCALE_1 = 500_000
COLUMNS = 60
TEXT = (
    "the order was sent to a customer after payment failed twice and support asked for new "
    "details about delivery address refund invoice account please thanks issue update soon"
)
WORDS = TEXT.split()
# Each takes a random number, `{n}`. The second is the percentage of NULLs.
KINDS = (
    ("['new', 'open', 'paid', 'sent', 'closed'][1 + ({n} % 5)::INT]", 0),
    ("TIMESTAMPTZ '2024-01-01' + to_microseconds(({n} % 60000000000000)::BIGINT)", 0),
    ("({n} % 10000000)::BIGINT", 30),
    ("'user' || {n} % 900000 || '@example.com'", 20),
    ("{n} % 7 = 0", 10),
    ("(({n} % 500000) / 100)::DECIMAL(12, 2)", 40),
    ("words({n}, 3)", 50),
    ("TIMESTAMPTZ '2024-01-01' + to_seconds(({n} % 60000000)::BIGINT)", 80),
    ("({n} % 100)::INT", 70),
    ("md5({n}::VARCHAR)::UUID::VARCHAR", 85),
    ("DATE '2020-01-01' + ({n} % 2000)::INT", 90),
    ("words({n}, 10 + ({n} % 60)::INT)", 75),
    ("json_object('plan', {n} % 4, 'ref', {n} % 99999, 'tags', [words({n}, 2)])::VARCHAR", 60),
)


def cells(seed: int) -> dict[str, str]:
    """Every column but `id`, from the row's number `i`."""

    def cell(column: int) -> str:
        value, null_percent = KINDS[(column - 1) % len(KINDS)]
        number = f"hash(hash(i * {COLUMNS} + {column}) // 2 + {seed})"
        return f"if({number} // 65536 % 100 < {null_percent}, NULL, {value.format(n=number)})"

    return {f"c{column}": cell(column) for column in range(1, COLUMNS)}


def rows(numbers: str, values: dict[str, str]) -> str:
    listed = ", ".join(f"{value} AS {name}" for name, value in values.items())
    return f"SELECT md5(i::VARCHAR)::UUID::VARCHAR AS id, {listed} FROM {numbers} t(i)"


def write(path: Path, query: str) -> Path:
    word = f"{WORDS}[1 + (hash(n // 2 + w) % {len(WORDS)})::INT]"
    macro = f"CREATE MACRO words(n, k) AS array_to_string([{word} FOR w IN range(k)], ' ')"
    return generated(path, query, set_up=macro)


def table(scale: float) -> Dataset:
    query = rows(f"range({round(ROWS_AT_SCALE_1 * scale)})", cells(0)) + " ORDER BY id"
    return Dataset(write(GENERATED / f"application-{scale:g}" / "source.parquet", query), ("id",))


def batch(dataset: Dataset, name: str) -> Path:
    """With the shares of lineitem's batches of the same names."""
    count, new = dataset.row_count, cells(1)

    def part(op: str, per_thousand: range, values: dict[str, str], start: int = 0) -> str:
        numbers = f"range({start}, {start + count})"
        chosen = f"i % 1000 BETWEEN {per_thousand.start} AND {per_thousand.stop - 1}"
        return f"SELECT '{op}' AS _op, * FROM ({rows(numbers, values)} WHERE {chosen})"

    if name == "app-status":
        parts = [part("upsert", range(1), cells(0) | {"c1": "'returned'", "c2": new["c2"]})]
    else:
        parts = [
            part("upsert", range(7), new),
            part("delete", range(7, 9), dict.fromkeys(new, "NULL")),
            part("insert", range(1), new, start=count),
        ]
    query = f"FROM ({' UNION ALL '.join(parts)}) ORDER BY hash(id)"
    return write(dataset.folder / "batches" / f"{name}.parquet", query)


def scenario(dataset: Dataset, name: str) -> Scenario:
    if name == "app-csv-load":
        return Scenario(name, dataset, as_csv(dataset), first_load=True)
    return Scenario(name, dataset, batch(dataset, name))


def application(options: Options) -> Iterator[Table]:
    dataset = table(options.scale)
    scenarios = [scenario(dataset, name) for name in filter(options.wants, TARGETS)]
    note = f"{dataset.row_count:,} rows of {COLUMNS} columns."
    races = [
        race(
            options, each, [OURS, "duckdb", *(() if each.first_load else ("delta-rs", "deltalite"))]
        )
        for each in scenarios
    ]
    yield from tables("An application's table", note, races, TARGETS)
    options = replace(options, set=[*options.set, MERGE_ON_READ])
    races = [race(options, each, [OURS, *ON_READ_PEERS]) for each in scenarios]
    yield from tables("An application's table, merge-on-read", note, races, TARGETS)
