"""As much of a writable Iceberg REST catalog as DuckDB needs, for one table in one folder.

`rest_catalog.py FOLDER` prints its port, and serves until standard input closes.
"""

import json
import sys
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Json = dict[str, Any]
FOLDER = Path(sys.argv[1])
METADATA = FOLDER / "metadata" / "current.metadata.json"


def create(request: Json) -> None:
    for name in "data", "metadata":
        (FOLDER / name).mkdir(parents=True, exist_ok=True)
    metadata = {
        "format-version": 3,
        "table-uuid": str(uuid.uuid4()),
        "location": str(FOLDER),
        "last-sequence-number": 0,
        "last-updated-ms": int(time.time() * 1000),
        "last-column-id": len(request["schema"]["fields"]),
        "next-row-id": 0,
        "schemas": [request["schema"] | {"schema-id": 0}],
        "current-schema-id": 0,
        "partition-specs": [{"spec-id": 0, "fields": []}],
        "default-spec-id": 0,
        "last-partition-id": 999,
        "sort-orders": [{"order-id": 0, "fields": []}],
        "default-sort-order-id": 0,
        "properties": request.get("properties", {}),
        "snapshots": [],
    }
    METADATA.write_text(json.dumps(metadata))


def commit(updates: list[Json]) -> None:
    metadata = json.loads(METADATA.read_text())
    for snapshot in (update["snapshot"] for update in updates if "snapshot" in update):
        # A commit's two snapshots can have one time, and a reader might then take the wrong one.
        earlier = [it["timestamp-ms"] + 1 for it in metadata["snapshots"][-1:]]
        snapshot["timestamp-ms"] = max([snapshot["timestamp-ms"], *earlier])
        metadata["snapshots"].append(snapshot)
        metadata["current-snapshot-id"] = snapshot["snapshot-id"]
        metadata["last-sequence-number"] = snapshot["sequence-number"]
        metadata["last-updated-ms"] = snapshot["timestamp-ms"]
        metadata["next-row-id"] += snapshot.get("added-rows", 0)
    METADATA.write_text(json.dumps(metadata))


class Handler(BaseHTTPRequestHandler):
    def reply(self, status: int, body: Json) -> None:
        text = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(text)

    def reply_with_table(self) -> None:
        if not METADATA.exists():
            error = {"message": "no table", "type": "NoSuchTableException", "code": 404}
            self.reply(404, {"error": error})
            return
        metadata = json.loads(METADATA.read_text())
        self.reply(200, {"metadata-location": str(METADATA), "metadata": metadata})

    def do_GET(self) -> None:
        if "/tables/" in self.path:
            self.reply_with_table()
        else:
            self.reply(200, {"defaults": {}, "overrides": {}, "namespace": ["bench"]})

    do_HEAD = do_GET

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if "schema" in request:
            create(request)
        else:
            for change in request.get("table-changes", [request]):
                commit(change["updates"])
        self.reply_with_table()

    def log_message(self, format: str, *args: Any) -> None:
        pass


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(server.server_port, flush=True)
sys.stdin.read()
