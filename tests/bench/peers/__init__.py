"""Each peer's way to load a table and to merge a batch, as a careful user would write it.

A peer's module has `load(job)`, `merge(job)`, and either `data_files(table)` or `export(job)`.
`LATE_IMPORTS` names what its library would import while timed, and `prepare(job)` does what a
running program would have done already. Where they can, all write zstd at their own default level,
aim at files of the same size as ours, and prune by key.
"""

from dataclasses import dataclass
from importlib import import_module
from types import ModuleType

TARGET_FILE_BYTES = 128_000_000
# Each contender's module here, and the package that it measures.
MODULES = {
    "duckdb": ("duckdb_sql", "duckdb"),
    "duckdb-64mb": ("duckdb_sql", "duckdb"),
    "duckdb-iceberg": ("duckdb_iceberg", "duckdb"),
    "ducklake": ("duck_lake", "duckdb"),
    "delta-rs": ("delta_rs", "deltalake"),
    "deltalite": ("delta_lite", "deltalite"),
    "our-package": ("our_package", "lakewright"),
    "pyiceberg": ("py_iceberg", "pyiceberg"),
}


@dataclass(frozen=True)
class Job:
    table: str
    input: str
    key: list[str]
    # Each column's SQL type.
    columns: dict[str, str]
    # The input is in no order, and the table must be in the key's.
    sort: bool = False
    # Nobody times this load, so keep the rows in key order whatever that costs.
    base: bool = False
    file_bytes: int = TARGET_FILE_BYTES
    # The input has Debezium's events.
    events: bool = False


def module(name: str) -> ModuleType:
    return import_module(f"{__name__}.{MODULES[name][0]}")
