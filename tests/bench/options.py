"""The benchmark's command line."""

import argparse
import textwrap
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TOOLS = (ROOT / ".tools").resolve()
# Generated data, the peers' loaded tables, and scratch space. Safe to delete.
CACHE = TOOLS / "bench"

OURS = "lakewright"
COPY_ON_WRITE = (OURS, "duckdb", "duckdb-64mb", "delta-rs", "deltalite", "pyiceberg")
ON_READ_PEERS = ("duckdb-iceberg", "ducklake")
CONTENDERS = (*COPY_ON_WRITE, *ON_READ_PEERS)


@dataclass(frozen=True)
class Options:
    only: list[str]
    scenarios: list[str]
    contenders: list[str]
    runs: int
    scale: float
    binary: Path
    wheel: Path | None
    set: list[str]
    time_limit: float
    batches: int
    large: int
    reuse_lakes: bool
    out: Path

    def wants(self, scenario: str) -> bool:
        return scenario in self.scenarios


def among(known: Iterable[str]) -> Callable[[str], list[str]]:
    def names(text: str) -> list[str]:
        given = text.split(",")
        if unknown := [name for name in given if name not in known]:
            raise argparse.ArgumentTypeError(f"{unknown[0]!r} is not one of {', '.join(known)}")
        return given

    return names


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def parse(sections: Mapping[str, tuple[str, ...]]) -> Options:
    """`sections` gives each section's scenarios."""
    scenarios = list(dict.fromkeys(name for names in sections.values() for name in names))
    listing = "\n".join(f"{name:8} {', '.join(names)}" for name, names in sections.items())
    parser = argparse.ArgumentParser(
        prog="make bench ARGS=",
        description="Measures Lakewright beside its peers, and checks every result.",
        epilog=f"sections and their scenarios:\n{textwrap.indent(listing, '  ')}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("--only", type=among(sections), default=list(sections), help="sections, as a,b (all)")
    add("--scenarios", type=among(scenarios), default=scenarios, help="as a,b (all)")
    add("--contenders", type=among(CONTENDERS), default=CONTENDERS, help=",".join(CONTENDERS))
    add("--runs", type=count, default=3, help="runs to take the median of (3)")
    add("--scale", type=float, default=1.0, help="TPC-H scale; the targets are for 1 (1)")
    add("--binary", type=Path, default=ROOT / "dist/bin/lakewright", help="(dist/bin/lakewright)")
    wheel = max((ROOT / "dist").glob("*.whl"), default=None)
    add("--wheel", type=Path, default=wheel, help="for the section `python` (dist/*.whl)")
    add("--set", action="append", default=[], metavar="K=V", help="a setting for lineitem's table")
    add("--time-limit", type=float, default=180.0, metavar="SECONDS", help="for a run (180)")
    add("--batches", type=count, default=100, help="batches that age a table in `files` (100)")
    add("--large", type=count, default=10_000, help="the large count in `commits` (10000)")
    add("--reuse-lakes", action="store_true", help="in `commits`, take another binary's lakes")
    add("--out", type=Path, default=ROOT / "target/bench", help="for the report (target/bench)")
    given = parser.parse_args()
    given.binary = given.binary.resolve()
    if OURS in given.contenders and not given.binary.is_file():
        parser.error(f"{given.binary} does not exist: run `make build`, or name one with --binary")
    return Options(**vars(given))
