import subprocess
import sys
from pathlib import Path

import pytest

from foveate.stream import Engine, InlineRunner, RayRunner
from tests.stream.toys import STAGES, Mishap


@pytest.fixture(scope="module", params=["inline", "ray"])
def runner(request):
    with InlineRunner() if request.param == "inline" else RayRunner(lanes=1) as runner:
        yield runner


@pytest.fixture(scope="module")
def engine(runner):
    """One set of workers for many tests, since actors are slow to start."""
    with Engine(STAGES, runner, fuse=False) as engine:
        yield engine


@pytest.fixture
def mishap(tmp_path):
    """Makes mishaps, and lets go of whatever they have hung when the test ends."""
    made = []

    def make(*args, **kwargs):
        folder = tmp_path / f"mishap-{len(made)}"
        folder.mkdir()
        made.append(Mishap(folder, *args, **kwargs))
        return made[-1]

    yield make
    for each in made:
        each.release()


@pytest.fixture
def launch(tmp_path):
    """Starts `program.py` on the test's folder, and kills it at the end if it still runs."""
    started = []

    def start(*args, under=(), **options):
        command = [*under, sys.executable, "-m", "tests.stream.program", tmp_path, *map(str, args)]
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
        started.append(subprocess.Popen(command, cwd=Path(__file__).parents[2], **options))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()
