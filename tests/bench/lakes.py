"""Lakes with many data files, versions or applied landing files, built on a folder and cached.

Each has one table, whose `n` rows are `(0, 0)` to `(n - 1, n - 1)`.
"""

import hashlib
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from math import ceil
from pathlib import Path

from .contenders import SCRATCH, lakewright
from .data import generated
from .options import CACHE, Options
from .peers.delta_rs import data_files

TABLE = "bench.small"
TABLE_FOLDER = "bench/small"
COLUMNS = {"id": "BIGINT", "value": "BIGINT"}


def change_file(*rows: tuple[int, int]) -> bytes:
    return ("id,value\n" + "".join(f"{key},{value}\n" for key, value in rows)).encode()


def many_data_files(options: Options, folder: Path, count: int) -> None:
    def load(lake: Path, rows: int) -> int:
        query = f"SELECT id, id AS value FROM range({rows}) t(id)"
        source = generated(folder / f"{rows}.parquet", query)
        flags = ["--key=id", "--set=target_file_size=1KB"]
        lakewright(options, lake, "apply", TABLE, source, *flags, timed=False)
        source.unlink()
        return len(data_files(str(lake / TABLE_FOLDER)))

    # Each try shows how many rows a file takes, which changes with their number.
    lake, rows = folder / "lake", 100_000
    files = load(lake, rows)
    while True:
        shutil.rmtree(lake)
        rows = ceil(1.02 * rows * count / files)
        files = load(lake, rows)
        if files >= count:
            return


def many_versions(options: Options, folder: Path, count: int) -> None:
    changes = folder / "changes.csv"
    for key in range(count):
        changes.write_bytes(change_file((key, key)))
        lakewright(options, folder / "lake", "apply", TABLE, changes, "--key=id", timed=False)
        if key % 500 == 499:
            print(f"versions: {key + 1} of {count}", file=sys.stderr)


def many_landing_files(options: Options, folder: Path, count: int) -> None:
    landing = folder / "landing" / TABLE_FOLDER
    landing.mkdir(parents=True)
    (landing / "_table.toml").write_text('key = ["id"]\n')
    for key in range(count):
        (landing / f"{key}.csv").write_bytes(change_file((key, key)))
    for file in landing.iterdir():
        # Long finished, so that none is taken to be still growing.
        os.utime(file, (1e9, 1e9))
    lakewright(options, folder / "lake", "init", "--landing", folder / "landing", timed=False)
    lakewright(options, folder / "lake", "sync", timed=False)


BUILDERS: dict[str, Callable[[Options, Path, int], None]] = {
    "data-files": many_data_files,
    "versions": many_versions,
    "landing-files": many_landing_files,
}


def built(options: Options, dimension: str, count: int) -> Path:
    """A folder that holds `lake`, and perhaps `landing`."""
    cached = CACHE / "lakes" / f"{dimension}-{count}"
    stamp = cached / "built-by"
    with options.binary.open("rb") as binary:
        builder = hashlib.file_digest(binary, "sha256").hexdigest()
    if not (stamp.exists() and (options.reuse_lakes or stamp.read_text() == builder)):
        shutil.rmtree(cached, ignore_errors=True)
        # In memory where possible: every commit syncs its files.
        memory = Path("/dev/shm")
        roomy = memory.is_dir() and shutil.disk_usage(memory).free > 8e9
        with tempfile.TemporaryDirectory(dir=memory if roomy else SCRATCH) as folder:
            BUILDERS[dimension](options, Path(folder), count)
            shutil.copytree(folder, cached)
        stamp.write_text(builder)
    return cached
