"""The Ray that a run starts can be reached by no one, and is gone when the run is."""

import ipaddress
import os
import re
import signal
import stat
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from foveate.stream import Engine, InlineRunner, RayRunner, Stream, private_ray
from tests.stream.toys import STAGES, Gain, Numbers, wait_for

ONLY_LOOPBACK = [
    "unshare",
    "--map-root-user",
    "--net",
    "sh",
    "-c",
    'ip link set lo up && "$@"',
    "-",
]
TRACE = ["strace", "-f", "--seccomp-bpf", "-qq", "-e", "trace=bind,connect,sendto", "-o"]


def is_loopback(text):
    address = ipaddress.ip_address(text)
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def run_directories(processes):
    maps = "".join(Path(f"/proc/{process.pid}/maps").read_text() for process in processes)
    return set(map(Path, re.findall(r"/\S*foveate-run-[0-9a-f]+", maps)))


def test_it_addresses_only_loopback_and_is_quiet_even_if_ray_was_imported_first(launch, tmp_path):
    log, home, long_temp = tmp_path / "calls", tmp_path / "home", tmp_path / ("long" * 30)
    traced = [*ONLY_LOOPBACK, *TRACE, log]
    if subprocess.run(["env", *traced, "true"], capture_output=True).returncode:
        pytest.skip("needs strace, ip, and permission to make a network namespace")
    home.mkdir()
    long_temp.mkdir()
    variables = os.environ | {"HOME": str(home), "TMPDIR": str(long_temp)}

    streams = launch("ray", "--import-first", "ray", under=traced, env=variables).communicate()

    addresses = re.findall(r'(?:inet_addr\(|AF_INET6, )"([^"]+)"', log.read_text())
    assert streams == ("20 20 True\n", "")
    assert addresses
    assert [address for address in addresses if not is_loopback(address)] == []
    assert [*home.iterdir(), *long_temp.iterdir()] == []


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_it_listens_on_loopback_with_a_token_and_leaves_nothing_behind(launch, tmp_path, ending):
    output = tmp_path / "out.jsonl"
    program = launch(
        "ray",
        *["--rounds", 10_000, "--delay", 0.01],
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    wait_for(lambda: output.exists() and output.stat().st_size)
    driver = psutil.Process(program.pid)
    family = [
        process for process in [driver, *driver.children(recursive=True)] if is_alive(process)
    ]
    directories = run_directories(family)
    sockets = [socket for process in family for socket in process.net_connections()]
    titles = {" ".join(process.cmdline()).strip().removesuffix(".call") for process in family}
    (raylet,) = (process for process in family if process.name() == "raylet")
    assert {"ray::reader", "ray::scale", "ray::thin+add_up"} <= titles
    assert raylet.environ()["RAY_AUTH_MODE"] == "token"
    assert any(socket.status == psutil.CONN_LISTEN for socket in sockets)
    assert all(is_loopback(end.ip) for s in sockets for end in (s.laddr, s.raddr) if end)
    assert len(directories) == 2  # The slots', and Ray's own.
    assert {stat.S_IMODE(directory.stat().st_mode) for directory in directories} == {0o700}

    # A terminal sends Ctrl-C to the whole group.
    (os.killpg if ending == signal.SIGINT else os.kill)(program.pid, ending)
    streams = program.communicate()

    wait_for(lambda: not any(map(is_alive, family)))
    assert streams == ("", "")
    assert not output.with_suffix(".done").exists()
    if ending == signal.SIGKILL:
        Engine(STAGES, InlineRunner()).run([Stream("next", Numbers((1,)), Gain())])
    else:
        assert program.returncode == 128 + ending
    assert not any(directory.exists() for directory in directories)


def test_the_logs_of_actors_that_have_gone_do_not_pile_up(monkeypatch):
    monkeypatch.setattr(private_ray, "KEPT_LOGS", 3)
    with RayRunner() as runner, Engine(STAGES, runner, fuse=True) as engine:
        counts = []
        for number in range(4):
            engine.run([Stream(str(number), Numbers((1,)), Gain())])
            logs = Path(os.environ["RAY_TMPDIR"], "ray/session_latest/logs").glob("*worker-*")
            counts.append(len(list(logs)))
    assert 3 < counts[-1] <= 6
