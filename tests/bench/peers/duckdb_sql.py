"""DuckDB over a bare folder of Parquet files: no table format, so no commit to pay for."""

import uuid
from pathlib import Path

import duckdb

from . import Job


def connect(job: Job) -> duckdb.DuckDBPyConnection:
    spill = str(Path(job.table, "spill"))
    return duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": spill})


def load(job: Job) -> None:
    connection = connect(job)
    if job.base:
        connection.execute("SET threads = 1")
    rows = f"read_{Path(job.input).suffix[1:].removesuffix('l')}($input)"
    if job.events:
        rows = f"(SELECT after.* FROM {rows})"
    order = f"ORDER BY {', '.join(job.key)}" if job.sort else ""
    connection.execute(
        f"COPY (FROM {rows} {order}) TO $table "
        f"(FORMAT parquet, COMPRESSION zstd, FILE_SIZE_BYTES {job.file_bytes})",
        {"input": job.input, "table": job.table},
    )


def merge(job: Job) -> None:
    """Copies each file that the keys can touch, less the changed keys, plus its range's upserts."""
    kept = f"FROM read_parquet($file) ANTI JOIN changes USING ({', '.join(job.key)})"
    rewrite(job, kept, "* EXCLUDE (_op)")


def merge_with_history(job: Job) -> None:
    """Copies the same files, but closes the changed keys' current versions and keeps them."""
    kept = f"""
        SELECT old.* REPLACE (
            if(_is_current AND _op IS NOT NULL, now(), _valid_to) AS _valid_to,
            _is_current AND _op IS NULL AS _is_current
        ) FROM read_parquet($file) old LEFT JOIN changes USING ({", ".join(job.key)})"""
    new = "now() AS _valid_from, NULL::TIMESTAMPTZ AS _valid_to, true AS _is_current"
    rewrite(job, kept, f"* EXCLUDE (_op), {new}")


def rewrite(job: Job, kept: str, new_cells: str) -> None:
    """`kept` selects what stays of `$file`, and `new_cells` makes a row of a change."""
    connection = connect(job)
    lead = job.key[0]
    # One transaction, so that `now()` is one time.
    connection.begin()
    connection.execute("CREATE TABLE changes AS FROM read_parquet(?)", [job.input])
    connection.execute(
        f"CREATE TABLE unwritten AS SELECT {new_cells} FROM changes WHERE _op <> 'delete'"
    )
    touched = connection.execute(
        f"""FROM (
            SELECT file_name, min(stats_min_value::{job.columns[lead]}) AS low,
                   max(stats_max_value::{job.columns[lead]}) AS high
            FROM parquet_metadata(?) WHERE path_in_schema = ? GROUP BY ALL
        ) SEMI JOIN changes ON {lead} BETWEEN low AND high ORDER BY low, high""",
        [data_files(job.table), lead],
    ).fetchall()

    def write(query: str, **values: object) -> None:
        new = str(Path(job.table, f"{uuid.uuid4()}.parquet"))
        connection.execute(f"COPY ({query}) TO $new (COMPRESSION zstd)", {"new": new, **values})

    in_range = f"FROM unwritten WHERE {lead} BETWEEN $low AND $high"
    for file, low, high in touched:
        write(f"{kept} UNION ALL {in_range}", file=file, low=low, high=high)
        connection.execute(f"DELETE {in_range}", {"low": low, "high": high})
        Path(file).unlink()
    if connection.execute("FROM unwritten LIMIT 1").fetchall():
        write("FROM unwritten")


def data_files(table: str) -> list[str]:
    return sorted(str(file) for file in Path(table).glob("*.parquet"))
