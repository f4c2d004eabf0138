"""Log lines for collectors (one JSON object each) or for people."""

import json
import logging
from datetime import UTC, datetime

_STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime", "_ray_timestamp_ns"}


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            **{key: value for key, value in vars(record).items() if key not in _STANDARD_FIELDS},
        }
        return json.dumps(fields, default=str)


def log_to_standard_error(as_json: bool) -> None:
    handler = logging.StreamHandler()
    text = logging.Formatter("%(asctime)s %(levelname)-7s %(message)s")
    handler.setFormatter(JsonLines() if as_json else text)
    logger = logging.getLogger("foveate")
    logger.handlers, logger.propagate = [handler], False
    logger.setLevel(logging.INFO)
