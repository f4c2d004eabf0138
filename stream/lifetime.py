"""Resources that many users share, and that are cleaned up however the program ends."""

import atexit
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Self


class Shared:
    """A context manager that opens at the first `with` and closes when the last one ends."""

    def __init__(self) -> None:
        self._users = 0
        self._turn = threading.RLock()
        self._resources = ExitStack()

    def _open(self, resources: ExitStack) -> None:
        raise NotImplementedError

    def __enter__(self) -> Self:
        with self._turn:
            if self._users == 0:
                with ExitStack() as resources:
                    resources.enter_context(_sigterm_unwinding())
                    self._open(resources)
                    self._resources = resources.pop_all()
                atexit.register(self._close)
            self._users += 1
        return self

    def __exit__(self, *error: object) -> None:
        with self._turn:
            self._users -= 1
            if self._users == 0:
                atexit.unregister(self._close)
                self._close()

    def _close(self) -> None:
        self._resources.close()


@contextmanager
def _sigterm_unwinding() -> Iterator[None]:
    """Let SIGTERM run `finally` blocks as Ctrl-C does, unless the program has its own handler."""

    def unwind(number: int, _: object) -> None:
        sys.exit(128 + number)

    if signal.getsignal(signal.SIGTERM) is signal.SIG_DFL:
        with suppress(ValueError):  # Only the main thread may set handlers.
            signal.signal(signal.SIGTERM, unwind)
    try:
        yield
    finally:
        if signal.getsignal(signal.SIGTERM) is unwind:
            with suppress(ValueError):
                signal.signal(signal.SIGTERM, signal.SIG_DFL)
