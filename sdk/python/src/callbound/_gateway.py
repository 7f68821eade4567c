"""The client of a gateway, and the decorator that puts a function behind it."""

import asyncio
import functools
import getpass
import inspect
import json
import logging
import os
import shutil
import subprocess
import time
from collections.abc import Callable, Collection, Coroutine, Mapping
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from typing import Any, ParamSpec, Self, TypeVar, overload
from urllib.parse import quote

import httpx

from ._call import Call, Reply, for_model
from ._grant import Grant, Resource

P = ParamSpec("P")
R = TypeVar("R")
Claims = str | Mapping[str, Any]
"""A caller's claims, or just the subject."""

_MAX_REQUESTS = 256
_UNREACHABLE = "The tool cannot be used right now. Nothing was done, and it is safe to retry shortly."
_UNREPORTED = (
    "The call ran, but its outcome could not be recorded, so its result is withheld. "
    "Do not repeat a change before you have checked whether it happened, and tell the user."
)
_log = logging.getLogger("callbound")


class Gateway:
    """A Callbound gateway that has this program as an `in_process` upstream.

    Give `token`, the caller's own, or, where the upstream says `callers: trusted`, `caller`. Either can be a
    function, which is asked on each call.
    """

    def __init__(
        self,
        url: str,
        secret: str,
        *,
        token: str | Callable[[], str] | None = None,
        caller: Claims | Callable[[], Claims] | None = None,
    ) -> None:
        if (token is None) == (caller is None):
            raise ValueError("give exactly one of token and caller")
        self._token = token
        self._caller = caller
        self._child: subprocess.Popen[bytes] | None = None
        self._threads = ThreadPoolExecutor(_MAX_REQUESTS, "callbound")
        self._url = url.rstrip("/")
        self._http = httpx.Client(
            headers={"Callbound-Executor": secret, "Content-Type": "application/json"},
            timeout=60,
            limits=httpx.Limits(max_connections=None, keepalive_expiry=300),
            mounts={"all://127.0.0.1": None, "all://localhost": None},  # The secret goes to no proxy on the way there.
        )

    @classmethod
    def start(
        cls,
        config: str | os.PathLike[str] = "callbound.yaml",
        *,
        caller: Claims | Callable[[], Claims] | None = None,
        binary: str = "callbound",
    ) -> Self:
        """Run the gateway as a child process, which ends with this one. The default caller is the OS user."""
        if shutil.which(binary) is None:
            raise FileNotFoundError(f"there is no program {binary}: install it on the PATH, or give its path as binary")
        command = [binary, "serve", "--child", f"--config={os.fspath(config)}"]
        child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        line = child.stdout.readline() if child.stdout else b""
        if not line:
            child.communicate()
            raise RuntimeError(f"{binary} did not start with {config}; its standard error says why")
        started = json.loads(line)
        gateway = cls(started["url"], started["secret"], caller=getpass.getuser() if caller is None else caller)
        gateway._child = child
        return gateway

    def close(self) -> None:
        """Close the connections, and stop the gateway if `start` ran it."""
        self._threads.shutdown()
        self._http.close()
        if self._child is not None:
            self._child.communicate()

    @overload
    def guard(
        self, function: Callable[P, Coroutine[Any, Any, R]], *, name: str = ..., ignore: Collection[str] = ...
    ) -> Callable[P, Coroutine[Any, Any, R | str]]: ...
    @overload
    def guard(
        self, function: Callable[P, R], *, name: str = ..., ignore: Collection[str] = ...
    ) -> Callable[P, R | str]: ...
    def guard(
        self, function: Callable[..., Any], *, name: str = "", ignore: Collection[str] = ("self", "cls", "ctx")
    ) -> Callable[..., Any]:
        """Make the function run only on a grant, and return a `Refusal` otherwise.

        `name` is the tool's name in the configuration, by default the function's. `ignore` lists the parameters that
        the program fills, not the model, and which the gateway is not shown.
        """
        tool = name or function.__name__
        signature = _signature(function)

        def run(*args: Any, **kwargs: Any) -> Any:
            call = Call(signature.bind(*args, **kwargs), ignore)
            identity = self._identify()
            grant = self._ask(tool, call.args, identity)
            if not isinstance(grant, Grant):
                return for_model(grant)
            with call:
                call.start(grant)
                call.returned(function(*call.bound.args, **call.bound.kwargs))
            return call.conclude(self._report(grant, call.report, identity))

        async def run_async(*args: Any, **kwargs: Any) -> Any:
            in_thread = functools.partial(asyncio.get_running_loop().run_in_executor, self._threads)
            call = Call(signature.bind(*args, **kwargs), ignore)
            identity = self._identify()
            grant = await in_thread(self._ask, tool, call.args, identity)
            if not isinstance(grant, Grant):
                return for_model(grant)
            with call:
                call.start(grant)
                call.returned(await function(*call.bound.args, **call.bound.kwargs))
            return call.conclude(await asyncio.shield(in_thread(self._report, grant, call.report, identity)))

        guarded = functools.wraps(function)(run_async if inspect.iscoroutinefunction(function) else run)
        # Frameworks make an output schema from the return type, and a refusal must fit it.
        returns = signature.return_annotation
        if returns not in (signature.empty, str, "str"):
            returns = f"{returns} | str" if isinstance(returns, str) else returns | str
            guarded.__annotations__ = {**function.__annotations__, "return": returns}
            guarded.__dict__["__signature__"] = signature.replace(return_annotation=returns)
        return guarded

    def _identify(self) -> dict[str, str]:
        if self._token is not None:
            return {"Authorization": f"Bearer {self._token() if callable(self._token) else self._token}"}
        claims = self._caller() if callable(self._caller) else self._caller
        return {"Callbound-Caller": json.dumps({"sub": claims} if isinstance(claims, str) else dict(claims or {}))}

    def _ask(self, tool: str, args: Mapping[str, Any], headers: Mapping[str, str]) -> Grant | Reply:
        reply = self._post(f"/v1/grants/{quote(tool, safe='')}", args, headers)
        if reply is None:
            return {"status": "unavailable", "message": _UNREACHABLE}
        if reply["status"] != "granted":
            return reply
        resources = [
            Resource(r["role"], r["type"], r["id"], r["version"], r.get("missing", False)) for r in reply["resources"]
        ]
        return Grant(reply["call_id"], reply["args"], resources, datetime.fromisoformat(reply["deadline"]))

    def _report(self, grant: Grant, report: Reply, headers: Mapping[str, str]) -> Reply:
        """Try until the deadline, since the gateway may be restarting. It takes a report only once."""
        while True:
            reply = self._post(f"/v1/calls/{grant.call_id}/outcome", report, headers)
            if reply is not None and reply.get("call_id") == grant.call_id:
                return reply
            if (reply is not None and reply["status"] != "unavailable") or datetime.now(UTC) >= grant.deadline:
                _log.error("the outcome of call %s was not taken: %s", grant.call_id, reply and reply.get("message"))
                return {"status": "unknown", "call_id": grant.call_id, "message": _UNREPORTED}
            time.sleep(0.25)

    def _post(self, path: str, body: Mapping[str, Any], headers: Mapping[str, str]) -> Reply | None:
        """Return the gateway's reply, or None if none came."""
        try:
            text = json.dumps(body, separators=(",", ":"))
            reply = self._http.post(self._url + path, content=text, headers=headers).json()
        except (httpx.HTTPError, ValueError) as error:
            # Only the type is logged: the error for a bad header quotes the token.
            _log.warning("no reply from the gateway to POST %s: %s", path, type(error).__name__)
            return None
        return reply if isinstance(reply, dict) and "status" in reply else None


def _signature(function: Callable[..., Any]) -> inspect.Signature:
    """Return the signature, unless the function could take or give values that the gateway does not see."""
    signature = inspect.signature(function)
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise TypeError(f"{function.__name__} is a generator, whose work would go on after its outcome is recorded")
    for parameter in signature.parameters.values():
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            raise TypeError(f"{function.__name__} takes {parameter}; a guarded function names each of its parameters")
    return signature
