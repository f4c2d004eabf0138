"""Hosts each worker in a Ray actor, on this machine or over a cluster.

Everything crosses as cloudpickle's bytes. Ray's own copy of cloudpickle keeps another table of
classes, so one that was defined in a notebook would come back as a stranger.
"""

import asyncio
import os
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cache, partial
from itertools import count, cycle, islice
from pathlib import Path
from typing import Any

import cloudpickle  # type: ignore[import-untyped]

from foveate.stream import line
from foveate.stream.faults import EngineError, HostError, describe
from foveate.stream.lifetime import Shared
from foveate.stream.private_ray import joined_ray, private_ray, prune_logs
from foveate.stream.runner import Host
from foveate.stream.threads import CallThread

CORES_PER_LANE = 4
CHORE_TIMEOUT = 30.0
DYING_TIME = 5.0


class RayRunner(Shared):
    """Starts a private Ray, or joins the cluster at `address`, or uses the program's own.

    `lanes` is the number over all nodes; by default there is one for every four cores.
    `initializer` is called in each actor before its work, to limit libraries' threads, say.
    """

    fuses = False

    def __init__(
        self,
        address: str | None = None,
        lanes: int | None = None,
        initializer: Callable[[], object] | None = None,
    ) -> None:
        if lanes is not None and lanes < 1:
            raise ValueError(f"a runner needs at least one lane, not {lanes}")
        super().__init__()
        self._address = address
        self._lanes = lanes
        self._initializer = initializer
        self._private_directory: Path | None = None
        self._lines = count()

    async def places(self) -> tuple[list[str], set[str]]:
        import ray

        try:
            nodes = await asyncio.to_thread(ray.nodes)
        except ray.exceptions.RayError as error:
            raise EngineError(f"Ray does not answer: {describe(error)}") from error
        cores = {node["NodeID"]: node["Resources"].get("CPU", 0) for node in nodes if node["Alive"]}
        return spread(cores, self._lanes), set(cores)

    def host(self, name: str, node: str) -> Host:
        actor = _actor_class(name).options(scheduling_strategy=_on(node)).remote()
        preparations = [self._initializer] if self._initializer else []
        if self._private_directory is None:
            return _ActorHost(name, actor, preparations, socket=None)
        prune_logs(self._private_directory)
        socket = self._private_directory / f"line-{next(self._lines)}"
        return _ActorHost(name, actor, [_surroundings(), *preparations], socket)

    async def run_on(self, node: str, function: Callable[[], None]) -> None:
        import ray

        if node == ray.get_runtime_context().get_node_id():
            function()
            return
        task = _chore().options(scheduling_strategy=_on(node)).remote(function)
        with suppress(ray.exceptions.RayError, TimeoutError):
            await asyncio.wait_for(task, CHORE_TIMEOUT)

    def broadcast(self, value: Any) -> Any:
        import ray

        return _Broadcast(ray.put(cloudpickle.dumps(value)))

    def _open(self, resources: ExitStack) -> None:
        self._private_directory = None
        if "ray" in sys.modules and sys.modules["ray"].is_initialized():
            return
        session: AbstractContextManager[Path | None]
        session = private_ray() if self._address is None else joined_ray(self._address)
        # In a thread of its own, Ray sets no signal handlers and Ctrl-C cannot cut its start short.
        thread, entered = CallThread("ray"), ExitStack()
        resources.callback(thread.close)
        resources.callback(lambda: thread.submit(entered.close).result())
        try:
            self._private_directory = thread.submit(lambda: entered.enter_context(session)).result()
        except Exception as error:
            verb = f"join the Ray cluster at {self._address}" if self._address else "start Ray"
            raise EngineError(f"cannot {verb}: {describe(error)}") from error


def spread(cores: dict[str, float], lanes: int | None) -> list[str]:
    """The node for each lane: nodes take turns, each for as long as it has cores."""
    turns = sorted(
        (turn, node)
        for node, available in cores.items()
        if available > 0
        for turn in range(max(1, int(available // CORES_PER_LANE)))
    )
    return list(islice(cycle(node for _, node in turns), lanes or len(turns)))


@dataclass(frozen=True)
class _Broadcast:
    reference: Any


class _ActorHost:
    """Given a socket's path, calls go that way, except those that fetch from the object store."""

    def __init__(
        self, name: str, actor: Any, preparations: list[Callable[[], object]], socket: Path | None
    ) -> None:
        self._name = name
        self._actor = actor
        self._preparations = preparations
        self._socket = socket
        self._line: line.Line | None = None

    async def create(self, factory: Callable[[], Any]) -> None:
        if self._socket is not None:
            await self.call("listen", self._socket)
            with self._noticing_death():
                self._line = await line.Line.connect(self._socket)
        # One at a time, since a step may be what lets the next be unpickled.
        for step in self._preparations:
            await self.call("prepare", step)
        await self.call("create", factory)

    async def call(self, method: str, *args: Any) -> Any:
        sent = [a.reference if isinstance(a, _Broadcast) else cloudpickle.dumps(a) for a in args]
        with self._noticing_death():
            if self._line is not None and all(isinstance(each, bytes) for each in sent):
                reply = await self._line.ask(pickle.dumps([method, *sent]))
            else:
                reply = await self._actor.call.remote(method, *sent)
        value, error = pickle.loads(reply)
        if error is not None:
            raise error
        return value

    async def kill(self) -> None:
        """Returns when the actor is dead, so that it makes no files after the last are removed."""
        import ray

        await asyncio.to_thread(ray.kill, self._actor)
        if self._line is not None:
            self._line.close()
        with suppress(ray.exceptions.RayError, TimeoutError):
            async with asyncio.timeout(DYING_TIME):
                while True:
                    await self._actor.__ray_ready__.remote()

    @contextmanager
    def _noticing_death(self) -> Iterator[None]:
        from ray.exceptions import RayError

        try:
            yield
        except (RayError, OSError, EOFError):
            raise HostError(f"{self._name} died") from None


class _Actor:
    """Answers calls itself until `create` has made the object that it is there to host."""

    def __init__(self) -> None:
        self._object: Any = self

    def listen(self, socket: Path) -> None:
        line.listen(socket, lambda request: self.call(*pickle.loads(request)))

    def prepare(self, step: Callable[[], object]) -> None:
        step()

    def create(self, factory: Callable[[], Any]) -> None:
        self._object = factory()

    def call(self, method: str, *args: bytes) -> bytes:
        reply: tuple[Any, Exception | None]
        try:
            reply = getattr(self._object, method)(*map(pickle.loads, args)), None
        except Exception as error:
            reply = None, error
        return bytes(cloudpickle.dumps(reply))


@cache
def _actor_class(name: str) -> Any:
    """Ray shows an actor's class in `ps`. It reserves no core, since a lane's workers share."""
    import ray

    return ray.remote(num_cpus=0)(type(name, (_Actor,), {"__module__": __name__}))


@cache
def _chore() -> Any:
    import ray

    return ray.remote(num_cpus=0, max_retries=0)(lambda function: function())


def _on(node: str) -> Any:
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    return NodeAffinitySchedulingStrategy(node, soft=False)


def _surroundings() -> Callable[[], None]:
    """A step that gives a private actor what inline code sees, and not the home Ray was lent."""
    return partial(_adopt, {"HOME": str(Path.home()), **os.environ}, Path.cwd(), list(sys.path))


def _adopt(environment: dict[str, str], directory: Path, modules: list[str]) -> None:
    os.environ.update(environment)
    os.chdir(directory)
    sys.path[:] = dict.fromkeys([*modules, *sys.path])
