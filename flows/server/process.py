"""The process of the workspace's Prefect server. It runs in the server's folder, on an inherited socket."""

import asyncio
import fcntl
import gc
import os
import shutil
import socket
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import uvicorn

from seqmine.flows.server.connection import NO_TELEMETRY, STOP_SECONDS, Server


def main(listener: socket.socket) -> None:
    home = Path.cwd()
    server = uvicorn.Server(uvicorn.Config("prefect.server.api.server:create_app", log_level="warning"))
    threading.Thread(target=_end_with_last_user, args=(home, server), daemon=True).start()
    os.environ.update(
        _settings(Server(home, listener.getsockname()[1], (home / "password").read_text().strip()))
    )

    # Importing Prefect makes millions of objects that stay: collecting among them only costs time.
    gc.disable()
    from prefect.server.api.server import create_app

    _migrate(home)
    server.config.app = create_app()
    gc.freeze()
    gc.enable()
    server.run([listener])
    os._exit(0)


def _settings(server: Server) -> dict[str, str]:
    return NO_TELEMETRY | {
        "PREFECT_HOME": str(server.home),
        "PREFECT_SERVER_API_AUTH_STRING": server.login,
        "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": server.url,
        "PREFECT_SERVER_UI_API_URL": "/api",
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(server.home / "ui"),
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        "PREFECT_SERVER_DATABASE_MIGRATE_ON_START": "false",
        "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
        "PREFECT_SERVER_MEMOIZE_BLOCK_AUTO_REGISTRATION": "false",
        "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "200",
        "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",
        "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_BATCH_SIZE": "200",
        "PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS": "5",
    }


def _migrate(home: Path) -> None:
    """Create or upgrade the database, once for each version of Prefect.

    A migration that is cut short cannot be resumed, so the next start goes back to what was there before.
    """
    import prefect
    from prefect.server.database import provide_database_interface

    done, before = home / f"migrated-{prefect.__version__}", home / "before-migration"
    if done.exists() and (home / "prefect.db").exists():
        return
    if not before.exists():
        copy = home / "copy"
        shutil.rmtree(copy, ignore_errors=True)
        copy.mkdir()
        for file in home.glob("prefect.db*"):
            shutil.copy(file, copy)
        copy.rename(before)
    for file in (*home.glob("prefect.db*"), *home.glob("migrated-*")):
        file.unlink()
    shutil.copytree(before, home, dirs_exist_ok=True)
    asyncio.run(provide_database_interface().create_db())
    shutil.rmtree(before)
    done.touch()


def _end_with_last_user(home: Path, server: uvicorn.Server) -> None:
    """The lock is kept to the end, so a command that comes meanwhile waits, and starts a new server."""
    with (home / "users").open("a") as users:
        fcntl.flock(users, fcntl.LOCK_EX)
        with suppress(OSError):
            (home / "port").unlink()
        if server.started:
            server.should_exit = True
            time.sleep(STOP_SECONDS)
        os._exit(0)


if __name__ == "__main__":
    main(socket.socket(fileno=int(sys.argv[1])))
