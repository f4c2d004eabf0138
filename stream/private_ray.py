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
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from foveate.stream import scratch

LOOPBACK = "127.0.0.1"
OBJECT_STORE_BYTES = 256 * 2**20
"""Only models and unusually large results go through the store; the rest would spill to disk."""
LONGEST_TEMP_DIR = 42
"""A socket's path has at most 107 bytes, and Ray adds up to 65 to its directory."""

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
    "RAY_enable_worker_prestart": "0",
    "RAY_prestart_worker_first_driver": "0",
}
_SET_BY_RAY = ("PYTHONBREAKPOINT", "RAY_CLIENT_MODE")


@contextmanager
def private_ray() -> Iterator[Path]:
    """Run a one-node Ray, and give its directory. Its processes die with the calling thread."""
    with ExitStack() as stack:
        directory = stack.enter_context(private_settings())
        import ray

        after_shutdown = stack.enter_context(ExitStack())
        stack.callback(ray.shutdown, wait_for_processes=True)
        with private_home(directory):
            ray.init(
                address="local",
                include_dashboard=False,
                object_store_memory=OBJECT_STORE_BYTES,
                logging_level=logging.ERROR,
                log_to_driver=False,
                _node_ip_address=LOOPBACK,
                _temp_dir=str(directory),
                # The store reserves nothing, so in a /dev/shm full of slots it would crash.
                _plasma_directory=str(directory),
            )
        after_shutdown.enter_context(_start_reaper(directory))
        yield directory


def _start_reaper(directory: Path) -> subprocess.Popen[bytes]:
    from ray._private.worker import global_worker

    node: Any = global_worker.node
    raylet = node.all_processes["raylet"][0].process.pid
    return subprocess.Popen(
        [sys.executable, "-P", Path(__file__).with_name("reaper.py"), str(raylet), directory],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


@contextmanager
def joined_ray(address: str) -> Iterator[None]:
    """Connect to someone's cluster, with the token, if any, that Ray's own variables give."""
    with _ray_settings(_CLIENT_SETTINGS):
        import ray

        try:
            ray.init(address=address, logging_level=logging.ERROR, log_to_driver=False)
            yield
        finally:
            ray.shutdown()


@contextmanager
def private_settings() -> Iterator[Path]:
    """Make any Ray that is started meanwhile private, and give it a directory for its files."""
    directory = Path(tempfile.gettempdir(), scratch.new_name())
    if len(bytes(directory)) > LONGEST_TEMP_DIR:
        directory = Path("/tmp", directory.name)
    scratch.reclaim(directory.parent)
    claim = scratch.Claim(directory)
    own = {"RAY_AUTH_TOKEN": secrets.token_hex(), "RAY_TMPDIR": str(directory)}
    try:
        with _ray_settings(_CLIENT_SETTINGS | _PRIVATE_SETTINGS | own):
            yield directory
    finally:
        shutil.rmtree(directory, ignore_errors=True)
        claim.release()


@contextmanager
def private_home(directory: Path) -> Iterator[None]:
    """Without this file in its home, a starting Ray asks cloud metadata services where it is."""
    (directory / "ray_bootstrap_config.yaml").write_text("{}")
    with _environment({"HOME": str(directory), "PYTHONUSERBASE": site.getuserbase()}):
        yield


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
