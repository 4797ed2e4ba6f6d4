"""Builds the wheel for pip, with maturin, around DuckDB's prebuilt library.

Left to itself, maturin would compile DuckDB, which takes half an hour.
"""

import os
import subprocess
from pathlib import Path
from typing import Any

import maturin

ROOT = Path(__file__).resolve().parents[2]


def build_wheel(
    wheel_directory: str,
    config_settings: dict[str, Any] | None = None,
    metadata_directory: str | None = None,
) -> str:
    subprocess.run([ROOT / "scripts/install-tools", "rust", "duckdb"], check=True)
    os.environ.setdefault("DUCKDB_LIB_DIR", str(ROOT / ".tools/duckdb"))
    # With no value, the flag has maturin choose a platform tag, and so copy the library in.
    settings = {"build-args": "--compatibility", **(config_settings or {})}
    return str(maturin.build_wheel(wheel_directory, settings, metadata_directory))


def build_sdist(sdist_directory: str, config_settings: dict[str, Any] | None = None) -> str:
    raise NotImplementedError("the package is built from a checkout of the whole repository")
