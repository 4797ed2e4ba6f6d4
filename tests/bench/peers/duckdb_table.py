"""What DuckDB's two table formats share: the table `lake.bench.rows`, with DELETE and INSERT."""

from pathlib import Path

import duckdb

from . import Job

TABLE = "lake.bench.rows"
connection = duckdb.connect(config={"autoinstall_known_extensions": False})


def load_extensions(*names: str) -> None:
    """They come from packages, and DuckDB checks their signatures."""
    packages = Path(duckdb.__file__).parent.parent
    connection.execute("SET enable_progress_bar = false")
    for name in names:
        folder = packages / f"duckdb_extension_{name}/extensions/v{duckdb.__version__}"
        connection.execute(f"LOAD '{folder / name}.duckdb_extension'")


def fill(job: Job) -> None:
    if job.base:
        connection.execute("SET threads = 1")
    reader = f"read_{Path(job.input).suffix[1:]}"
    connection.execute(f"INSERT INTO {TABLE} FROM {reader}(?)", [job.input])


def column_list(job: Job) -> str:
    return ", ".join(f"{name} {ty}" for name, ty in job.columns.items())


def merge(job: Job) -> None:
    """In one transaction."""
    same_key = " AND ".join(f"t.{name} = changes.{name}" for name in job.key)
    connection.execute("CREATE TEMP TABLE changes AS FROM read_parquet(?)", [job.input])
    connection.begin()
    connection.execute(f"DELETE FROM {TABLE} t USING changes WHERE {same_key}")
    new_rows = "SELECT * EXCLUDE (_op) FROM changes WHERE _op <> 'delete'"
    connection.execute(f"INSERT INTO {TABLE} {new_rows}")
    connection.commit()


def export(job: Job) -> None:
    """Writes the table's rows to `job.input`."""
    connection.execute(f"COPY (FROM {TABLE}) TO ? (COMPRESSION uncompressed)", [job.input])
