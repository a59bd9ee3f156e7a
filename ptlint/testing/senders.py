"""Which line of this process sent a request. Watches sockets, so it works with any HTTP client."""

import os
import socket
import sys
import sysconfig
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from types import FrameType
from typing import Any
from unittest.mock import patch

_WATCHED_METHODS = ("send", "sendall")
_PACKAGE_FOLDERS = ("site-packages", "dist-packages")
_NOT_THE_USERS = ("<", f"{Path(__file__).parents[1]}{os.sep}", f"{sysconfig.get_path('stdlib')}{os.sep}")

_lock = threading.Lock()
_patches = ExitStack()
_lines: dict[tuple[str, int], dict[int, str | None]] = {}  # by the server's address, then by the client's port


def watch(server: tuple[str, int]) -> None:
    with _lock:
        if not _lines:
            for name in _WATCHED_METHODS:
                _patches.enter_context(
                    patch.object(socket.socket, name, _noting_the_line(getattr(socket.socket, name)))
                )
        _lines[server] = {}


def unwatch(server: tuple[str, int]) -> None:
    with _lock:
        del _lines[server]
        if not _lines:
            _patches.close()


def sending_line(server: tuple[str, int], client_port: int) -> str | None:
    """`file:line` of the user's code that began the current request on a connection."""
    return _lines.get(server, {}).pop(client_port, None)


def _noting_the_line(method: Callable[..., Any]) -> Callable[..., Any]:
    def send(self: socket.socket, data: Any, /, *flags: Any) -> Any:
        with suppress(OSError, TypeError):
            if data[:5] == b"POST " and (lines := _lines.get(self.getpeername())) is not None:
                lines[self.getsockname()[1]] = _innermost_user_line(sys._getframe(1))
        return method(self, data, *flags)

    return send


def _innermost_user_line(frame: FrameType | None) -> str | None:
    while frame is not None:
        file = frame.f_code.co_filename
        is_library = file.startswith(_NOT_THE_USERS) or any(folder in file for folder in _PACKAGE_FOLDERS)
        if not is_library and file.endswith(".py"):
            return f"{file.removeprefix(os.getcwd() + os.sep)}:{frame.f_lineno}"
        frame = frame.f_back
    return None
