"""One call of a guarded function: its values as JSON for the gateway, and the gateway's JSON as its values."""

import inspect
from collections.abc import Collection
from contextvars import Token
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python

from ._grant import Grant, Refusal, Stale, running

Reply = dict[str, Any]


class Call:
    """Enter it around the function. It catches how the function ends, and makes the report of that."""

    def __init__(self, bound: inspect.BoundArguments, ignore: Collection[str]) -> None:
        bound.apply_defaults()  # The rule must see all that the function will.
        self.bound = bound
        self.args: dict[str, Any] = {}
        self.report: Reply = {"status": "unknown"}
        self._ignore = ignore
        self._value: Any = None
        self._error: BaseException | None = None
        self._token: Token[Grant] | None = None
        for name, value in bound.arguments.items():
            left_out = value is None and bound.signature.parameters[name].default is None
            if name not in ignore and not left_out:
                self.args[name] = to_jsonable_python(value)

    def start(self, grant: Grant) -> None:
        """Put in the arguments that the gateway changed or filled, and make the grant current."""
        for name, granted in grant.args.items():
            if name not in self.bound.arguments or name in self._ignore:
                # Dropping it would turn off a `set` or a `bind` that the journal says was applied.
                raise TypeError(f"the gateway fills {name!r}, so the function needs that parameter, outside `ignore`")
            if name not in self.args:
                self.bound.arguments[name] = granted
            elif granted != self.args[name]:
                self.bound.arguments[name] = TypeAdapter(type(self.bound.arguments[name])).validate_python(granted)
        self._token = running.set(grant)

    def returned(self, value: Any) -> None:
        if inspect.iscoroutine(value) or inspect.isgenerator(value):
            value.close()
            raise TypeError("a guarded function must do its work before it returns, or be defined with `async def`")
        self._value = value
        self.report = {"status": "succeeded", "result": to_jsonable_python(value, fallback=str, inf_nan_mode="null")}

    def __enter__(self) -> None:
        pass

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> bool:
        if self._token is not None:
            running.reset(self._token)
        self._error = error
        if self._token is None:
            self.report = {"status": "unavailable"}
        elif isinstance(error, Stale):
            self.report = {"status": "stale"}
        elif isinstance(error, Exception) and not isinstance(error, TimeoutError) and self._value is None:
            self.report = {"status": "failed", "result": f"{type(error).__name__}: {error}"}
        # After a time-out, a cancellation or an interrupt, the work may or may not have been done: it stays unknown.
        return True

    def conclude(self, reply: Reply) -> Any:
        """Return or raise what the function did, as far as the gateway lets the caller see it."""
        interrupted = self._error is not None and not isinstance(self._error, Exception)
        unchanged = "result" in reply and {"status": reply["status"], "result": reply["result"]} == self.report
        if self._error is not None and (interrupted or unchanged or self._token is None):
            raise self._error
        return self._value if unchanged and "message" not in reply else for_model(reply)


def for_model(reply: Reply) -> Any:
    """Return the result of a reply that has nothing more to say, and otherwise its text."""
    if "message" not in reply:
        return reply.get("result")
    text = reply["message"]
    if "result" in reply:
        text += "\n" + TypeAdapter(Any).dump_json(reply["result"]).decode()
    return Refusal(text, reply["status"], reply.get("call_id"))
