"""Runs on real, small file systems, which each test mounts in a namespace of its own."""

import json
import os
import subprocess

import pytest

from tests.stream.program import expected_lines
from tests.stream.toys import Lines

IN_NAMESPACE = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
LARGE_SIDE = 400


@pytest.fixture
def confined(launch, tmp_path):
    """Runs a shell script in which "$@" is the program."""
    probe = [*IN_NAMESPACE, "mount -t tmpfs none /dev/shm"]
    if subprocess.run(["env", *probe], capture_output=True).returncode:
        pytest.skip("needs permission to mount in a private namespace")

    def run(script, *args):
        variables = os.environ | {"FOLDER": str(tmp_path), "TMPDIR": str(tmp_path / "tmp")}
        (tmp_path / "tmp").mkdir()
        return launch(*args, under=[*IN_NAMESPACE, script, "sh"], env=variables).communicate()

    return run


@pytest.mark.parametrize(("runner", "size"), [("inline", "4k"), ("inline", "2m"), ("ray", "1m")])
def test_a_small_shared_memory_gives_a_working_run(confined, tmp_path, runner, size):
    script = f'mount -t tmpfs -o size={size} none /dev/shm && "$@" && ls -A /dev/shm'

    output, warnings = confined(script, runner, "--side", LARGE_SIDE)

    assert output == f"20 20 {runner == 'ray'}\n"
    assert "going on in the temporary directory" in warnings
    assert Lines(tmp_path / "out.jsonl").read() == expected_lines(side=LARGE_SIDE)


def test_no_room_anywhere_gives_one_clear_error(confined):
    script = 'for d in /dev/shm "$TMPDIR"; do mount -t tmpfs -o size=64k none "$d"; done; "$@"'

    output, errors = confined(script, "inline", "--side", LARGE_SIDE)

    assert output == ""
    assert errors.splitlines()[-1].startswith("shared memory is full, and ")
    assert "Traceback" not in errors


@pytest.mark.parametrize("size", ["8k", "64k", "100k"])
def test_a_full_disk_gives_one_clear_error_and_the_run_resumes_when_there_is_room(confined, size):
    script = f"""
        unset TMPDIR; mount -t tmpfs -o size={size} none "$FOLDER"
        "$@" --delay 0.002 && exit
        mount -o remount,size=50m "$FOLDER" && "$@" && cat "$FOLDER/out.jsonl"
    """

    output, errors = confined(script, "inline", "--rounds", 30)

    assert len(errors.splitlines()) == 1
    assert any(cause in errors for cause in ("No space left", "disk is full", "disk I/O error"))
    assert output.splitlines()[0] == "600 600 False"
    assert list(map(json.loads, output.splitlines()[1:])) == expected_lines(30)
