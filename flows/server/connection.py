"""Joining the workspace's own Prefect server, and starting it if nobody has.

Every command that uses the server holds a shared lock on `users`. The server waits for that lock alone, and
ends when it gets it. The system drops a dead process's locks, so this holds after SIGKILL too. The files are opened
for both reading and writing, since NFS grants a shared lock only on the one and an exclusive lock only on the other.
"""

import fcntl
import os
import secrets
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from seqmine.errors import InputError
from seqmine.store.files import write_whole
from seqmine.store.layout import Store

LOOPBACK = "127.0.0.1"
NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
}
STOP_SECONDS = 3.0
"""How long the server may take to store its last records."""


@dataclass(frozen=True)
class Server:
    home: Path
    port: int
    login: str = field(repr=False)
    """`user:password`."""

    @property
    def url(self) -> str:
        return f"http://{LOOPBACK}:{self.port}"

    @property
    def environment(self) -> dict[str, str]:
        """What a client needs. A proxy must not be sent the password."""
        exempt = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
        return {
            "PREFECT_HOME": str(self.home),
            "PREFECT_API_URL": f"{self.url}/api",
            "PREFECT_API_AUTH_STRING": self.login,
            "no_proxy": exempt if exempt == "*" else ",".join(filter(None, [exempt, LOOPBACK])),
        }


@contextmanager
def workspace_server(store: Store, port: int = 0) -> Iterator[Server]:
    """Keep the server up. It may still be starting: requests wait for it. Port 0 is any free one."""
    home = store.prefect
    home.mkdir(0o700, exist_ok=True)
    with (home / "users").open("a+") as users:
        with store.lock("server"):
            fcntl.flock(users, fcntl.LOCK_SH)
            if not (home / "password").exists():
                write_whole(home / "password", f"seqmine:{secrets.token_urlsafe(24)}")
            if not ((home / "port").exists() and _is_locked(home / "alive")):
                _start(home, port)
            server = Server(home, int((home / "port").read_text()), (home / "password").read_text().strip())
        try:
            yield server
        except Exception:
            _leave(users, home)
            raise
        _leave(users, home)


def _start(home: Path, port: int) -> None:
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise InputError(f"Cannot listen on port {port}: {error.strerror}. Choose another --port.") from None
    inherited = {name: value for name, value in os.environ.items() if not name.upper().startswith("PREFECT_")}
    with listener, (home / "alive").open("a+") as alive, (home / "server.log").open("w") as log:
        (home / "port").unlink(missing_ok=True)
        fcntl.flock(alive, fcntl.LOCK_EX)
        write_whole(home / "port", str(listener.getsockname()[1]))
        process = subprocess.Popen(
            [sys.executable, "-m", "seqmine.flows.server.process", str(listener.fileno())],
            cwd=home,
            env=inherited,
            pass_fds=[listener.fileno(), alive.fileno()],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
            umask=0o077,
        )
    threading.Thread(target=process.wait, daemon=True).start()


def _leave(users: IO[str], home: Path) -> None:
    """The last user waits for the server to end, so that nothing writes to the workspace afterwards."""
    try:
        fcntl.flock(users, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        # Either another command uses the server, or the server has the lock already and is ending.
        time.sleep(0.02)
        if (home / "port").exists():
            return
    fcntl.flock(users, fcntl.LOCK_UN)
    deadline = time.monotonic() + STOP_SECONDS + 1
    while _is_locked(home / "alive") and time.monotonic() < deadline:
        time.sleep(0.01)


def _is_locked(path: Path) -> bool:
    with path.open("a+") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        return False
