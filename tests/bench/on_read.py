"""The section on merge-on-read: what it saves a writer, and what it costs a reader."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from statistics import median

import pyarrow as pa
from deltalake import DeltaTable
from pyiceberg.table import StaticTable

from . import data
from .batches import batch
from .contenders import MERGE_ON_READ, TABLE, Lakewright, lakewright
from .options import ON_READ_PEERS, OURS, Options
from .race import Scenario, check, race
from .report import Row, Table
from .speed import tables

# The least ratio of the fastest peer's CPU time to ours.
TARGETS: dict[str, float | None] = {"trickle": 2.0, "status": None, "churn": 2.0}
# Statistics cannot answer this, so every value is decoded.
SCAN = f"SELECT bit_xor(hash(COLUMNS(*))) FROM {TABLE}"

READERS: dict[str, Callable[[str], Iterable[pa.RecordBatch]]] = {
    "delta-rs": lambda table: pa.RecordBatchReader.from_stream(DeltaTable(table).scan()),
    "PyIceberg": lambda table: StaticTable.from_metadata(table).scan().to_arrow_batch_reader(),
}


def scan_seconds(ours: Lakewright) -> Row:
    def timed(read: Callable[[str], Iterable[pa.RecordBatch]]) -> float:
        started = time.process_time()
        for _ in read(ours.table):
            pass
        return time.process_time() - started

    runs = range(ours.options.runs)
    query = median(lakewright(ours.options, ours.live, "query", SCAN).cpu_seconds for _ in runs)
    others = {name: median(timed(read) for _ in runs) for name, read in READERS.items()}
    return {"query": query, **others}


def reading(ours: Lakewright, name: str, changes: Path) -> Iterator[Row]:
    ours.restore()
    yield {"table": "as loaded", **scan_seconds(ours)}
    ours.merge(changes)
    yield {"table": f"after {name}", **scan_seconds(ours)}
    compact = lakewright(ours.options, ours.live, "compact")
    check(ours, (changes,))
    yield {"table": "after compact", **scan_seconds(ours), "compact itself": compact.cpu_seconds}
    ours.empty()


def on_read(options: Options) -> Iterator[Table]:
    options = replace(options, set=[*options.set, MERGE_ON_READ])
    dataset = data.lineitem(options.scale)
    batches = {name: batch(dataset, name) for name in TARGETS if options.wants(name)}
    scenarios = [Scenario(name, dataset, changes) for name, changes in batches.items()]
    races = [race(options, scenario, [OURS, *ON_READ_PEERS]) for scenario in scenarios]
    note = "All write only the new rows, and which old ones are deleted."
    yield from tables("Merge-on-read", note, races, TARGETS)
    if OURS in options.contenders and "status" in batches:
        rows = list(reading(Lakewright(dataset, options), "status", batches["status"]))
        yield Table("Merge-on-read: readers", "CPU seconds to read every value.", rows)
