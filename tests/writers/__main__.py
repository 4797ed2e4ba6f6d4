"""Runs the writer that the JSON on standard input names, in its folder, and prints the result."""

import json
import os
import sys
from pathlib import Path

from . import archives, tables, workbooks

WRITERS = {
    "archives": archives.write,
    "delta": tables.write_delta,
    "mapped-delta": tables.write_mapped_delta,
    "iceberg": tables.write_iceberg,
    "hive": tables.write_hive,
    "workbooks": workbooks.write,
}

request = json.load(sys.stdin)
print(json.dumps(WRITERS[request["writer"]](Path(request["folder"]))), flush=True)
# delta-rs may abort while the interpreter shuts down.
os._exit(0)
