"""A small shop, and workspaces on the shared server."""

import json
import random
import sqlite3
import threading
from contextlib import closing
from datetime import date, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest

import seqmine
from seqmine.store.layout import Store

HEADER = "customer,date,item,value\n"


def purchases(customers, journey, seed=0):
    """CSV lines in which each customer follows the journey, among some noise."""
    noise = random.Random(seed)
    lines = []
    for customer in customers:
        day = date(2026, 1, 1) + timedelta(noise.randrange(60))
        for item in [noise.choice(["milk", "bread", "tea"]), *journey, noise.choice(["soap", "jam"])]:
            day += timedelta(noise.randint(1, 5))
            lines.append(f"client-{customer},{day},{item},{noise.randint(1, 9)}\n")
    return "".join(lines)


@pytest.fixture
def export(tmp_path):
    """Writes a file into the folder `exports`."""

    def write(name, customers, journey):
        path = tmp_path / "exports" / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(HEADER + purchases(customers, journey))
        return path

    return write


@pytest.fixture
def shop(export):
    return export("shop.csv", range(60), ["tent", "stove", "fuel"])


@pytest.fixture
def run(prefect_server, tmp_path):
    """`seqmine.run` in the test's own workspace, at a count of 10 unless told otherwise."""

    def call(source, **options):
        threshold = {} if options.keys() & {"min_support", "top_k"} else {"min_count": 10}
        return seqmine.run(source, **{"workspace": tmp_path} | threshold | options)

    return call


@pytest.fixture
def computed():
    """The names of the stages that a run did not find in the store."""
    return lambda published: [stage["name"] for stage in published.manifest["stages"] if not stage["cached"]]


@pytest.fixture
def own_server(shared_server, monkeypatch, tmp_path):
    """A workspace with no server configured. Its database is a copy, since making one is slow."""
    monkeypatch.delenv("PREFECT_API_URL", raising=False)
    httpx.get(f"{shared_server.url}/api/health", timeout=300, trust_env=False)
    home = Store.create(tmp_path).root / "prefect"
    home.mkdir()
    with (
        closing(sqlite3.connect(shared_server.home / "prefect.db")) as original,
        closing(sqlite3.connect(home / "prefect.db")) as copy,
    ):
        original.backup(copy)
    for marker in shared_server.home.glob("migrated-*"):
        (home / marker.name).touch()
    return tmp_path


@pytest.fixture
def inbox(monkeypatch):
    """The messages that reach a web server on loopback."""
    messages = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            messages.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("SEQMINE_NOTIFY", f"json://127.0.0.1:{server.server_port}/secret-token")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield messages
        server.shutdown()
