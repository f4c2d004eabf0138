"""Calls over a Unix socket, which cost a fraction of Ray's own when both ends share a machine."""

import asyncio
import os
import socket
import struct
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Self

_LENGTH = struct.Struct("<Q")


def listen(path: Path, answer: Callable[[bytes], bytes]) -> None:
    """Answer one caller from a thread, and end this process when either side gives up."""
    server = socket.socket(socket.AF_UNIX)
    server.bind(str(path))
    server.listen()

    def serve() -> None:
        try:
            with server:
                connection, _ = server.accept()
            requests = connection.makefile("rb")
            while header := requests.read(_LENGTH.size):
                connection.sendall(_frame(answer(requests.read(*_LENGTH.unpack(header)))))
        finally:
            os._exit(1)

    threading.Thread(target=serve, daemon=True).start()


class Line:
    """The caller's end. It raises `OSError` or `EOFError` once the other has gone."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer

    @classmethod
    async def connect(cls, path: Path) -> Self:
        try:
            return cls(*await asyncio.open_unix_connection(path))
        finally:
            path.unlink(missing_ok=True)

    async def ask(self, request: bytes) -> bytes:
        self._writer.write(_frame(request))
        header = await self._reader.readexactly(_LENGTH.size)
        return await self._reader.readexactly(*_LENGTH.unpack(header))

    def close(self) -> None:
        self._writer.transport.abort()


def _frame(message: bytes) -> bytes:
    return _LENGTH.pack(len(message)) + message
