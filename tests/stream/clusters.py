from contextlib import ExitStack, contextmanager

from foveate.stream.private_ray import LOOPBACK, private_surroundings


@contextmanager
def two_nodes():
    """Two nodes on loopback, of which the second is soon missed when it is removed."""
    with ExitStack() as stack:
        stack.enter_context(private_surroundings())
        from ray.cluster_utils import Cluster

        stack.callback((cluster := Cluster()).shutdown)
        node = {"node_ip_address": LOOPBACK, "include_dashboard": False}
        checks = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 500}
        cluster.add_node(**node, _system_config=checks)
        cluster.add_node(**node)
        yield cluster
