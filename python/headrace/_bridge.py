"""Turns the library's asynchronous calls into futures of the running loop.

Each loop has one bridge, which only the loop's reader keeps alive. Closing the loop so ends the
bridge, and that cancels whatever was still awaited through it.
"""

import asyncio
import collections
import contextvars
import os
import weakref
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from headrace import _native

T = TypeVar("T")


class _Call(asyncio.Future[T]):
    """Tells the library of a cancellation at once, while its token is sure to be valid."""

    __slots__ = ("abort", "finish", "token")
    token: int
    finish: Callable[[Any], T]
    abort: Callable[[int], None] | None

    def cancel(self, msg: Any | None = None) -> bool:
        if not self.done():
            self.withdraw()
        return super().cancel(msg)

    def withdraw(self) -> None:
        abort, self.abort = self.abort, None
        if abort is not None:
            abort(self.token)

    def settle(self, outcome: object) -> None:
        self.abort = None
        try:
            result = self.finish(outcome)
        except Exception as error:
            if not self.done():
                # Its traceback's frames would keep the bridge beyond the loop's life.
                self.set_exception(error.with_traceback(None))
        else:
            if not self.done():
                self.set_result(result)
        del self.finish


class _Bridge:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.calls: dict[int, _Call[Any]] = {}
        self._answered: collections.deque[tuple[_Call[Any], object]] = collections.deque()
        self.port = _native.Port()
        self._loop = loop  # so that its id stays its own
        # In a context of its own, or the reader would keep the first caller's variables alive.
        contextvars.Context().run(loop.add_reader, self.port.fileno(), self._drain)

    def _drain(self) -> None:
        # A drained token can be given out again, so all are retired before any call is settled.
        for token, outcome in self.port.drain():
            if (call := self.calls.pop(token, None)) is not None:
                call.abort = None
                self._answered.append((call, outcome))
        self._settle()

    def _settle(self) -> None:
        try:
            while self._answered:
                _Call.settle(*self._answered.popleft())
        finally:
            if self._answered:  # after SystemExit or KeyboardInterrupt, the loop may run again
                self._loop.call_soon(self._settle)

    def __del__(self) -> None:
        for call in self.calls.values():
            call.withdraw()


_bridges: weakref.WeakValueDictionary[int, _Bridge] = weakref.WeakValueDictionary()
os.register_at_fork(after_in_child=_bridges.clear)


def value_of(outcome: Any) -> Any:
    if isinstance(outcome, BaseException):
        raise outcome
    return outcome


def start(
    begin: Callable[..., int],
    *arguments: object,
    finish: Callable[[Any], T] = value_of,
    abort: Callable[[int], None] | None = None,
) -> asyncio.Future[T]:
    """Calls `begin` with the loop's port and the arguments.

    `finish` makes the result of the outcome, which may be an exception. It runs also for a call
    that was cancelled, or that failed to begin. `abort` cancels the call, by its token.
    """
    loop = asyncio.get_running_loop()
    if (bridge := _bridges.get(id(loop))) is None:
        bridge = _bridges[id(loop)] = _Bridge(loop)
    call: _Call[T] = _Call(loop=loop)
    call.finish, call.abort = finish, abort
    try:
        call.token = begin(bridge.port, *arguments)
    except RuntimeError as error:
        refusal = error.with_traceback(None)
    else:
        bridge.calls[call.token] = call
        return call
    call.settle(refusal)
    return call


def spawn(coroutine: Callable[[], Coroutine[Any, Any, T]]) -> asyncio.Future[T]:
    """Runs it without being awaited. Whatever a task waits for here keeps that task alive."""
    return asyncio.get_running_loop().create_task(coroutine())
