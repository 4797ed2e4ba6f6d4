import json
import os
import shutil
import subprocess
import time
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


class Lake:
    def __init__(self, folder):
        self.folder = folder

    def command(self, *arguments):
        return [os.environ["LAKEWRIGHT_BINARY"], "--lake", "lake", "--json", *arguments]

    def run(self, *arguments):
        return json.loads(subprocess.check_output(self.command(*arguments), cwd=self.folder))

    def land(self, name, text, age_minutes=300):
        path = self.folder / "landing" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        os.utime(path, (time.time() - 60 * age_minutes,) * 2)

    @contextmanager
    def served(self):
        command = self.command("serve", "--bind", "127.0.0.1:0")
        with subprocess.Popen(command, cwd=self.folder, stdout=subprocess.PIPE) as server:
            try:
                yield json.loads(server.stdout.readline())["url"]
            finally:
                server.kill()


@pytest.fixture
def empty_lake(tmp_path):
    return Lake(tmp_path)


@pytest.fixture(scope="session")
def browser():
    program = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    assert program, "Chromium is not installed"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=OFFLINE)
