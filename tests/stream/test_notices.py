import errno
import threading
from dataclasses import dataclass

import pytest

from foveate.stream import Engine, InlineRunner, Stream, flow
from foveate.stream.ledger import Ledger
from foveate.stream.protocols import Notice
from tests.stream.toys import STAGES, Collect, Gain, RunningTotal, Ticker, serving, wait_for


@dataclass
class Word(Notice):
    text: str


class Talker(RunningTotal):
    def process(self, result):
        return [result, Word("seen")]

    def idle(self, seconds):
        return [Word("idle")]

    def stop(self):
        return [Word("stop")]


class Listener(Collect):
    takes_notices = True
    confirmed = 0

    def confirm(self):
        self.confirmed = len(self.results)


@pytest.fixture
def engine(tmp_path, monkeypatch):
    monkeypatch.setattr(flow, "COMMIT_INTERVAL", 0.05)
    with Engine(STAGES, InlineRunner(), ledger=tmp_path / "ledger") as engine:
        yield engine


def test_notices_reach_only_their_own_sinks_through_silence_and_a_stop(engine, mishap):
    results, words = Collect(), Listener()
    source = Ticker(mishaps=(mishap("read", 3, "hang"),))
    with serving(
        engine, Stream("s", source, Gain(1), [Talker(), RunningTotal()], [results, words])
    ):
        wait_for(
            lambda: results.results and words.results[: words.confirmed][-1:] == [Word("idle")]
        )
    assert words.results.count(Word("seen")) == len(results.results)
    assert not any(isinstance(each, Word) for each in results.results)
    assert words.results[words.confirmed - 1] == words.results[-1] == Word("stop")


def test_a_sink_is_confirmed_only_once_the_ledger_has_its_commit(engine, monkeypatch):
    def store_if_room(*arguments):
        if not room.is_set():
            raise OSError(errno.ENOSPC, "No space left on device")
        store(*arguments)

    words, room, store = Listener(), threading.Event(), Ledger.store
    words.confirmed = None
    monkeypatch.setattr(Ledger, "store", store_if_room)
    with serving(engine, Stream("s", Ticker(), Gain(1), [Talker()], [words])) as status:
        wait_for(lambda: status("s").phase == "retrying")
        confirmed_early = words.confirmed is not None
        room.set()
        wait_for(lambda: words.confirmed)
    assert not confirmed_early
