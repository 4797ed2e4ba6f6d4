"""DuckDB with Iceberg v3, in which it writes deletion vectors."""

import subprocess
import sys

from . import Job
from .duckdb_table import TABLE, column_list, connection, export, fill, load_extensions, merge

__all__ = ["export", "load", "merge", "prepare"]

# It ends when this process does, and its CPU time is not counted.
catalogs: list[subprocess.Popen[str]] = []


def prepare(job: Job) -> None:
    load_extensions("httpfs", "avro", "iceberg")
    command = [sys.executable, "-m", f"{__package__}.rest_catalog", job.table]
    catalog = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    catalogs.append(catalog)
    assert catalog.stdout
    endpoint = f"http://127.0.0.1:{int(catalog.stdout.readline())}"
    options = f"TYPE iceberg, ENDPOINT '{endpoint}', AUTHORIZATION_TYPE 'none'"
    connection.execute(f"ATTACH '' AS lake ({options}, STAGE_CREATE_TABLES false)")


def load(job: Job) -> None:
    properties = {
        "format-version": 3,
        "write.parquet.compression-codec": "zstd",
        "write.target-file-size-bytes": job.file_bytes,
    }
    listed = ", ".join(f"'{name}' = '{value}'" for name, value in properties.items())
    connection.execute(f"CREATE TABLE {TABLE} ({column_list(job)}) WITH ({listed})")
    fill(job)
