"""The section on first loads of lineitem, from each kind of file."""

from collections.abc import Iterator

from . import data
from .options import OURS, Options
from .race import Scenario, race
from .report import Table
from .speed import tables

# The least ratio of DuckDB's CPU time to ours.
TARGETS: dict[str, float | None] = {
    "csv-load": 1.3,
    "json-load": 1.1,
    "debezium-load": 1.1,
    "shuffled-load": 1.3,
}
EVENTS_AT_SCALE_1 = 1_000_000
METHOD = (
    "Both infer the types of CSV and JSON. DuckDB only reads the file and writes Parquet: it "
    "neither makes keys unique nor decodes Debezium's types. For shuffled rows it runs ORDER BY."
)


def scenario(name: str, scale: float) -> Scenario:
    dataset = data.lineitem(scale)
    if name == "debezium-load":
        dataset = data.first_rows(dataset, round(EVENTS_AT_SCALE_1 * scale))
    source = {
        "csv-load": data.as_csv,
        "json-load": data.as_json_lines,
        "debezium-load": data.as_events,
        "shuffled-load": data.shuffled,
    }[name](dataset)
    return Scenario(name, dataset, source, first_load=True, unsorted=name == "shuffled-load")


def loads(options: Options) -> Iterator[Table]:
    scenarios = (scenario(name, options.scale) for name in filter(options.wants, TARGETS))
    races = [race(options, each, [OURS, "duckdb"]) for each in scenarios]
    yield from tables("Other loads", METHOD, races, TARGETS)
