"""The section on what a small `sync` costs on MinIO as a table's history grows."""

import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import mean, median

import pyarrow as pa

from readers.sql import connect

from .checksum import checksum, require
from .contenders import lakewright
from .lakes import BUILDERS, COLUMNS, TABLE, TABLE_FOLDER, built, change_file
from .measure import RunFailed
from .options import OURS, Options
from .report import MB, Row, Table, verdict
from .stores import Store, minio, s3_files

SMALL = 10
# Enough to include one Delta checkpoint.
COMMITS = 10


def put(files: pa.fs.FileSystem, key: str, content: bytes) -> None:
    with files.open_output_stream(key, compression=None) as stream:
        stream.write(content)


def upload(files: pa.fs.FileSystem, folder: Path) -> None:
    """Copies `lake` and `landing` into the buckets of those names."""
    objects = {
        f"{bucket}/{file.relative_to(folder)}": file
        for bucket in ("lake", "landing")
        for file in (folder / bucket).rglob("*")
        if file.is_file()
    }
    print(f"copying {len(objects)} objects", file=sys.stderr)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda key: put(files, key, objects[key].read_bytes()), objects))


def lists_landing(request: str) -> bool:
    return request.startswith(("GET /landing?", "GET /landing/?"))


def small_commits(options: Options, store: Store, folder: Path) -> Row:
    files = s3_files(store.port)
    upload(files, folder)
    before = store.table(TABLE)
    rows = sum(pa.table(before.get_add_actions())["num_records"].to_pylist())
    lakewright(options, store.lake, "init", "--landing=s3://landing/landing", env=store.direct)
    lakewright(options, store.lake, "sync", env=store.direct, timed=False)
    versions_from_copy = store.table(TABLE).version() - before.version()

    runs = []
    # The first commit is not counted: it may record the new ETags of the copied landing files.
    for turn in range(1 + COMMITS):
        content = change_file((0, turn + 1), (rows + turn, rows + turn))
        put(files, f"landing/landing/{TABLE_FOLDER}/{10**9 + turn}.csv", content)
        usage = lakewright(options, store.lake, "sync", env=store.counted, timed=turn > 0)
        runs.append((usage, store.proxy.take()))
    del runs[0]

    version = store.table(TABLE).version()
    lakewright(options, store.lake, "sync", env=store.counted)
    idle = store.proxy.take()
    if store.table(TABLE).version() != version:
        raise RunFailed("WRONG RESULT: an idle sync made a version")
    with connect() as connection:
        ids = f"range({rows + 1 + COMMITS}) t(id)"
        wanted = connection.sql(f"SELECT id, if(id = 0, {1 + COMMITS}, id) AS value FROM {ids}")
        require(store.checksum(TABLE, COLUMNS), checksum(wanted, COLUMNS))

    listings = [sum(map(lists_landing, passed.requests)) for _, passed in runs]
    return {
        "data files": len(before.file_uris()),
        "versions": before.version() + 1,
        "requests": float(mean(len(passed.requests) for _, passed in runs) - mean(listings)),
        "landing listings": float(mean(listings)),
        "MB moved": mean(sum(passed.sent + passed.received) for _, passed in runs) / MB,
        "CPU s": median(usage.cpu_seconds for usage, _ in runs),
        "wall s": median(usage.wall_seconds for usage, _ in runs),
        "idle requests": sum(not lists_landing(request) for request in idle.requests),
        "versions made by the copy": versions_from_copy,
    }


def commit_row(options: Options, dimension: str, count: int) -> Row:
    print(f"commits: {count} {dimension}", file=sys.stderr)
    row: Row = {"scenario": dimension, "count": count, "contender": OURS}
    try:
        folder = built(options, dimension, count)
        with minio() as store:
            return row | small_commits(options, store, folder)
    except RunFailed as failure:
        return row | {"failure": str(failure)}


def commits(options: Options) -> Iterator[Table]:
    rows = []
    for dimension in filter(options.wants, BUILDERS):
        small, large = (commit_row(options, dimension, count) for count in (SMALL, options.large))
        if "failure" not in small | large:
            growth = float(large["requests"]) / float(small["requests"])
            large["at most double"] = verdict(growth <= 2)
        rows += [small, large]
    note = (
        f"{COMMITS} runs of `sync` through a proxy, each for a landing file with one update and "
        "one insert. Times are medians. Counts are means, and listings of the landing folder "
        "are counted apart. Each lake was built on a folder and copied here with its landing files."
    )
    yield Table("A small commit on MinIO", note, rows)
