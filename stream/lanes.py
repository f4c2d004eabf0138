"""A lane is one worker for each group of stages, all on one node, and the slots that they share."""

import asyncio
import itertools
import logging
from collections import Counter
from collections.abc import Collection, Sequence
from functools import partial

from foveate.stream import scratch, slots
from foveate.stream.faults import ATTEMPTS, EngineError, ItemError, NoRoomError
from foveate.stream.hosts import Job, StageHost
from foveate.stream.layout import Group
from foveate.stream.models import Models, SharedModel
from foveate.stream.runner import Host, Runner
from foveate.stream.slots import Lease, Ticket
from foveate.stream.status import Meters
from foveate.stream.worker import Chores, Site, Worker

SURVEY_INTERVAL = 1.0
"""Seconds between looks at which nodes are alive."""

log = logging.getLogger(__name__)


class SlotPool:
    """The slots of one stream in one lane."""

    def __init__(self, lane: "Lane") -> None:
        self._lane = lane
        self._free: list[Lease] = []
        self._existing: dict[int, Lease] = {}
        self._on_disk = False

    def lease(self) -> Lease:
        """The slot that was freed last, which is the likeliest to be in the cache."""
        if not self._free:
            return self.lease_new()
        lease = self._free.pop()
        return lease._replace(generation=lease.generation + 1)

    def lease_new(self) -> Lease:
        number = next(self._lane.slot_numbers)
        self._existing[number] = lease = Lease(self._lane.directory, number, self._on_disk)
        return lease

    def release(self, lease: Lease) -> None:
        self._free.append(lease)

    def retire(self, lease: Lease) -> None:
        """Never use this slot again, because something may still be writing to it."""
        if self._existing.pop(lease.number, None):
            self._lane.discard([lease])

    def overflow(self, lease: Lease, error: NoRoomError) -> None:
        """Put new slots in the temporary directory from now on, unless that is what is full."""
        if lease.on_disk:
            raise EngineError(f"shared memory is full, and {error}; enlarge /dev/shm") from None
        if not self._on_disk:
            log.warning("%s; going on in the temporary directory, which may be slower", error)
        self._on_disk = True

    def close(self) -> None:
        self._lane.discard(list(self._existing.values()))
        self._existing.clear()


class Lane:
    def __init__(self, site: Site, groups: Sequence[Group], models: Models, timeout: float) -> None:
        self.site = site
        self.directory = scratch.new_name()
        self.slot_numbers = itertools.count()
        self.readers: set[Worker] = set()
        self.companions: dict[str, Worker] = {}
        self._groups = groups
        self._models = models
        self._timeout = timeout
        self._stations: list[list[Worker]] = []

    @property
    def workers(self) -> list[Worker]:
        return [worker for station in self._stations for worker in station]

    def start(self) -> None:
        """Start all the workers at once, if that has not been done."""
        for group in self._groups[len(self._stations) :]:
            host = partial(StageHost, self.directory, group.stages, last=group is self._groups[-1])
            self._stations.append(
                [Worker(group.name, host, self.site, self._timeout) for _ in range(group.replicas)]
            )

    async def carry(self, ticket: Ticket, pool: SlotPool, model: SharedModel) -> bytes:
        """Take an item through every stage, free its slot, and return the pickled result."""
        try:
            for group, station in zip(self._groups, self._stations, strict=True):
                ticket, seconds = await self._visit(station, ticket, pool, model)
                for stage, spent in zip(group.stages, seconds, strict=True):
                    self.site.meters.stage_time[stage.__name__].observe(spent)
        except Exception:
            pool.retire(ticket.lease)
            raise
        pool.release(ticket.lease)
        return ticket.message

    def discard(self, leases: Collection[Lease]) -> None:
        if self._stations and leases:
            chore = partial(slots.discard, leases)
            self.site.chores.add(self.site.runner.run_on(self.site.node, chore))

    def close(self) -> None:
        for worker in [*self.workers, *self.readers, *self.companions.values()]:
            worker.close()

    async def clear(self) -> None:
        """Remove the slots, once nothing is left that could make more."""
        if self._stations:
            chore = partial(slots.discard_directory, self.directory)
            await self.site.runner.run_on(self.site.node, chore)

    async def _visit(
        self, station: list[Worker], ticket: Ticket, pool: SlotPool, model: SharedModel
    ) -> tuple[Ticket, list[float]]:
        job, failures = Job(ticket, model.fingerprint, move_to=None), 0
        while True:
            worker = min(station, key=lambda replica: replica.depth)
            try:
                done = await worker.use(partial(self._run, job, model))
            except Exception as error:
                if job.move_to:
                    pool.retire(job.move_to)
                if isinstance(error, NoRoomError):
                    pool.overflow(job.move_to or ticket.lease, error)
                elif not isinstance(error, ItemError) or (failures := failures + 1) == ATTEMPTS:
                    raise
                job = job._replace(move_to=pool.lease_new())
            else:
                if job.move_to:
                    pool.retire(ticket.lease)
                return done

    async def _run(self, job: Job, model: SharedModel, host: Host) -> tuple[Ticket, list[float]]:
        await self._models.supply(host, model)
        done: tuple[Ticket, list[float]] = await host.call("run", job)
        return done


class Lanes:
    """Keeps lanes on the nodes that the runner has. Only the first starts before it is needed."""

    def __init__(self, runner: Runner, groups: Sequence[Group], timeout: float) -> None:
        self.living: list[Lane] = []
        self.meters = Meters()
        self.models = Models(runner)
        self.workers_each = sum(group.replicas for group in groups)
        self._runner = runner
        self._groups = groups
        self._timeout = timeout
        self._chores = Chores()

    def choose(self, taken: Collection[Lane]) -> Lane | None:
        """The lane with the fewest readers, of those that are not taken."""
        others = [lane for lane in self.living if lane not in taken]
        return min(others, key=lambda lane: len(lane.readers), default=None)

    async def survey(self) -> None:
        wanted, nodes = await self._runner.places()
        for lane in [lane for lane in self.living if lane.site.node not in nodes]:
            log.warning("node %s is gone; moving its work", lane.site.node)
            self.meters.lanes_lost += 1
            self.living.remove(lane)
            lane.close()
        present = Counter(lane.site.node for lane in self.living)
        for node in wanted:
            present[node] -= 1
            if present[node] < 0 and len(self.living) < len(wanted):
                site = Site(self._runner, node, self.meters, self._chores)
                self.living.append(Lane(site, self._groups, self.models, self._timeout))
        if self.living:
            self.living[0].start()

    async def watch(self) -> None:
        while True:
            await asyncio.sleep(SURVEY_INTERVAL)
            try:
                await self.survey()
            except EngineError as error:
                log.warning("%s", error)

    async def close(self) -> None:
        for lane in self.living:
            lane.close()
        await self._chores.finish()
        await asyncio.gather(*(lane.clear() for lane in self.living))
