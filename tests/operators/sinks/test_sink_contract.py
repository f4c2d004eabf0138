"""What every sink promises the engine, and what those that replace a file promise besides."""

import json
import pickle
import resource
from contextlib import contextmanager

import numpy as np
import pytest

from foveate.operators.sinks import open_attention, open_crops, open_sink
from foveate.operators.sources import open_inputs
from foveate.stream.protocols import InputError
from tests.operators.sinks.results import series, write_all
from tests.operators.sources.making import TILING, video

RESULTS = series(12)
SPOOLED = ["out.jsonl", "out.json", "out.geojson", "out.csv", "out.mp4"]
EVERY = [*SPOOLED, "log.jsonl", "log.csv", "crops", "attention"]


@pytest.fixture(scope="module")
def make(tmp_path_factory):
    clip = open_inputs([video(tmp_path_factory.mktemp("input") / "a.mp4")], TILING)

    def make(path):
        if not path.suffix:
            return {"crops": open_crops, "attention": open_attention}[path.name](path)
        sink = open_sink(path, clip if path.suffix == ".mp4" else None, append=path.stem == "log")
        return pickle.loads(pickle.dumps(sink))

    return make


@pytest.fixture
def undisturbed(make, name, tmp_path_factory):
    home = tmp_path_factory.mktemp("undisturbed")
    write_all(make(home / name), RESULTS)
    assert any(contents(home).values())
    return contents(home)


def contents(home):
    return {path.relative_to(home): path.read_bytes() for path in home.rglob("*") if path.is_file()}


def begin(sink, results):
    sink.open(None)
    for result in results:
        sink.write(result)
    return json.loads(json.dumps(sink.commit()))


def resume(sink, state, results):
    sink.open(state)
    for result in results:
        sink.write(result)
    sink.commit()
    sink.finish()
    sink.close()


@contextmanager
def full_disk():
    """No file may grow. Python ignores the signal, so writes fail as they do with no space."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("name", EVERY)
@pytest.mark.parametrize("seed", range(3))
def test_crashes_leave_no_trace_in_the_output(tmp_path, make, name, undisturbed, seed):
    random = np.random.default_rng(seed)
    sink, done = make(tmp_path / name), 0
    state = begin(sink, [])
    for stop in sorted(random.integers(len(RESULTS) + 1, size=3)):
        for result in RESULTS[done:stop]:
            sink.write(result)
        state, done = json.loads(json.dumps(sink.commit())), stop
        for result in series(5, seed=99):
            sink.write(result)
        sink.close()
        sink = sink if random.integers(2) else make(tmp_path / name)
        sink.open(state)
    resume(sink, state, RESULTS[done:])
    assert contents(tmp_path) == undisturbed


@pytest.mark.parametrize("name", EVERY)
def test_finishing_again_does_no_harm(tmp_path, make, name, undisturbed):
    sink = make(tmp_path / name)
    state = begin(sink, RESULTS)
    sink.finish()
    sink.finish()
    sink.close()
    resume(make(tmp_path / name), state, [])
    assert contents(tmp_path) == undisturbed


@pytest.mark.parametrize("name", EVERY)
def test_a_full_disk_is_one_error_after_which_the_run_resumes(tmp_path, make, name, undisturbed):
    sink = make(tmp_path / name)
    state = begin(sink, RESULTS[:4])
    with pytest.raises(InputError, match=f"{name}: cannot be written"), full_disk():
        sink.write(RESULTS[4])
    sink.close()
    resume(make(tmp_path / name), state, RESULTS[4:])
    assert contents(tmp_path) == undisturbed


@pytest.mark.parametrize("name", ["out.json", "out.mp4"])
def test_a_disk_that_fills_at_the_finish_keeps_the_old_output(tmp_path, make, name, undisturbed):
    (tmp_path / name).write_text("earlier")
    sink = make(tmp_path / name)
    state = begin(sink, RESULTS)
    with pytest.raises(InputError, match="cannot be written"), full_disk():
        sink.finish()
    assert (tmp_path / name).read_text() == "earlier"
    resume(sink, state, [])
    assert contents(tmp_path) == undisturbed


@pytest.mark.parametrize("name", SPOOLED)
def test_a_discarded_run_leaves_the_old_output_and_nothing_else(tmp_path, make, name):
    (tmp_path / name).write_text("earlier")
    before, sink = contents(tmp_path), make(tmp_path / name)
    state = begin(sink, RESULTS)
    sink.close()
    sink.discard()
    assert contents(tmp_path) == before
    with pytest.raises(InputError, match="cannot resume"):
        sink.open(state)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", SPOOLED)
def test_the_spool_of_another_run_is_never_resumed(tmp_path, make, name):
    sink = make(tmp_path / name)
    state = begin(sink, RESULTS[:5])
    begin(sink, series(12, seed=1))
    with pytest.raises(InputError, match="cannot resume"):
        sink.open(state)


@pytest.mark.parametrize("name", [*SPOOLED, "log.jsonl"])
def test_a_second_writer_is_refused_and_harms_nothing(tmp_path, make, name, undisturbed):
    first, second = make(tmp_path / name), make(tmp_path / name)
    state = begin(first, RESULTS)
    with pytest.raises(InputError, match="another run"):
        second.open(None)
    second.discard()
    resume(first, state, [])
    assert contents(tmp_path) == undisturbed
