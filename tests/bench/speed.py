"""The sections that race Lakewright against its peers."""

from collections.abc import Iterator, Mapping

from . import chart, data
from .batches import batch
from .options import COPY_ON_WRITE, OURS, Options
from .race import Result, Scenario, race
from .report import Row, Table, verdict

# The least ratio of the fastest peer's CPU time to ours.
TARGETS: dict[str, float | None] = {
    "trickle": 10.0,
    "recent": 4.0,
    "status": 4.0,
    "churn": 1.5,
    "load": 1.6,
    "uuid-churn": 1.3,
    "uuid-recent": None,
}
MERGE_MEMORY_MB = 500
# One cannot load, and the other would repeat DuckDB's load.
NO_LOADERS = ("deltalite", "duckdb-64mb")
METHOD = (
    "Medians. Lakewright's figures are of its whole process, with both commits. A peer's times "
    "leave out Python's start and imports, but its memory includes them. deltalite cannot "
    "delete, so it gets each batch without its deletes, and it writes Snappy, "
    "with no setting for zstd."
)


def merge_race(options: Options, name: str) -> list[Result]:
    kind = name.removeprefix("uuid-")
    dataset = (data.lineitem if kind == name else data.uuid_lineitem)(options.scale)
    if kind == "load":
        loaders = [contender for contender in COPY_ON_WRITE if contender not in NO_LOADERS]
        return race(options, Scenario(name, dataset, dataset.source, first_load=True), loaders)
    return race(options, Scenario(name, dataset, batch(dataset, kind)))


def ratios(races: list[list[Result]], targets: Mapping[str, float | None]) -> Iterator[Row]:
    for results in races:
        finished = {result.contender: result for result in results if not result.failure}
        ours = finished.pop(OURS, None)
        if not ours or not finished:
            continue
        fastest = min(finished.values(), key=lambda peer: peer.cpu_seconds)
        cpu_ratio = fastest.cpu_seconds / ours.cpu_seconds
        wall_ratio = min(peer.wall_seconds for peer in finished.values()) / ours.wall_seconds
        row: Row = {"scenario": ours.scenario, "fastest peer": fastest.contender}
        row |= {"CPU ratio": cpu_ratio, "wall ratio": wall_ratio}
        if target := targets.get(ours.scenario):
            row |= {"CPU target": target, "CPU": verdict(cpu_ratio >= target)}
        if ours.scenario in targets:
            row["ahead in wall time"] = verdict(wall_ratio > 1)
            row[f"under {MERGE_MEMORY_MB} MB"] = verdict(ours.peak_mb < MERGE_MEMORY_MB)
        yield row


def tables(
    title: str, note: str, races: list[list[Result]], targets: Mapping[str, float | None]
) -> Iterator[Table]:
    yield Table(title, note, [result.row() for results in races for result in results])
    note = "The fastest peer's time over Lakewright's: more is better."
    yield Table(f"{title}: ratios", note, list(ratios(races, targets)))


def merges(options: Options) -> Iterator[Table]:
    races = [merge_race(options, name) for name in TARGETS if options.wants(name)]
    races = [results for results in races if results]
    if races:
        title = f"CPU seconds on TPC-H lineitem at scale {options.scale:g}: less is better"
        chart.draw(races, title, options.out / "merge.svg")
    yield from tables("Merges", f"![CPU seconds](merge.svg)\n\n{METHOD}", races, TARGETS)
