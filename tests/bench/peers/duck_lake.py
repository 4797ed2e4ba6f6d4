"""DuckDB with DuckLake, which keeps its catalog in a DuckDB file and lists deleted positions."""

from pathlib import Path

from . import Job
from .duckdb_table import TABLE, column_list, connection, export, fill, load_extensions, merge

__all__ = ["export", "load", "merge", "prepare"]


def prepare(job: Job) -> None:
    load_extensions("ducklake")
    Path(job.table).mkdir(exist_ok=True)
    options = f"DATA_PATH '{job.table}/data', DATA_INLINING_ROW_LIMIT 0"
    connection.execute(f"ATTACH 'ducklake:{job.table}/catalog.db' AS lake ({options})")


def load(job: Job) -> None:
    connection.execute("CALL lake.set_option('parquet_compression', 'zstd')")
    connection.execute(f"CALL lake.set_option('target_file_size', '{job.file_bytes}B')")
    connection.execute(f"CREATE SCHEMA lake.bench; CREATE TABLE {TABLE} ({column_list(job)})")
    fill(job)
