"""The same rows as a Delta table, an Iceberg table and a Hive folder. Each writer returns them."""

import json
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any
from uuid import uuid4

import pyarrow as pa
import pyarrow.dataset as ds
from deltalake import DeltaTable, write_deltalake
from pyiceberg.catalog.noop import NoopCatalog
from pyiceberg.io.pyarrow import PyArrowFileIO, _pyarrow_to_schema_without_ids
from pyiceberg.partitioning import UNPARTITIONED_PARTITION_SPEC
from pyiceberg.table import CommitTableResponse, Table
from pyiceberg.table.metadata import TableMetadata, new_table_metadata
from pyiceberg.table.sorting import UNSORTED_SORT_ORDER
from pyiceberg.table.update import update_table_metadata

REGIONS = ["eu", None, "a b/c=d", "100%", "Zoë"]
ROWS = pa.table(
    {
        "id": range(1, 21),
        "region": REGIONS * 4,
        "total": pa.array([Decimal(n) / 4 for n in range(20)], pa.decimal128(9, 2)),
        "at": [datetime(2024, 1, n + 1, tzinfo=UTC) for n in range(20)],
        "tags": [[str(n)] for n in range(20)],
    }
)


def described(rows: pa.Table, total: str = "total") -> list[str]:
    def line(row: dict[str, Any]) -> str:
        tags = json.dumps(row["tags"])
        return f"{row['id']}|{row['region'] or 'NULL'}|{row[total]}|{row['at'].day}|{tags}"

    return sorted(map(line, rows.to_pylist()))


def write_delta(folder: Path) -> list[str]:
    write_deltalake(folder, ROWS.slice(0, 10), partition_by=["region"])
    DeltaTable(folder).create_checkpoint()
    write_deltalake(folder, ROWS.slice(10), mode="append")
    DeltaTable(folder).delete("id % 3 = 0")
    return described(DeltaTable(folder).to_pyarrow_table())


def write_mapped_delta(folder: Path) -> list[str]:
    """It has column mapping, and its column `total` is renamed to `amount` after the last write."""
    mapping = {"delta.columnMapping.mode": "name"}
    write_deltalake(folder, ROWS, partition_by=["region"], configuration=mapping)
    DeltaTable(folder).delete("id % 3 = 0")
    # The library has no call for a rename, which commits the schema with the new name.
    log = folder / "_delta_log"
    actions = (log / f"{0:020}.json").read_text().splitlines()
    metadata = next(action for action in actions if action.startswith('{"metaData"'))
    (log / f"{2:020}.json").write_text(metadata.replace(r"\"total\"", r"\"amount\""))
    return described(pa.table(DeltaTable(folder).scan()), "amount")


def write_hive(folder: Path) -> list[str]:
    ds.write_dataset(
        ROWS, folder, format="parquet", partitioning=["region"], partitioning_flavor="hive"
    )
    (folder / "_SUCCESS").touch()
    return described(ROWS)


class FolderCatalog(NoopCatalog):
    """Commits by writing the next metadata file, under the name that a real catalog gives it."""

    def commit_table(self, table: Table, requirements: Any, updates: Any) -> CommitTableResponse:
        return saved(update_table_metadata(table.metadata, updates))


def saved(metadata: TableMetadata) -> CommitTableResponse:
    folder = Path(metadata.location.removeprefix("file://"), "metadata")
    folder.mkdir(parents=True, exist_ok=True)
    file = folder / f"{len(list(folder.glob('*.json'))):05}-{uuid4()}.metadata.json"
    file.write_text(metadata.model_dump_json())
    return CommitTableResponse.model_validate(
        {"metadata": metadata, "metadata-location": str(file)}
    )


def write_iceberg(folder: Path) -> list[str]:
    """Its column `total` is renamed to `amount` after the last write."""
    schema = _pyarrow_to_schema_without_ids(ROWS.schema)
    first = saved(
        new_table_metadata(
            schema, UNPARTITIONED_PARTITION_SPEC, UNSORTED_SORT_ORDER, f"file://{folder}"
        )
    )
    catalog = FolderCatalog("folder")
    table = Table(("s", "t"), first.metadata, first.metadata_location, PyArrowFileIO(), catalog)
    table.append(ROWS.slice(0, 5))
    table.update_spec().add_identity("region").commit()
    table.append(ROWS.slice(5))
    table.delete("id in (3, 6, 9)")
    table.update_schema().rename_column("total", "amount").commit()
    return described(table.scan().to_arrow(), "amount")
