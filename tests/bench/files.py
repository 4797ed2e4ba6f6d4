"""The section on the files that each contender leaves: their size, and DuckDB's time to scan."""

import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from readers.sql import connect

from . import data
from .batches import batch
from .contenders import Contender, contenders
from .measure import RunFailed
from .options import COPY_ON_WRITE, OURS, Options
from .race import check
from .report import MB, Row, Table, verdict

SCENARIOS = ("loaded", "aged")
AGEING = ("trickle", "recent", "status", "churn")


@dataclass(frozen=True)
class Files:
    count: int
    size_bytes: int
    scan_seconds: float


def scan_seconds(files: list[str]) -> float:
    with connect() as connection:
        started = time.process_time()
        # Statistics cannot answer this, so every value is decoded.
        connection.read_parquet(files).aggregate("bit_xor(hash(COLUMNS(*)))").fetchall()
        return time.process_time() - started


def files_after(contender: Contender, batches: tuple[Path, ...]) -> Files:
    contender.restore()
    for done, changes in enumerate(batches, start=1):
        contender.merge(changes)
        print(f"aged, {contender.name}: {done} of {len(batches)}", file=sys.stderr)
        # A hundred versions of each table would fill a disk.
        live = set(map(Path, contender.data_files()))
        for file in contender.live.rglob("*.parquet"):
            if file not in live and not {"_delta_log", "metadata"} & {p.name for p in file.parents}:
                file.unlink()
    check(contender, batches)
    files = contender.data_files()
    seconds = median(scan_seconds(files) for _ in range(contender.options.runs))
    return Files(len(files), sum(Path(file).stat().st_size for file in files), seconds)


def compared(options: Options, name: str) -> list[Row]:
    dataset = data.lineitem(options.scale)
    seeds = range(options.batches if name == "aged" else 0)
    batches = tuple(batch(dataset, AGEING[seed % len(AGEING)], seed) for seed in seeds)
    rows: dict[str, Row] = {}
    found: dict[str, Files] = {}
    for contender in contenders(options, dataset, COPY_ON_WRITE):
        row = rows[contender.name] = {"batches": len(batches), "contender": contender.name}
        try:
            files = found[contender.name] = files_after(contender, batches)
            row |= {"files": files.count, "MB": files.size_bytes / MB}
            row["scan CPU s"] = files.scan_seconds
        except RunFailed as failure:
            row["failure"] = str(failure)
        contender.empty()
    if (ours := found.pop(OURS, None)) and found:
        size = ours.size_bytes / min(peer.size_bytes for peer in found.values())
        scan = ours.scan_seconds / min(peer.scan_seconds for peer in found.values())
        rows[OURS] |= {"size over least": size, "within 5%": verdict(size <= 1.05)}
        rows[OURS] |= {"scan over least": scan, "no slower": verdict(scan <= 1)}
    return list(rows.values())


def files(options: Options) -> Iterator[Table]:
    rows = [row for name in filter(options.wants, SCENARIOS) for row in compared(options, name)]
    note = f"The current version's data files. The batches are {', '.join(AGEING)}, in turn."
    yield Table("File size and scan time", note, rows)
