"""A log that takes a bounded room on disk."""

from pathlib import Path

from foveate.operators.atomic import writing
from foveate.operators.sinks.spool import Log, Mark

FILES = 10


class RotatingLog(Log):
    """Keeps about the last `limit` bytes: in `name.jsonl`, and before that `name.1.jsonl` on."""

    def __init__(self, output: Path, limit: float) -> None:
        super().__init__(output)
        self._largest = limit / FILES
        self._header = b""

    def open(self, mark: Mark | None, header: bytes) -> None:
        self._header = header
        super().open(mark, header)

    def commit(self) -> Mark:
        """Files change only here, so that the mark is always one in the newest."""
        mark = super().commit()
        if mark[0] < self._largest:
            return mark
        names = [
            self.output,
            *(self.output.with_stem(f"{self.output.stem}.{age}") for age in range(1, FILES)),
        ]
        with writing(self.output):
            for newer, older in zip(names[-2::-1], names[:0:-1], strict=True):
                if newer.exists():
                    newer.replace(older)
        super().open(None, self._header)
        return super().commit()
