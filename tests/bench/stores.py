"""MinIO and Azurite on loopback, with dummy credentials, each behind a counting proxy."""

import base64
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.fs
from azure.storage.blob import BlobServiceClient
from deltalake import DeltaTable

from readers.delta import open_table
from readers.model import TableRequest
from readers.sql import connect

from .checksum import Checksum, checksum
from .contenders import SCRATCH
from .measure import environment
from .options import TOOLS
from .proxy import Proxy, proxy_to

USER, SECRET = "benchmark", "dummy-secret"
AZURE_KEY = base64.b64encode(SECRET.encode()).decode()
START_LIMIT_SECONDS = 120


@dataclass(frozen=True)
class Store:
    lake: str
    port: int
    proxy: Proxy
    # The variables that lead a client to a port.
    env_for: Callable[[int], dict[str, str]]

    @property
    def direct(self) -> dict[str, str]:
        return self.env_for(self.port)

    @property
    def counted(self) -> dict[str, str]:
        return self.env_for(self.proxy.port)

    def table(self, name: str) -> DeltaTable:
        return open_table(TableRequest(f"{self.lake}/{name.replace('.', '/')}", self.direct, None))

    def checksum(self, name: str, types: dict[str, str]) -> Checksum:
        with connect() as connection:
            rows = pa.RecordBatchReader.from_stream(self.table(name).scan())
            return checksum(connection.from_arrow(rows), types)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def serving(command: Sequence[str | Path], env: dict[str, str], port: int) -> Iterator[Proxy]:
    """Runs `command` in a new folder until the block ends."""
    with (
        tempfile.TemporaryDirectory(dir=SCRATCH) as folder,
        subprocess.Popen(
            command, cwd=folder, env=environment(env), stdout=subprocess.DEVNULL
        ) as server,
    ):
        try:
            deadline = time.monotonic() + START_LIMIT_SECONDS
            while not listening(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"{command[0]} did not start")
                time.sleep(0.1)
            with proxy_to(port) as proxy:
                yield proxy
        finally:
            server.kill()


def listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def s3_env(port: int) -> dict[str, str]:
    return {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": USER,
        "AWS_SECRET_ACCESS_KEY": SECRET,
    }


def s3_files(port: int) -> pa.fs.S3FileSystem:
    return pa.fs.S3FileSystem(
        endpoint_override=f"http://127.0.0.1:{port}",
        region="us-east-1",
        access_key=USER,
        secret_key=SECRET,
        allow_bucket_creation=True,
        # One request for a small object, not the three of a multipart upload.
        allow_delayed_open=True,
        # MinIO listens a moment before it serves.
        retry_strategy=pa.fs.AwsDefaultS3RetryStrategy(max_attempts=12),
    )


@contextmanager
def minio() -> Iterator[Store]:
    """With the buckets `lake` and `landing`."""
    port = free_port()
    command = [str(TOOLS / "bin/minio"), "server", "--quiet", f"--address=127.0.0.1:{port}", "data"]
    env = {"MINIO_ROOT_USER": USER, "MINIO_ROOT_PASSWORD": SECRET}
    with serving(command, {**env, "MINIO_UPDATE": "off", "MINIO_BROWSER": "off"}, port) as proxy:
        for bucket in "lake", "landing":
            s3_files(port).create_dir(bucket)
        yield Store("s3://lake/lake", port, proxy, s3_env)


def azure_env(port: int) -> dict[str, str]:
    return {
        "AZURE_STORAGE_ENDPOINT": f"http://127.0.0.1:{port}/{USER}",
        "AZURE_STORAGE_ACCOUNT_NAME": USER,
        "AZURE_STORAGE_ACCOUNT_KEY": AZURE_KEY,
    }


@contextmanager
def azurite() -> Iterator[Store]:
    port = free_port()
    command = [str(TOOLS / "bin/azurite-blob"), "--blobHost=127.0.0.1", f"--blobPort={port}"]
    command += ["--silent", "--disableTelemetry", "--skipApiVersionCheck"]
    with serving(command, {"AZURITE_ACCOUNTS": f"{USER}:{AZURE_KEY}"}, port) as proxy:
        credential = {"account_name": USER, "account_key": AZURE_KEY}
        with BlobServiceClient(azure_env(port)["AZURE_STORAGE_ENDPOINT"], credential) as client:
            client.create_container("lake")
        yield Store(f"abfss://lake@{USER}.dfs.core.windows.net/lake", port, proxy, azure_env)
