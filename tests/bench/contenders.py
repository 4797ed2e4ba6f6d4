"""Each contender's table of one dataset, and the way back to its first version."""

import json
import os
import shutil
import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import cache
from importlib.metadata import distributions, version
from pathlib import Path

from . import peers
from .checksum import Checksum, of_delta, of_files
from .data import Dataset
from .measure import Usage, measure
from .options import CACHE, ON_READ_PEERS, OURS, ROOT, TOOLS, Options
from .peers import delta_rs

# Emptied at the start and the end of a benchmark.
SCRATCH = CACHE / "scratch"
TABLE = "bench.lineitem"
MERGE_ON_READ = "merge=merge-on-read"
SET_UP_LIMIT_SECONDS = 3600.0
# The peers that merge on read need an older DuckDB than the others.
ON_READ_VENV = TOOLS / "bench-vectors-venv"
EVENTS_FILE = "events.json"


def lakewright(
    options: Options,
    lake: str | Path,
    *arguments: str | Path,
    env: Mapping[str, str] | None = None,
    timed: bool = True,
) -> Usage:
    limit = options.time_limit if timed else SET_UP_LIMIT_SECONDS
    return measure([options.binary, "--lake", lake, "--json", *arguments], limit, env or {})


def table_flags(options: Options, dataset: Dataset) -> list[str]:
    return ["--key", ",".join(dataset.key), *(f"--set={setting}" for setting in options.set)]


def link_or_copy(source: str, target: str) -> None:
    """Nobody edits a Parquet file, but a catalog or a pointer may be written in place."""
    if source.endswith(".parquet"):
        os.link(source, target)
    else:
        shutil.copy2(source, target)


class Contender(ABC):
    """Works in `live`, always the same path, since Iceberg's metadata holds absolute ones."""

    def __init__(self, name: str, dataset: Dataset, options: Options, folder: Path) -> None:
        self.name, self.dataset, self.options = name, dataset, options
        self.base = folder / "base"
        self.live = SCRATCH / dataset.folder.name / name / "live"

    def empty(self) -> None:
        shutil.rmtree(self.live, ignore_errors=True)
        self.live.parent.mkdir(parents=True, exist_ok=True)

    def restore(self) -> None:
        """Leaves the table as it is after its first load."""
        self.empty()
        if not self.base.exists():
            self.load(self.dataset.source, timed=False)
            self.base.parent.mkdir(parents=True, exist_ok=True)
            self.live.rename(self.base)
        shutil.copytree(self.base, self.live, copy_function=link_or_copy)

    def stored(self) -> dict[Path, int]:
        """The size of every file in `live`."""
        return {file: file.stat().st_size for file in self.live.rglob("*") if file.is_file()}

    @property
    def deletes(self) -> bool:
        return self.name != "deltalite"

    def checksum(self) -> Checksum:
        return of_files(self.data_files(), self.dataset.columns())

    @abstractmethod
    def load(self, source: Path, *, sort: bool = False, timed: bool = True) -> Usage: ...

    @abstractmethod
    def merge(self, batch: Path, flags: Sequence[str] = ()) -> Usage:
        """`flags` are for Lakewright."""

    @abstractmethod
    def data_files(self) -> list[str]: ...


class Lakewright(Contender):
    def __init__(self, dataset: Dataset, options: Options) -> None:
        # Never cached: the next benchmark may be of another binary.
        settings = "_".join([OURS, *options.set])
        super().__init__(OURS, dataset, options, SCRATCH / dataset.folder.name / settings)
        self.table = str(self.live.joinpath(*TABLE.split(".")))

    def checksum(self) -> Checksum:
        has_vectors = MERGE_ON_READ in self.options.set
        return of_delta(self.table, self.dataset.columns()) if has_vectors else super().checksum()

    def load(self, source: Path, *, sort: bool = False, timed: bool = True) -> Usage:
        flags = table_flags(self.options, self.dataset)
        if source.name == EVENTS_FILE:
            # With no schema, nothing else says what these numbers and strings stand for.
            columns = self.dataset.columns().items()
            encoded = [(name, ty) for name, ty in columns if ty.startswith(("DATE", "DECIMAL"))]
            flags += ["--source=debezium", *(f"--column={name}:{ty}" for name, ty in encoded)]
        return lakewright(self.options, self.live, "apply", TABLE, source, *flags, timed=timed)

    def merge(self, batch: Path, flags: Sequence[str] = ()) -> Usage:
        return lakewright(self.options, self.live, "apply", TABLE, batch, *flags)

    def data_files(self) -> list[str]:
        return delta_rs.data_files(self.table)


class Peer(Contender):
    def __init__(self, name: str, dataset: Dataset, options: Options) -> None:
        super().__init__(name, dataset, options, dataset.folder / f"{name}-{peer_version(name)}")

    def load(self, source: Path, *, sort: bool = False, timed: bool = True) -> Usage:
        return self.run("load", replace(self.job(source), sort=sort, base=not timed))

    def merge(self, batch: Path, flags: Sequence[str] = ()) -> Usage:
        return self.run("merge", self.job(batch))

    def data_files(self) -> list[str]:
        return list(peers.module(self.name).data_files(str(self.live)))

    def checksum(self) -> Checksum:
        files, columns = [str(self.live.with_name("rows.parquet"))], self.dataset.columns()
        if self.name in ON_READ_PEERS:
            self.run("export", replace(self.job(Path(files[0])), base=True))
        else:
            files = self.data_files()
        return of_files(files, columns)

    def job(self, file: Path) -> peers.Job:
        job = peers.Job(str(self.live), str(file), list(self.dataset.key), self.dataset.columns())
        file_bytes = 64_000_000 if self.name == "duckdb-64mb" else job.file_bytes
        return replace(job, file_bytes=file_bytes, events=file.name == EVENTS_FILE)

    def run(self, action: str, job: peers.Job) -> Usage:
        return run_in_python(self.options, self.name, action, job)


def run_in_python(options: Options, peer: str, action: str, job: peers.Job, *paths: Path) -> Usage:
    """The times leave out Python's start and imports. `paths` have further packages."""
    job_file = Path(job.table).with_name("job.json")
    job_file.write_text(json.dumps(asdict(job)))
    python = ON_READ_VENV / "bin/python" if peer in ON_READ_PEERS else sys.executable
    usage = measure(
        [python, "-m", peers.__name__, peer, action, job_file],
        SET_UP_LIMIT_SECONDS if job.base else options.time_limit,
        {"PYTHONPATH": os.pathsep.join(map(str, [ROOT / "tests", *paths]))},
    )
    cpu_seconds, wall_seconds = map(float, usage.output.split()[-2:])
    return replace(usage, cpu_seconds=cpu_seconds, wall_seconds=wall_seconds)


@cache
def peer_version(name: str) -> str:
    package = peers.MODULES[name][1]
    if name in ON_READ_PEERS:
        folders = [str(folder) for folder in ON_READ_VENV.glob("lib/*/site-packages")]
        return next(iter(distributions(name=package, path=folders))).version
    return version(package)


def contenders(options: Options, dataset: Dataset, able: Sequence[str]) -> list[Contender]:
    """Those of `able` that the command line asks for."""
    return [
        Lakewright(dataset, options) if name == OURS else Peer(name, dataset, options)
        for name in able
        if name in options.contenders
    ]
