"""Tells whether a table holds the rows that plain SQL expects, in whatever order."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import duckdb
import pyarrow as pa
from deltalake import DeltaTable

from readers.sql import connect, text

from .data import Dataset
from .measure import RunFailed

# The number of rows, and the sum of their hashes.
Checksum = tuple[int, int]


def checksum(rows: duckdb.DuckDBPyRelation, types: dict[str, str]) -> Checksum:
    if sorted(rows.columns) != sorted(types):
        raise RunFailed(f"WRONG RESULT: the columns are {rows.columns}")
    # A peer that reads Debezium's events leaves each date as its number of days.
    days = {name for name, ty in zip(rows.columns, rows.types, strict=True) if ty == "BIGINT"}
    cells = ", ".join(
        f"DATE '1970-01-01' + {name}::INT" if ty == "DATE" and name in days else f"{name}::{ty}"
        for name, ty in types.items()
    )
    # Hashed twice, because the columns' hashes are mixed too simply to be summed as they are.
    [(count, total)] = rows.aggregate(f"count(*), sum(hash(hash({cells})))").fetchall()
    return count, total


def require(found: Checksum, wanted: Checksum) -> None:
    if found != wanted:
        raise RunFailed(f"WRONG RESULT: {found[0]} rows for {wanted[0]}, and another checksum")


def of_files(files: Sequence[str], types: dict[str, str]) -> Checksum:
    try:
        with connect() as connection:
            return checksum(connection.read_parquet(list(files)), types)
    except duckdb.Error as error:
        raise RunFailed(f"WRONG RESULT: unreadable: {str(error).splitlines()[0]}") from error


def of_delta(table: str, types: dict[str, str]) -> Checksum:
    """Through delta-rs, which applies deletion vectors."""
    rows = pa.RecordBatchReader.from_stream(DeltaTable(table).scan())
    with connect() as connection:
        return checksum(connection.from_arrow(rows), types)


@cache
def expected(dataset: Dataset, batches: tuple[Path, ...], deletes: bool = True) -> Checksum:
    """The table after `batches`; or, without `deletes`, after their other changes."""
    query = f"FROM {dataset.sql}"
    if batches:
        key = ", ".join(dataset.key)
        changes = " UNION ALL ".join(
            f"SELECT *, {turn} AS turn FROM {text(str(file))}" for turn, file in enumerate(batches)
        )
        query = f"""
            WITH changes AS (FROM ({changes}) WHERE {deletes} OR _op <> 'delete'),
            last AS (SELECT {key}, max(turn) AS turn FROM changes GROUP BY ALL)
            {query} ANTI JOIN last USING ({key})
            UNION ALL
            SELECT * EXCLUDE (_op, turn)
            FROM changes SEMI JOIN last USING ({key}, turn) WHERE _op <> 'delete'"""
    with connect() as connection:
        return checksum(connection.sql(query), dataset.columns())
