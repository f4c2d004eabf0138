import pytest

from foveate.stream.layout import arrange
from foveate.stream.ray_runner import spread
from tests.stream.toys import STAGES


def test_neighbours_are_fused_and_a_group_has_the_most_replicas_that_a_member_asks_for():
    groups = arrange(STAGES, [["thin", "add_up"]], {"add_up": 3})

    assert [(group.name, group.replicas) for group in groups] == [("scale", 1), ("thin+add_up", 3)]


@pytest.mark.parametrize(
    ("stages", "fuse", "replicas", "complaint"),
    [
        ([], False, {}, "distinct names"),
        (STAGES * 2, False, {}, "distinct names"),
        (STAGES, [["scale", "add_up"]], {}, "neighbouring"),
        (STAGES, False, {"thinn": 2}, "no stage is called 'thinn'"),
        (STAGES, False, {"thin": 0}, "at least one"),
    ],
)
def test_an_impossible_layout_is_refused(stages, fuse, replicas, complaint):
    with pytest.raises(ValueError, match=complaint):
        arrange(stages, fuse, replicas)


def test_lanes_are_spread_by_cores_and_spare_nodes_that_have_none():
    cores = {"big": 12, "head": 0, "small": 2}

    assert spread(cores, None) == ["big", "small", "big", "big"]
    assert spread(cores, 2) == ["big", "small"]
    assert spread({"small": 2}, 3) == ["small"] * 3
    assert spread({"head": 0}, 3) == []
