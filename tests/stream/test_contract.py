"""What every runner must do. Each test runs inline and on Ray."""

import asyncio
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from foveate.stream import Engine, InputError, Stream
from tests.stream import toys
from tests.stream.toys import (
    STAGES,
    Collect,
    Gain,
    Numbers,
    RunningTotal,
    Ticker,
    expected,
    running_totals,
    serving,
    wait_for,
)

HOME = Path.home()


def test_results_come_in_order_through_operators_to_every_sink(engine):
    sinks, reports = [Collect(), Collect()], []
    stream = Stream("s", Numbers((5, 0, 1, 1, 20)), Gain(3), [RunningTotal()], sinks)

    tally = engine.run([stream], progress=reports.append)["s"]

    for sink in sinks:
        assert sink.results == running_totals(expected(range(27), gain=3))
        assert (sink.finished, sink.is_open) == (1, False)
    assert (tally.taken, tally.delivered, tally.dropped, tally.failed) == (27, 27, 0, 0)
    assert reports[-1] == {"s": tally}


def test_streams_keep_their_own_settings_of_one_model_version(engine):
    sinks = {offset: Collect() for offset in (0, 7)}

    engine.run(
        Stream(str(offset), Numbers((30,)), Gain(2, offset), sinks=[sink])
        for offset, sink in sinks.items()
    )

    for offset, sink in sinks.items():
        assert sink.results == expected(range(30), gain=2, offset=offset)


def test_results_can_be_iterated_under_a_running_event_loop_and_abandoned(engine):
    async def notebook_cell():
        results = engine.results(Stream("s", Numbers((10**6,)), Gain(), sinks=[sink]))
        return [next(results) for _ in range(5)]

    sink = Collect()
    assert asyncio.run(notebook_cell()) == expected(range(5))
    assert engine.status().streams == {}
    assert (sink.finished, sink.is_open) == (0, False)


def test_each_worker_can_be_killed_in_turn_without_a_trace_in_the_output(engine, mishap, capfd):
    steps = {"read": "reader", "scale": "scale", "thin": "thin", "add_up": "add_up"}
    deaths = tuple(mishap(step, 3 + 4 * turn, "die") for turn, step in enumerate(steps))
    before = engine.status().meters.restarts

    results = list(engine.results(Stream("s", Numbers((20,), deaths), Gain())))

    assert results == expected(range(20))
    assert engine.status().meters.restarts - before == dict.fromkeys(steps.values(), 1)
    assert capfd.readouterr().out == ""


def test_only_the_items_at_fault_are_set_aside_with_their_reasons(engine, mishap):
    poison = mishap("thin", 2, "die", times=99), mishap("scale", 5, "raise", times=99)
    source = Numbers((4, 6), (*poison, mishap("add_up", 6, "raise")), unreadable=(8,))
    sink = Collect()

    tally = engine.run([Stream("s", source, Gain(), sinks=[sink])])["s"]

    assert sink.results == expected([0, 1, 3, 4, 6, 7, 9])
    assert (tally.taken, tally.delivered, tally.failed) == (10, 7, 3)
    assert tally.failures == (
        (0, 2, "thin died"),
        (1, 1, "scale raised RuntimeError: no luck at rtsp://***@camera/1?***"),
        (1, 4, "item 8 is smudged"),
    )


@pytest.mark.parametrize("step", ["read", "scale"])
def test_bad_input_ends_a_one_shot_run_without_finishing_its_sinks(engine, mishap, step):
    sink = Collect()
    source = Numbers((3, 3), (mishap(step, 4, "refuse"),))

    with pytest.raises(InputError, match=r"^item-4\.toy: not a toy$"):
        engine.run([Stream("s", source, Gain(), sinks=[sink])])

    assert sink.results == expected(range(4))
    assert (sink.finished, sink.is_open) == (0, False)


def test_a_service_reports_a_bad_part_and_goes_on(engine, mishap):
    sink = Collect()
    source = Numbers((3, 3, 3), (mishap("read", 4, "refuse"),))

    with serving(engine, Stream("s", source, Gain(), sinks=[sink])) as status:
        wait_for(lambda: status("s").phase == "finished")
        assert status("s").tally.failures == ((1, 1, "item-4.toy: not a toy"),)

    assert sink.results == expected([0, 1, 2, 3, 6, 7, 8])


def test_a_live_source_three_times_too_fast_builds_no_backlog_and_its_drops_add_up(engine):
    sink = Collect()
    stream = Stream("s", Ticker(period=0.01, delay=0.03), Gain(), sinks=[sink], slots=2)

    with serving(engine, stream) as status:
        backlog = []
        wait_for(lambda: backlog.append(status("s").tally.in_flight) or len(sink.results) >= 40)
        tally = engine.remove("s").tally

    numbers = [result.number for result in sink.results]
    assert sink.results == expected(sorted(set(numbers)))
    assert max(backlog) <= 2 * stream.slots
    assert (tally.delivered, tally.failed, tally.in_flight) == (len(numbers), 0, 0)
    skipped = numbers[-1] + 1 - len(numbers)
    assert tally.drops["overrun"] >= skipped > 0
    assert sink.finished == 1


def test_a_live_source_is_reopened_whenever_it_ends_fails_dies_or_hangs(engine, mishap):
    kinds = ["raise", "refuse", "die", "hang"]
    mishaps = tuple(mishap("read", 6 + 5 * turn, kind) for turn, kind in enumerate(kinds))
    source, sink = Ticker(mishaps=mishaps, burst=4, unreadable=(1,)), Collect()

    with serving(engine, Stream("s", source, Gain(), sinks=[sink], read_timeout=2)) as status:
        wait_for(lambda: sink.results and sink.results[-1].number > 25)
        assert status("s").reopenings > len(kinds)
        assert [failure.reason for failure in status("s").tally.failures] == ["item 1 is smudged"]

    assert [each.strikes for each in mishaps] == [1] * len(kinds)
    numbers = [result.number for result in sink.results]
    assert numbers == sorted(set(numbers))


def test_a_hung_decoder_and_a_blocked_sink_hold_up_only_their_own_streams(engine, mishap):
    hang, block = mishap("read", 2, "hang"), mishap("write", 2, "hang")
    sinks = {"hung": Collect(), "blocked": Collect(block)}
    hung = Stream("hung", Numbers((100,), (hang,)), Gain(), sinks=[sinks["hung"]])
    blocked = Stream("blocked", Numbers((100,)), Gain(), sinks=[sinks["blocked"]], slots=3)

    with serving(engine, hung, blocked) as status:
        wait_for(lambda: hang.strikes and block.strikes)
        healthy = list(engine.results(Stream("healthy", Numbers((100,)), Gain())))
        assert healthy == expected(range(100))
        assert [len(sink.results) for sink in sinks.values()] == [2, 2]
        assert status("blocked").tally.in_flight <= 2 * blocked.slots
        hang.release()
        block.release()
        wait_for(lambda: all(sink.finished for sink in sinks.values()))

    assert [sink.results for sink in sinks.values()] == [healthy, healthy]


def test_an_item_keeps_its_model_through_changes_and_deaths(engine, mishap):
    sink = Collect()
    source = Numbers((10**6,), (mishap("thin", 20, "die"), mishap("add_up", 40, "die")))
    gains = iter(range(2, 10**6))

    with serving(engine, Stream("s", source, Gain(), sinks=[sink])):
        wait_for(
            lambda: (
                engine.set_model("s", Gain(next(gains)))
                or (len(sink.results) > 60 and len({r.gains for r in sink.results}) > 5)
            )
        )

    used = [result.gains[0] for result in sink.results]
    assert used == sorted(used)
    assert sink.results == [expected([n], gain)[0] for n, gain in enumerate(used)]


def test_hung_workers_are_named_and_restarted(runner, mishap, caplog):
    hangs = mishap("read", 2, "hang"), mishap("thin", 4, "hang")
    engine = Engine(STAGES, runner, fuse=True, stage_timeout=2)

    results = list(engine.results(Stream("s", Numbers((8,), hangs), Gain(), read_timeout=2)))

    assert results == expected(range(8))
    assert "reader hung for 2 s" in caplog.text
    assert "scale+thin+add_up hung for 2 s" in caplog.text


def test_a_replica_takes_over_while_its_twin_is_busy(runner, mishap):
    hang, beyond = mishap("thin", 0, "hang"), mishap("add_up", 1, "none")
    engine = Engine(STAGES, runner, fuse=True, replicas={"thin": 2})
    sink = Collect()

    def release_once_overtaken(tallies):
        if beyond.strikes:
            hang.release()

    stream = Stream("s", Numbers((12,), (hang, beyond)), Gain(), sinks=[sink])
    engine.run([stream], release_once_overtaken)

    assert beyond.strikes
    assert sink.results == expected(range(12))


def test_a_stage_from_a_notebook_sees_the_users_world_and_only_the_models_in_use(runner):
    @dataclass
    class Seen:
        home: Path
        directory: Path
        writeable: bool
        pixels: np.ndarray
        model: int
        models_alive: int

    def look(item, model, allocate):
        toys.MODELS_ALIVE[id(model)] = model
        world = Path.home(), Path.cwd(), item.pixels.flags.writeable
        return Seen(*world, item.pixels, model.number, len(toys.MODELS_ALIVE))

    sink = Collect()
    stream = Stream("s", Numbers((10**6,)), Gain(), sinks=[sink])
    with Engine([look], runner) as engine, serving(engine, stream):
        for number in range(2, 8):
            engine.set_model("s", Gain(number))
            wait_for(lambda n=number: [seen.model for seen in sink.results[-20:]] == [n] * 20)

    first, last = sink.results[0], sink.results[-1]
    assert type(first) is Seen
    assert (first.home, first.directory, first.writeable) == (HOME, Path.cwd(), False)
    np.testing.assert_array_equal(first.pixels, toys.pixels_of(0, toys.SIDE))
    assert last.models_alive <= 2  # Inline, the stream's description still holds the first.
