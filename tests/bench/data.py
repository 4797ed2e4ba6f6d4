"""The tables' rows, generated once and cached."""

import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pyarrow.parquet as pq

from readers.sql import connect, text

from .options import CACHE

# Raise the number when generated data or a peer's first load changes.
GENERATED = CACHE / "generated-1"
UUID_OF_LINE = "md5(l_orderkey || '-' || l_linenumber)::UUID::VARCHAR"
WIDE_COLUMNS = 2_500
WIDE_ROWS_AT_SCALE_1 = 20_000


@dataclass(frozen=True)
class Dataset:
    """`source` holds the table's rows, sorted by `key`."""

    source: Path
    key: tuple[str, ...]

    @property
    def folder(self) -> Path:
        return self.source.parent

    @property
    def row_count(self) -> int:
        return int(pq.read_metadata(self.source).num_rows)

    @property
    def sql(self) -> str:
        return f"read_parquet({text(str(self.source))})"

    def columns(self) -> dict[str, str]:
        """Each column's SQL type."""
        with connect() as connection:
            rows = connection.sql(f"FROM {self.sql}")
            return dict(zip(rows.columns, map(str, rows.types), strict=True))


def generated(path: Path, query: str, copy_options: str = "", set_up: str = "") -> Path:
    """Writes the query's rows to `path`, as Parquet or CSV, unless an earlier run has."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_stem("unfinished")
        with connect() as connection:
            connection.execute(f"SET temp_directory = {text(str(CACHE / 'spill'))}; {set_up}")
            connection.execute(f"COPY ({query}) TO {text(str(unfinished))} {copy_options}")
        unfinished.rename(path)
    return path


def lineitem(scale: float) -> Dataset:
    source = GENERATED / f"lineitem-{scale:g}" / "source.parquet"
    if not source.exists():
        raw = source.with_name("tpchgen")
        generator = Path(sys.executable).with_name("tpchgen-cli")
        flags = ["--tables=lineitem", f"--scale-factor={scale}", f"--output-dir={raw}"]
        subprocess.run([generator, "parquet", "--quiet", "--overwrite", *flags], check=True)
        # Again through DuckDB, for plain string types and no field ids, which every peer takes.
        generated(source, f"FROM {text(str(raw / 'lineitem.parquet'))}")
        shutil.rmtree(raw)
    return Dataset(source, ("l_orderkey", "l_linenumber"))


def uuid_lineitem(scale: float) -> Dataset:
    """The same rows under keys that say nothing of a row's age."""
    query = f"SELECT {UUID_OF_LINE} AS id, * FROM {lineitem(scale).sql} ORDER BY id"
    return Dataset(generated(GENERATED / f"uuid-{scale:g}" / "source.parquet", query), ("id",))


def shuffled(dataset: Dataset) -> Path:
    query = f"FROM {dataset.sql} ORDER BY hash({', '.join(dataset.key)})"
    return generated(dataset.folder / "shuffled.parquet", query)


def as_csv(dataset: Dataset) -> Path:
    return generated(dataset.folder / "source.csv", f"FROM {dataset.sql}")


def as_json_lines(dataset: Dataset) -> Path:
    return generated(dataset.folder / "source.jsonl", f"FROM {dataset.sql}", "(FORMAT json)")


def first_rows(dataset: Dataset, rows: int) -> Dataset:
    source = dataset.folder / "first-rows" / "source.parquet"
    return Dataset(generated(source, f"FROM {dataset.sql} LIMIT {rows}"), dataset.key)


def as_events(dataset: Dataset) -> Path:
    """PostgreSQL updates under REPLICA IDENTITY FULL, with no schema and decimals as strings."""

    def encoded(name: str, kind: str) -> str:
        if kind == "DATE":
            return f"({name} - DATE '1970-01-01')::INT"
        return f"{name}::VARCHAR" if kind.startswith("DECIMAL") else name

    row = ", ".join(f"{name}: {encoded(name, kind)}" for name, kind in dataset.columns().items())
    source = (
        "version: '3.0.0.Final', connector: 'postgresql', name: 'shop', ts_ms: 1700000000000, "
        "snapshot: 'false', db: 'shop', 'schema': 'public', 'table': 'lineitem', "
        "txId: l_orderkey, lsn: l_orderkey * 1024 + l_linenumber * 128, xmin: NULL"
    )
    query = (
        f"SELECT {{{row}}} AS before, {{{row}}} AS after, {{{source}}} AS source, 'u' AS op, "
        f"1700000000000 AS ts_ms, NULL AS transaction FROM {dataset.sql}"
    )
    return generated(dataset.folder / "events.json", query)


def wide_cells(seed: int, columns: int = WIDE_COLUMNS) -> str:
    """All of the wide table's columns but `id`, from `id`."""
    kinds = (
        "({} % 1000000)::BIGINT",
        "({} % 100000)::DOUBLE / 8",
        "'value ' || {} % 500",
        "DATE '2020-01-01' + ({} % 2000)::INT",
    )
    return ", ".join(
        f"{kinds[n % len(kinds)].format(f'hash(id * {columns} + {n}, {seed})')} AS c{n}"
        for n in range(1, columns)
    )


def wide(scale: float) -> Dataset:
    rows = max(100, round(WIDE_ROWS_AT_SCALE_1 * scale))
    query = f"SELECT id, {wide_cells(0)} FROM range({rows}) t(id)"
    return Dataset(generated(GENERATED / f"wide-{scale:g}" / "source.parquet", query), ("id",))
