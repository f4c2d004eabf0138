from dataclasses import replace

import pytest

from foveate.operators.layers import Layer
from foveate.operators.sinks import open_sink
from foveate.stream.protocols import InputError
from tests.operators.sinks.results import DEGREES, result, write_all


def scene(name, objects, **fields):
    return replace(result([(1, 2, 9, 9)] * objects, source=name, georeference=DEGREES), **fields)


def sources(path):
    return Layer.read(path, "objects").field("source").tolist()


@pytest.mark.parametrize("append", [False, True])
def test_a_crash_goes_back_to_the_commit_even_after_publishing(tmp_path, append):
    path = tmp_path / "a.gpkg"
    (sink := open_sink(path, append=append)).open(None)
    sink.write(scene("a", 2, closes=False))
    state = sink.commit()
    sink.write(scene("a", 5, opens=False))
    sink.commit()
    sink.close()
    (sink := open_sink(path, append=append)).open(state)
    sink.write(scene("a", 1, opens=False))
    state = sink.commit()
    for _ in range(2):
        sink.finish()
        sink.finish()
        assert sources(path) == ["a"] * 3
        (sink := open_sink(path, append=append)).open(state)
    sink.discard()
    assert list(tmp_path.iterdir()) == [path]


def test_a_reissue_replaces_its_rows_unless_it_is_incomplete(tmp_path):
    path, broken = tmp_path / "a.gpkg", scene("a", 1, failure="damaged")
    write_all(open_sink(path, append=True), [scene("a", 3), scene("b", 1), broken, broken])
    assert sources(path) == ["a", "a", "a", "b", "a"]
    write_all(open_sink(path, append=True), [scene("a", 2)])
    assert sources(path) == ["b", "a", "a"]


def test_a_second_writer_is_refused_and_harms_nothing(tmp_path):
    first, second = (open_sink(tmp_path / "a.gpkg") for _ in range(2))
    first.open(None)
    first.write(scene("a", 1))
    with pytest.raises(InputError, match="another run"):
        second.open(None)
    second.discard()
    first.commit()
    first.finish()
    assert sources(tmp_path / "a.gpkg") == ["a"]
