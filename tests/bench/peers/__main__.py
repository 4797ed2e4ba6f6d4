"""Runs one job, `PEER ACTION JOB_FILE`, and prints its CPU and wall time without imports."""

import json
import os
import sys
import time
from importlib import import_module
from pathlib import Path

from . import Job, module


def main(peer: str, action: str, job_file: str) -> None:
    for name in getattr(module(peer), "LATE_IMPORTS", ()):
        import_module(name)
    work = getattr(module(peer), action)
    job = Job(**json.loads(Path(job_file).read_text()))
    getattr(module(peer), "prepare", lambda _: None)(job)
    cpu_started, wall_started = time.process_time(), time.perf_counter()
    work(job)
    print(time.process_time() - cpu_started, time.perf_counter() - wall_started, flush=True)
    # Some of these libraries abort while the interpreter shuts down, after their work is done.
    os._exit(0)


main(*sys.argv[1:])
