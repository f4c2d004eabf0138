"""Starts a Ray that no one else can reach, that tells no one, and that leaves nothing behind."""

import logging
import os
import secrets
import shutil
import site
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from foveate.stream import scratch
from foveate.stream.faults import EngineError

LOOPBACK = "127.0.0.1"
OBJECT_STORE_BYTES = 256 * 2**20
"""Only models and unusually large results go through the store; the rest would spill to disk."""
KEPT_LOGS = 300
LONGEST_TEMP_DIR = 38
"""A socket's path has at most 107 bytes, and Ray adds up to 69 to our directory."""

_CLIENT_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # Or `uv run` uploads the working directory.
    "RAY_DISABLE_FAILURE_SIGNAL_HANDLER": "1",  # Or SIGTERM prints a stack trace.
}
_PRIVATE_SETTINGS = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Despite its name: use loopback alone.
    "RAY_AUTH_MODE": "token",
    # A head that `ray.init` did not start would report to Ray's makers that reports are off.
    "RAY_USAGE_STATS_REPORT_URL": "",
    # Records of every call cost time and memory, and there is no dashboard to show them.
    "RAY_task_events_report_interval_ms": "0",
    "RAY_enable_timeline": "0",
    "RAY_enable_metrics_collection": "0",
    # Ray would keep 3 GB of each log, and a record of 100,000 dead actors.
    "RAY_ROTATION_MAX_BYTES": str(4 << 20),
    "RAY_ROTATION_BACKUP_COUNT": "1",
    "RAY_maximum_gcs_destroyed_actor_cached_count": "1000",
    "RAY_enable_worker_prestart": "0",
    "RAY_prestart_worker_first_driver": "0",
}
_SET_BY_RAY = ("PYTHONBREAKPOINT", "RAY_CLIENT_MODE")


@contextmanager
def private_ray() -> Iterator[Path]:
    """Run a one-node Ray and connect to it. Gives a directory that only this user can enter.

    Ray forks to start its processes, which can deadlock a program whose libraries have threads.
    So a fresh process starts them, and stops them when this one ends, even by `kill -9`.
    """
    with ExitStack() as stack:
        directory = stack.enter_context(_private_directory())
        settings = _private_settings(directory)
        log = directory / "head.log"
        head = subprocess.Popen(
            [sys.executable, "-P", "-c", f"import {__name__} as m; m.keep_head()", directory],
            env=os.environ | settings,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stack.enter_context(log.open("w")),
            text=True,
            start_new_session=True,
        )
        stack.callback(head.communicate, "stop")
        stack.enter_context(_ray_settings(settings))
        assert head.stdout is not None
        if not (address := head.stdout.readline().strip()):
            raise EngineError(log.read_text().strip().rpartition("\n")[2])
        stack.enter_context(_connected(address, _node_ip_address=LOOPBACK))
        yield directory


def prune_logs(directory: Path) -> None:
    """Each actor leaves its logs behind, and a camera that hangs may go through one a minute."""
    with suppress(OSError):
        logs = list(directory.glob("ray/session_latest/logs/*worker-*"))
        for path in sorted(logs, key=os.path.getmtime)[:-KEPT_LOGS]:
            path.unlink()


def keep_head() -> None:
    """The head's program: print its address, and run until the input says anything or ends."""
    directory = Path(sys.argv[1])
    claim = scratch.Claim(directory)
    os.environ.update(_private_home(directory))
    import ray

    answer = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # Ray's processes must not inherit the pipe.
    try:
        head: Any = ray.init(
            address="local",
            include_dashboard=False,
            object_store_memory=OBJECT_STORE_BYTES,
            log_to_driver=False,
            _node_ip_address=LOOPBACK,
            # The store reserves nothing, so in a /dev/shm full of slots it would crash.
            _plasma_directory=str(directory),
        )
        with answer:
            print(head.address_info["gcs_address"], file=answer)
        sys.stdin.read(1)
    finally:
        ray.shutdown(wait_for_processes=True)
        shutil.rmtree(directory, ignore_errors=True)
        claim.release()


@contextmanager
def joined_ray(address: str) -> Iterator[None]:
    """Connect to someone's cluster, with the token, if any, that Ray's own variables give."""
    with _ray_settings(_CLIENT_SETTINGS), _connected(address):
        yield


@contextmanager
def private_surroundings() -> Iterator[None]:
    """Make private the Ray nodes that this process starts meanwhile, as for a trial cluster."""
    with _private_directory() as directory:
        (directory / "ray").mkdir()
        with _ray_settings(_private_settings(directory) | _private_home(directory)):
            yield


@contextmanager
def _connected(address: str, **options: Any) -> Iterator[None]:
    import ray

    try:
        ray.init(address=address, logging_level=logging.ERROR, log_to_driver=False, **options)
        yield
    finally:
        ray.shutdown()


@contextmanager
def _private_directory() -> Iterator[Path]:
    directory = Path(tempfile.gettempdir(), scratch.new_name())
    if len(bytes(directory)) > LONGEST_TEMP_DIR:
        directory = Path("/tmp", directory.name)
    scratch.reclaim(directory.parent)
    claim = scratch.Claim(directory)
    try:
        yield directory
    finally:
        shutil.rmtree(directory, ignore_errors=True)
        claim.release()


def _private_settings(directory: Path) -> dict[str, str]:
    # Ray lets everyone write to its own directory, so that must lie inside ours.
    own = {"RAY_AUTH_TOKEN": secrets.token_hex(), "RAY_TMPDIR": str(directory)}
    return _CLIENT_SETTINGS | _PRIVATE_SETTINGS | own


def _private_home(directory: Path) -> dict[str, str]:
    """Without this file in its home, a starting Ray asks cloud metadata services where it is."""
    (directory / "ray_bootstrap_config.yaml").write_text("{}")
    return {"HOME": str(directory), "PYTHONUSERBASE": site.getuserbase()}


@contextmanager
def _ray_settings(settings: Mapping[str, str]) -> Iterator[None]:
    """Ray reads its variables when it is imported, which may have been long ago, or may be now."""
    with ExitStack() as stack:
        stack.callback(_reread_settings)
        stack.enter_context(_environment(settings))
        _reread_settings()
        from ray._private import worker

        # Whatever `log_to_driver` says, Ray would announce dead actors on standard output.
        stack.callback(setattr, worker, "_worker_logs_enabled", worker._worker_logs_enabled)
        worker._worker_logs_enabled = False
        yield


def _reread_settings() -> None:
    from ray._private import ray_constants
    from ray._raylet import AuthenticationTokenLoader, Config  # type: ignore[attr-defined]

    for constant, variable, default in [
        ("ENABLE_RAY_CLUSTER", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "1"),
        ("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "RAY_ENABLE_UV_RUN_RUNTIME_ENV", "1"),
        ("RAY_DISABLE_FAILURE_SIGNAL_HANDLER", "RAY_DISABLE_FAILURE_SIGNAL_HANDLER", "0"),
    ]:
        setattr(ray_constants, constant, os.environ.get(variable, default).lower() in ("1", "true"))
    Config.initialize("")
    AuthenticationTokenLoader.instance().reset_cache()


@contextmanager
def _environment(settings: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in [*settings, *_SET_BY_RAY]}
    os.environ.update(settings)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
