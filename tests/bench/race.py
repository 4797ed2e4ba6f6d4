"""Runs contenders in turn on one scenario, and checks each run's result."""

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from . import checksum
from .contenders import Contender, contenders
from .data import Dataset
from .measure import RunFailed, Usage
from .options import COPY_ON_WRITE, OURS, Options
from .report import MB, Row


@dataclass(frozen=True)
class Scenario:
    name: str
    dataset: Dataset
    input: Path
    # `input` is the table's first rows, not a batch.
    first_load: bool = False
    unsorted: bool = False
    our_flags: Sequence[str] = ()


@dataclass
class Result:
    """The figures are medians."""

    scenario: str
    contender: str
    runs: list[Usage] = field(default_factory=list)
    bytes_written: list[int] = field(default_factory=list)
    failure: str | None = None

    @property
    def cpu_seconds(self) -> float:
        return median(run.cpu_seconds for run in self.runs)

    @property
    def wall_seconds(self) -> float:
        return median(run.wall_seconds for run in self.runs)

    @property
    def peak_mb(self) -> float:
        return median(run.peak_bytes for run in self.runs) / MB

    def row(self) -> Row:
        names: Row = {"scenario": self.scenario, "contender": self.contender}
        if self.failure:
            return {**names, "failure": self.failure}
        return {
            **names,
            "CPU s": self.cpu_seconds,
            "wall s": self.wall_seconds,
            "peak MB": self.peak_mb,
            "written MB": median(self.bytes_written) / MB,
        }


def check(contender: Contender, batches: tuple[Path, ...]) -> None:
    expected = checksum.expected(contender.dataset, batches, contender.deletes)
    checksum.require(contender.checksum(), expected)


def run_once(scenario: Scenario, contender: Contender) -> tuple[Usage, int]:
    if scenario.first_load:
        contender.empty()
    else:
        contender.restore()
    before = contender.stored()
    # Or a contender that syncs its files would wait for the last one's.
    os.sync()
    if scenario.first_load:
        usage = contender.load(scenario.input, sort=scenario.unsorted)
    else:
        usage = contender.merge(scenario.input, scenario.our_flags)
    check(contender, () if scenario.first_load else (scenario.input,))
    return usage, sum(size for file, size in contender.stored().items() if file not in before)


def race(options: Options, scenario: Scenario, able: Sequence[str] = COPY_ON_WRITE) -> list[Result]:
    return race_among(options, scenario, contenders(options, scenario.dataset, able))


def race_among(options: Options, scenario: Scenario, entrants: list[Contender]) -> list[Result]:
    """Turns alternate, so that a slow minute of the machine's falls on everyone."""
    results = [Result(scenario.name, contender.name) for contender in entrants]
    for _ in range(options.runs):
        for contender, result in zip(entrants, results, strict=True):
            if result.failure:
                continue
            try:
                usage, written = run_once(scenario, contender)
                result.runs.append(usage)
                result.bytes_written.append(written)
                outcome = f"{usage.cpu_seconds:.3f} s CPU, {usage.peak_bytes / MB:.0f} MB"
                if contender.name == OURS:
                    outcome += " " + " ".join(usage.output.split())
            except RunFailed as failure:
                outcome = result.failure = str(failure)
            contender.empty()
            print(f"{scenario.name}, {contender.name}: {outcome}", file=sys.stderr)
    return results
