import os

import pytest

from foveate.stream import Engine, RayRunner, Stream
from tests.stream.clusters import two_nodes
from tests.stream.toys import STAGES, Collect, Gain, Numbers, expected, wait_for


@pytest.fixture
def cluster():
    environment = dict(os.environ)
    with two_nodes() as cluster:
        yield cluster
    assert dict(os.environ, PYTEST_CURRENT_TEST="") == dict(environment, PYTEST_CURRENT_TEST="")


def name_node(result, model, allocate):
    import ray

    return result, ray.get_runtime_context().get_node_id()


def test_work_runs_on_both_nodes_and_is_finished_when_one_is_removed(cluster, mishap):
    (second,) = cluster.worker_nodes
    sink, count = Collect(), 500
    deaths = mishap("read", 3, "die"), mishap("thin", 5, "die")
    source = Numbers((10,) * (count // 10), deaths)
    stream = Stream("s", source, Gain(2), sinks=[sink], window=40)
    engine = Engine([*STAGES, name_node], RayRunner(cluster.address, lanes=2), fuse=True)

    def remove_once_it_has_worked(tallies):
        if cluster.worker_nodes and any(node == second.node_id for _, node in sink.results):
            cluster.remove_node(second, allow_graceful=False)

    with engine:
        tally = engine.run([stream], remove_once_it_has_worked)["s"]
        wait_for(lambda: engine.status().lanes == [cluster.head_node.node_id] * 2)
        assert engine.status().meters.lanes_lost == 1

    assert [result for result, _ in sink.results] == expected(range(count), gain=2)
    assert {node for _, node in sink.results} == {cluster.head_node.node_id, second.node_id}
    assert sink.results[-1][1] == cluster.head_node.node_id
    assert [death.strikes for death in deaths] == [1, 1]
    assert (tally.taken, tally.delivered) == (count, count)
