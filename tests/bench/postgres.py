"""The section on `replicate`: pgbench's tables, beside PostgreSQL's own tools writing to a file."""

import os
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from .checksum import of_files, require
from .contenders import SCRATCH, SET_UP_LIMIT_SECONDS, lakewright
from .data import generated
from .measure import RunFailed, Usage, measure
from .options import OURS, TOOLS, Options
from .peers.delta_rs import data_files
from .report import MB, Row, Table, verdict

SCENARIOS = ("pg-snapshot", "pg-changes")
PGBENCH_SCALE = 50
CHANGES_AT_SCALE_1 = 1_000_000
CHANGES_PER_TRANSACTION = 10
MOST_RATIO, MOST_MB = 2.0, 500
NOBODY = 65534
PROGRAMS = (TOOLS / "postgresql").resolve() / "bin"
TABLES = ("pgbench_accounts", "pgbench_branches", "pgbench_tellers")
ACCOUNTS = {"aid": "INTEGER", "bid": "INTEGER", "abalance": "INTEGER", "filler": "VARCHAR"}
LAKE, FILE = SCRATCH / "replica", SCRATCH / "postgres.out"


@contextmanager
def server() -> Iterator[str]:
    """Gives its URL."""
    with tempfile.TemporaryDirectory() as folder, socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
        probe.close()
        # PostgreSQL does not run as root.
        user = NOBODY if os.getuid() == 0 else os.getuid()
        os.chown(folder, user, -1)

        def run(program: str, *arguments: str) -> None:
            command = [str(PROGRAMS / program), "--pgdata=data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "--username=bench", "--auth=trust", "--no-sync", "--encoding=UTF8")
        settings = f"--port={port} --listen_addresses=127.0.0.1 --unix_socket_directories="
        settings += " --wal_level=logical --autovacuum=off --max_wal_size=8GB --fsync=off"
        run("pg_ctl", "start", "--log=log", f"--options={settings}")
        try:
            yield f"postgres://bench@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "--mode=immediate")


def client(program: str, *arguments: str | Path) -> Usage:
    return measure([PROGRAMS / program, *arguments], SET_UP_LIMIT_SECONDS, {})


def psql(url: str, *statements: str) -> Usage:
    commands = (f"--command={statement}" for statement in statements)
    return client("psql", "-XqAt", "--set=ON_ERROR_STOP=1", *commands, url)


def replicate(options: Options, url: str, *flags: str) -> Usage:
    tables = ",".join(f"public.{table}" for table in TABLES)
    return lakewright(options, LAKE, "replicate", url, *(flags or ("--tables", tables)))


def check(url: str) -> None:
    """Against what `psql` copies."""
    psql(url, f"\\copy pgbench_accounts TO '{FILE}' CSV HEADER")
    copy = SCRATCH / "accounts.parquet"
    copy.unlink(missing_ok=True)
    generated(copy, f"FROM read_csv('{FILE}', columns = {ACCOUNTS}, header = true)")
    stored = of_files(data_files(str(LAKE / "public" / TABLES[0])), ACCOUNTS)
    require(stored, of_files([str(copy)], ACCOUNTS))


def snapshot(options: Options, url: str) -> tuple[Usage, Usage]:
    if LAKE.exists():
        replicate(options, url, "--drop-slot")
        shutil.rmtree(LAKE)
    FILE.unlink(missing_ok=True)
    os.sync()
    ours = replicate(options, url)
    peer = psql(url, f"\\o {FILE}", *(f"COPY {table} TO STDOUT" for table in TABLES))
    return ours, peer


def changes(options: Options, url: str) -> tuple[Usage, Usage]:
    """Updates of random accounts, in small transactions."""
    replicate(options, url)
    psql(url, "SELECT pg_create_logical_replication_slot('peer', 'pgoutput')")
    accounts = round(PGBENCH_SCALE * options.scale) * 100_000
    psql(
        url,
        f"""DO $$ DECLARE account int; BEGIN
            FOR n IN 1..{round(CHANGES_AT_SCALE_1 * options.scale)} LOOP
                account := 1 + floor(random() * {accounts});
                UPDATE pgbench_accounts SET abalance = abalance + 1 WHERE aid = account;
                IF n % {CHANGES_PER_TRANSACTION} = 0 THEN COMMIT; END IF;
            END LOOP; END $$""",
    )
    end = psql(url, "SELECT pg_current_wal_lsn()").output.strip()
    FILE.unlink(missing_ok=True)
    os.sync()
    plugin = ["--option=proto_version=1", "--option=publication_names=lakewright"]
    stream = ["--slot=peer", "--start", f"--endpos={end}", f"--file={FILE}", *plugin]
    peer = client("pg_recvlogical", f"--dbname={url}", *stream)
    ours = replicate(options, url)
    psql(url, "SELECT pg_drop_replication_slot('peer')")
    return ours, peer


def compared(options: Options, url: str, name: str) -> Row:
    run, peer = (snapshot, "COPY") if name == "pg-snapshot" else (changes, "pg_recvlogical")
    row: Row = {"scenario": name, "contender": OURS}
    try:
        runs = [run(options, url) for _ in range(options.runs)]
        check(url)
    except RunFailed as failure:
        return row | {"failure": str(failure)}
    wall, peer_wall = (median(pair[side].wall_seconds for pair in runs) for side in (0, 1))
    peak_mb = max(ours.peak_bytes for ours, _ in runs) / MB
    row |= {"CPU s": median(ours.cpu_seconds for ours, _ in runs), "wall s": wall}
    row |= {"peak MB": peak_mb, "peer": peer, "its wall s": peer_wall, "ratio": wall / peer_wall}
    return row | {"verdict": verdict(wall <= MOST_RATIO * peer_wall and peak_mb < MOST_MB)}


def postgres(options: Options) -> Iterator[Table]:
    with server() as url:
        scale = round(PGBENCH_SCALE * options.scale)
        client("pgbench", "--initialize", "--quiet", "--init-steps=dtGvp", f"--scale={scale}", url)
        rows = [compared(options, url, name) for name in filter(options.wants, SCENARIOS)]
    note = "Until the rows are committed in both formats. The server runs on the same cores."
    yield Table("From PostgreSQL", note, rows)
