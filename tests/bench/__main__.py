"""Runs the chosen sections. The exit status is 1 if Lakewright failed a run, whatever its speed."""

import fcntl
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from . import (
    application,
    commits,
    downstream,
    files,
    growth,
    history,
    idle,
    lakes,
    large,
    latency,
    loads,
    on_read,
    postgres,
    python,
    queries,
    report,
    sizes,
    speed,
    sweep,
    traffic,
)
from .contenders import SCRATCH, peer_version
from .measure import environment
from .options import CACHE, OURS, Options, parse
from .report import Table


@dataclass(frozen=True)
class Section:
    run: Callable[[Options], Iterator[Table]]
    scenarios: tuple[str, ...]
    has_peers: bool = False


SECTIONS = {
    "merge": Section(speed.merges, tuple(speed.TARGETS), has_peers=True),
    "on-read": Section(on_read.on_read, tuple(on_read.TARGETS), has_peers=True),
    "history": Section(history.history, (history.SCENARIO,), has_peers=True),
    "downstream": Section(downstream.downstream, downstream.SCENARIOS),
    "python": Section(python.python, (python.SCENARIO,)),
    "loads": Section(loads.loads, tuple(loads.TARGETS), has_peers=True),
    "application": Section(application.application, tuple(application.TARGETS), has_peers=True),
    "postgres": Section(postgres.postgres, postgres.SCENARIOS),
    "memory": Section(growth.memory, growth.MEMORY),
    "spill": Section(growth.spill, (growth.SPILL,)),
    "traffic": Section(traffic.traffic, tuple(traffic.SCENARIOS)),
    "latency": Section(latency.latency, tuple(latency.CASES)),
    "idle": Section(idle.idle, (idle.SCENARIO,)),
    "queries": Section(queries.queries, tuple(queries.CASES)),
    "scale": Section(growth.scale, growth.SCALED),
    "sizes": Section(sizes.sizes, sizes.SCENARIOS),
    "large": Section(large.large, large.SCENARIOS),
    "files": Section(files.files, files.SCENARIOS, has_peers=True),
    "commits": Section(commits.commits, tuple(lakes.BUILDERS)),
    "sweep": Section(sweep.sweep, (sweep.SWEEP,)),
}


def run(options: Options) -> list[Table]:
    peers = [f"{name} {peer_version(name)}" for name in options.contenders if name != OURS]
    facts = {
        "machine": report.machine(),
        "peers": ", ".join(peers) or "none",
        "scale": f"{options.scale:g}",
        "runs": str(options.runs),
        "settings": ", ".join(options.set) or "defaults",
    }
    tables: list[Table] = []
    for section in (SECTIONS[name] for name in options.only):
        has_contenders = section.has_peers or OURS in options.contenders
        if has_contenders and any(map(options.wants, section.scenarios)):
            for table in filter(lambda table: table.rows, section.run(options)):
                print(table.markdown(), flush=True)
                tables.append(table)
            report.write(options.out, facts, tables)
    return tables


def main() -> None:
    options = parse({name: section.scenarios for name, section in SECTIONS.items()})
    # The checks run cloud clients in this process too.
    offline = environment({})
    os.environ.clear()
    os.environ.update(offline)
    for folder in CACHE, options.out:
        folder.mkdir(parents=True, exist_ok=True)
    with (CACHE / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print("Waiting for another benchmark to end.", file=sys.stderr)
            fcntl.flock(lock, fcntl.LOCK_EX)
        shutil.rmtree(SCRATCH, ignore_errors=True)
        SCRATCH.mkdir()
        try:
            tables = run(options)
        finally:
            shutil.rmtree(SCRATCH)
    if not tables:
        sys.exit("No section has any of those scenarios and contenders.")
    print(f"The report is in {options.out}.", file=sys.stderr)
    rows = [row for table in tables for row in table.rows]
    sys.exit(any("failure" in row and row["contender"] == OURS for row in rows))


main()
