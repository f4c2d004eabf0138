"""The coordinator is the same for every runner, so its finer points are tested inline."""

import gc
import random
import threading
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from foveate.stream import Engine, EngineError, InlineRunner, InputError, Stream, flow, hosts
from foveate.stream.status import KEPT_FAILURES
from tests.stream.toys import STAGES, Collect, Gain, Numbers, Ticker, expected, serving, wait_for


@pytest.fixture
def engine():
    with Engine(STAGES, InlineRunner(lanes=2), fuse=False) as engine:
        yield engine


@pytest.mark.parametrize("seed", range(25))
def test_any_layout_under_any_passing_faults_gives_the_plain_result(seed, mishap):
    rng = random.Random(seed)
    sizes = tuple(rng.choice([0, 1, 1, 2, 9]) for _ in range(rng.randint(1, 15)))
    steps = ["read", "scale", "thin", "add_up"]
    mishaps = tuple(
        mishap(rng.choice(steps), number, rng.choice(["die", "raise"]))
        for number in rng.sample(range(0, 40, 2), 6)
    )
    engine = Engine(
        STAGES,
        InlineRunner(lanes=rng.randint(1, 4)),
        fuse=rng.choice([True, False, [["scale", "thin"]]]),
        replicas={"thin": rng.randint(1, 3)},
    )
    sink, source = Collect(), Numbers(sizes, mishaps)
    limits = {"slots": rng.randint(1, 4), "window": rng.choice([1, 3, 100])}

    tally = engine.run([Stream("s", source, Gain(), sinks=[sink], **limits)])["s"]

    assert sink.results == expected(range(sum(sizes)))
    assert (tally.taken, tally.in_flight, tally.position) == (sum(sizes), 0, (len(sizes), 0))


def test_later_parts_run_ahead_of_a_stuck_one_only_as_far_as_the_window(engine, mishap):
    hang = mishap("read", 0, "hang")
    stream = Stream("s", Numbers((1, 500), (hang,)), Gain(), sinks=[sink := Collect()], window=10)

    with serving(engine, stream) as status:
        wait_for(lambda: status("s").tally.taken >= 10)
        engine.run([Stream("meanwhile", Numbers((100,)), Gain())])
        assert status("s").tally.taken == 10
        hang.release()
        wait_for(lambda: sink.finished)

    assert sink.results == expected(range(501))


def test_a_part_of_one_item_costs_one_call_to_a_reader(engine, monkeypatch):
    calls, take = [], hosts.FiniteReader.take
    monkeypatch.setattr(hosts.FiniteReader, "take", lambda *args: calls.append(1) or take(*args))

    engine.run([Stream("s", Numbers((1,) * 30), Gain())])

    assert len(calls) == 30


def test_a_hung_stage_that_wakes_up_cannot_spoil_the_second_attempt():
    attempts, retried, scribbled = [], threading.Event(), threading.Event()

    def fill(item, model, allocate):
        attempts.append(out := allocate((5000,), "u1"))
        if len(attempts) == 1:
            retried.wait()
            out[:] = 0
            scribbled.set()
        else:
            out[:] = 1
            retried.set()
            scribbled.wait()
        return int(out.sum())

    engine = Engine([fill], InlineRunner(), stage_timeout=0.5)

    assert list(engine.results(Stream("s", Numbers((1,))))) == [5000]


def test_a_part_that_keeps_killing_its_reader_is_named(engine, mishap):
    source = Numbers((2, 3), (mishap("read", 3, "die", times=99),))

    with pytest.raises(InputError, match=r"^s: cannot read item 1 of part 1: reader died$"):
        engine.run([Stream("s", source, Gain())])


def test_an_iterator_gives_what_came_before_an_error_and_then_raises_it(engine, mishap):
    results, got = (
        engine.results(Stream("s", Numbers((3, 3), (mishap("list", 1, "refuse"),)), Gain())),
        [],
    )

    with pytest.raises(InputError, match="not a toy"):
        got.extend(results)

    assert got == expected(range(3))


def test_an_iterator_raises_the_error_of_a_sink_that_cannot_open(engine):
    class Locked(Collect):
        def open(self, state):
            raise PermissionError(13, "Permission denied", "out.jsonl")

    with pytest.raises(InputError, match=r"^out\.jsonl: cannot write: Permission denied$"):
        list(engine.results(Stream("s", Numbers((3,)), Gain(), sinks=[Locked()])))


def test_an_abandoned_iterator_ends_the_threads_of_its_engine():
    before = set(threading.enumerate())
    results = Engine(STAGES, InlineRunner()).results(Stream("s", Ticker(), Gain()))
    next(results)
    assert set(threading.enumerate()) - before

    del results
    gc.collect()

    wait_for(lambda: set(threading.enumerate()) <= before)


def test_the_record_of_failures_is_bounded(engine):
    count = KEPT_FAILURES + 20

    tally = engine.run([Stream("s", Numbers((count,), unreadable=range(count)))])["s"]

    assert (tally.failed, len(tally.failures)) == (count, KEPT_FAILURES)
    assert tally.failures[-1].item == count - 1


@pytest.mark.parametrize("source", [Numbers((10**6,)), Ticker(period=0.001)], ids=["file", "live"])
def test_a_broken_sink_is_reopened_with_nothing_lost_or_doubled(
    engine, mishap, monkeypatch, source
):
    monkeypatch.setattr(flow, "COMMIT_INTERVAL", 0.02)
    full_disk = mishap("write", 30, "fill", times=999)
    flaky, steady = Collect(full_disk, mishap("commit", 0, "raise")), Collect()

    with serving(engine, Stream("s", source, Gain(), sinks=[flaky, steady])) as status:
        wait_for(lambda: status("s").reason == "s: cannot write: No space left on device")
        assert status("s").phase == "retrying"
        full_disk.release()
        wait_for(lambda: len(steady.results) > 60 and status("s").phase == "running")
        ended = engine.remove("s")

    assert flaky.results == steady.results
    assert (ended.tally.delivered, ended.reopenings) == (len(steady.results), full_disk.strikes + 1)


def test_a_service_lists_a_source_again_until_it_can(engine, mishap):
    source, sink = Numbers((3, 3, 3), (mishap("list", 2, "raise", times=2),)), Collect()

    with serving(engine, Stream("s", source, Gain(), sinks=[sink])) as status:
        wait_for(lambda: status("s").phase == "finished")
        assert (status("s").tally.taken, status("s").reopenings) == (9, 2)

    assert sink.results == expected(range(9))


def test_a_failed_stream_shows_its_reason_and_can_be_replaced_while_others_run(engine):
    class Clumsy:
        def restore(self, state):
            raise KeyError("zone")

    bystander, sink = Collect(), Collect()
    broken = Stream("s", Numbers((5,)), Gain(), [Clumsy()])

    with serving(
        engine, broken, Stream("other", Numbers((10**6,)), Gain(), sinks=[bystander])
    ) as status:
        wait_for(lambda: status("s").phase == "failed")
        assert status("s").reason == "KeyError: 'zone'"
        with pytest.raises(ValueError, match="two streams are called 's'"):
            engine.add(broken)
        engine.replace(Stream("s", Numbers((5,)), Gain(), sinks=[sink]))
        wait_for(lambda: sink.finished and bystander.results)
        assert status("other").phase == "running"

    assert bystander.results == expected(range(len(bystander.results)))


def test_draining_delivers_what_is_in_flight_and_takes_no_more(engine):
    sink = Collect()
    engine.add(Stream("s", Numbers((10**6,), delay=0.01), Gain(), sinks=[sink]))
    wait_for(lambda: sink.results)
    taken = engine.status().streams["s"].tally.taken

    engine.drain()

    status = engine.status().streams["s"]
    assert taken <= status.tally.taken == status.tally.delivered == len(sink.results)
    assert (status.phase, sink.finished, sink.is_open) == ("stopped", 0, False)
    with pytest.raises(EngineError, match="draining"):
        engine.add(Stream("late", Ticker()))


def test_a_live_stream_is_published_even_if_its_last_items_must_be_given_up(engine, mishap):
    hang, sink = mishap("thin", 3, "hang"), Collect()
    engine.add(Stream("s", Ticker(period=0.05, mishaps=(hang,)), Gain(), sinks=[sink], slots=50))
    wait_for(lambda: hang.strikes or engine.status().streams["s"].tally.taken > 20)

    tally = engine.remove("s", timeout=0.05).tally

    assert (sink.finished, tally.in_flight) == (1, 0)
    assert tally.drops["interrupted"] >= hang.strikes


def test_a_blocked_sink_cannot_keep_a_stream_from_being_removed(engine, mishap, monkeypatch):
    monkeypatch.setattr(flow, "CLOSING_TIME", 0.05)
    monkeypatch.setattr(flow, "BLOCKED_AFTER", 0.05)
    block = mishap("write", 1, "hang")
    engine.add(Stream("s", Numbers((50,)), Gain(), sinks=[sink := Collect(block)]))
    wait_for(lambda: block.strikes and engine.status().streams["s"].reason)

    assert engine.remove("s", timeout=0.05).phase == "stopped"
    block.release()
    wait_for(lambda: not sink.is_open)
    assert (len(sink.results), sink.finished) == (1, 0)


def test_a_question_that_the_engine_does_not_live_to_answer_is_an_engine_error():
    with ThreadPoolExecutor() as asking:
        with Engine(STAGES, InlineRunner()) as engine:
            engine.add(Stream("s", Numbers((1,)), Gain()))
            wait_for(lambda: engine.status().streams["s"].phase == "finished")
            answer = asking.submit(engine.glimpse, "s", 60)
            wait(fs=[answer], timeout=0.3)
        assert isinstance(answer.exception(10), EngineError)
