"""Taking the waits out of the debugger's link to the IDE. They, and not the values, are most of a stock step."""

from __future__ import annotations

import _socket
import _thread
import contextlib
import sys
import types
from collections.abc import Callable
from typing import Any

from _pydevd_bundle import pydevd_comm

from safeinspect.base.native import unpatched
from safeinspect.config import settings
from safeinspect.hosts.patches import Patches, stock

_allocate_lock = unpatched("_thread", "allocate_lock")


class _Thread(_thread._local):
    requests_seen = 0
    had_news = False  # at its last sleep. The request that it then served may have been a step, which ends the pause


_this_thread = _Thread()


def send_at_once(debugger: Any) -> None:
    """A reply takes more than one write, and TCP holds back the rest until a delayed acknowledgement of the first."""
    if settings.current().tcp_nodelay:
        with contextlib.suppress(AttributeError, OSError):  # There may be no link, or one that is not TCP.
            debugger.writer.sock.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1)


class _WakeableTime:
    """Stands in for the module `time`. The sleeps of one function end as soon as a request has arrived."""

    def __init__(self, time: types.ModuleType, poller: types.CodeType) -> None:
        self._time = time
        self._poller = poller
        self._requests = 0
        self._sleepers: list[Any] = []

    def __getattr__(self, name: str) -> Any:
        return getattr(self._time, name)

    def sleep(self, seconds: float) -> None:
        # A patched sleep may be what lets the debugger's reader run, as gevent's is where that is a greenlet.
        if sys._getframe(1).f_code is not self._poller or type(self._time.sleep) is not types.BuiltinFunctionType:
            self._time.sleep(seconds)
            return
        alarm = _allocate_lock()
        alarm.acquire()
        self._sleepers.append(alarm)
        try:
            seen, _this_thread.requests_seen = _this_thread.requests_seen, self._requests
            had_news, _this_thread.had_news = _this_thread.had_news, seen != _this_thread.requests_seen
            if not (had_news or _this_thread.had_news):
                alarm.acquire(True, seconds)
        finally:
            self._sleepers.remove(alarm)

    def after_request(self, original: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return original(*arguments)
        finally:
            self._requests += 1
            for alarm in list(self._sleepers):
                if alarm.locked():
                    alarm.release()


def wake_for_requests(patches: Patches, debugger_class: Any) -> None:
    """PyCharm's paused thread looks for requests every 10 ms. The other debuggers wait on an event."""
    poller = stock(debugger_class._do_wait_suspend)
    time = poller.__globals__.get("time")
    if "sleep" in poller.__code__.co_names and type(time) is types.ModuleType:
        wakeable = poller.__globals__["time"] = _WakeableTime(time, poller.__code__)
        patches.on_undo(lambda: poller.__globals__.update(time=time))
        patches.wrap(pydevd_comm.ReaderThread, "process_command", wakeable.after_request)
