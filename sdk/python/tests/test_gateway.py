import asyncio
import datetime
import inspect
import json
import os
import pathlib
import shutil
import socket
import sqlite3
import subprocess
import threading
import time

import httpx
import pytest
from agents import RunContextWrapper, function_tool
from fastmcp import Client, FastMCP
from pydantic import BaseModel

from callbound import Gateway, Refusal, Stale, current_grant

TESTDATA = pathlib.Path(__file__).parents[2] / "testdata"
SECRET = "0123456789abcdef0123456789abcdef"


@pytest.fixture(autouse=True)
def site(tmp_path, monkeypatch):
    shutil.copy(TESTDATA / "callbound.yaml", tmp_path)
    monkeypatch.chdir(tmp_path)
    sql((TESTDATA / "cases.sql").read_text())


@pytest.fixture
def gateway():
    gateway = Gateway.start(caller="alice")
    yield gateway
    gateway.close()


def sql(script):
    db = sqlite3.connect("cases.db")
    db.executescript(script)
    db.close()


def callbound(*args):
    return subprocess.run(["callbound", *args], check=True, stdout=subprocess.PIPE, text=True).stdout


def recorded():
    return [json.loads(line)["status"] for line in callbound("log", "--json").splitlines()]


def test_runs_only_on_a_grant(gateway):
    ran = []

    @gateway.guard
    def export(id: str) -> str:
        ran.append(id)
        return current_grant().version("case")

    assert export("CASE-1") == "7"
    refusal = export("case-2")
    assert isinstance(refusal, Refusal) and refusal.status == "denied" and refusal.startswith("Denied")
    assert ran == ["case-1"], "the function gets the source's spelling"
    assert recorded() == ["succeeded", "denied"]


def test_filled_arguments_and_repeats(gateway):
    ran = []

    @gateway.guard
    async def close_case(id: str, by: str | None = None) -> dict:
        ran.append(by)
        return {"closed": id}

    assert asyncio.run(close_case("case-1", by="bob")).status == "invalid"
    assert asyncio.run(close_case("case-1")) == {"closed": "case-1"}
    assert '{"closed":"case-1"}' in asyncio.run(close_case("case-1"))
    assert ran == ["alice"]


def test_a_filled_argument_is_never_dropped(gateway):
    def misspelt(id: str, user: str | None = None) -> None:
        pytest.fail("it ran")

    def ignored(id: str, by: str = "anybody") -> None:
        pytest.fail("it ran")

    for function, ignore in [(misspelt, ()), (ignored, ("by",))]:
        with pytest.raises(TypeError, match="'by'"):
            gateway.guard(function, name="close_case", ignore=ignore)("case-1")
    assert recorded() == ["unavailable", "unavailable"]


class Range(BaseModel):
    since: datetime.date


def test_values_keep_their_types(gateway):
    @gateway.guard
    def export(id: str, range: Range) -> Range:
        return range

    sent = Range(since=datetime.date(2027, 1, 1))
    assert export("case-1", sent) is sent


def test_a_filtered_result_replaces_the_functions(gateway):
    @gateway.guard
    def search():
        return [{"owner": "alice"}, {"owner": "bob"}]

    shown = str(search())
    assert "alice" in shown and "bob" not in shown


@pytest.mark.parametrize(
    ("error", "status", "raised"),
    [
        (ValueError("no"), "failed", True),
        (Stale(), "stale", False),
        (TimeoutError(), "unknown", False),
        (KeyboardInterrupt(), "unknown", True),
    ],
)
def test_an_exception_is_reported_as_what_it_is(gateway, error, status, raised):
    @gateway.guard
    def close_case(id: str, by: str | None = None):
        raise error

    if raised:
        with pytest.raises(type(error)):
            close_case("case-1")
    else:
        assert close_case("case-1").status == status
    assert recorded() == [status]
    assert "in_flight" not in callbound("log", "--json")


def test_a_stale_read_discloses_neither_result_nor_error(gateway):
    @gateway.guard
    def export(id: str, fail: bool):
        sql("UPDATE cases SET rev = rev + 1")
        if fail:
            raise ValueError("SECRET")
        return "SECRET"

    for fail in (False, True):
        refusal = export("case-1", fail)
        assert refusal.status == "stale" and "SECRET" not in refusal


def test_a_cancelled_call_is_unknown(gateway):
    async def cancel():
        started = asyncio.Event()

        @gateway.guard
        async def close_case(id: str, by: str | None = None):
            started.set()
            await asyncio.Event().wait()

        task = asyncio.create_task(close_case("case-1"))
        await started.wait()
        task.cancel()
        await task

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(cancel())
    assert recorded() == ["unknown"]


def test_a_late_result_is_withheld(gateway):
    @gateway.guard
    def hurry():
        time.sleep(1.2)
        return "SECRET"

    refusal = hurry()
    assert refusal.status == "unknown" and "SECRET" not in refusal


def test_the_caller_is_asked_on_each_call():
    callers = iter(["zoë", "alice"])
    gateway = Gateway.start(caller=lambda: next(callers))
    export = gateway.guard(lambda id: "done", name="export")
    assert [export("case-3")[:6] for _ in range(2)] == ["done", "Denied"]
    gateway.close()


def test_nothing_runs_without_the_gateway(gateway):
    gateway._child.communicate()
    gateway._child = None
    assert gateway.guard(lambda id: pytest.fail("it ran"), name="export")("case-1").status == "unavailable"


def serve(url):
    process = subprocess.Popen(["callbound", "serve"], env={**os.environ, "APP_SECRET": SECRET})
    while process.poll() is None:
        try:
            httpx.get(url + "/readyz").raise_for_status()
            return process
        except httpx.HTTPError:
            time.sleep(0.05)
    pytest.fail("the gateway did not start")


def test_a_report_waits_for_a_restart():
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    with open("callbound.yaml", "a") as config:
        config.write(f"listen: {address}\n")
    url = "http://" + address
    servers = [serve(url)]
    restart = threading.Timer(0.3, lambda: servers.append(serve(url)))
    try:

        @Gateway(url, SECRET, token=callbound("token", "--sub", "alice").strip()).guard
        def close_case(id: str, by: str | None = None):
            servers[0].kill()
            restart.start()
            return "closed"

        assert Gateway(url, SECRET, caller="alice").guard(close_case)("case-1").status == "unauthenticated"
        assert close_case("case-1") == "closed"
        assert recorded()[-1] == "succeeded"
    finally:
        if restart.is_alive():
            restart.join()
        for server in servers:
            server.kill()
            server.wait()


def test_a_broken_configuration_does_not_start():
    pathlib.Path("callbound.yaml").write_text("tols: {}")
    with pytest.raises(RuntimeError, match="did not start"):
        Gateway.start()


def test_a_missing_program_is_named():
    with pytest.raises(FileNotFoundError, match="install it"):
        Gateway.start(binary="./absent")


def test_functions_that_would_escape_the_record_are_refused(gateway):
    def generator(id):
        yield id

    for function in (generator, lambda **args: None):
        with pytest.raises(TypeError):
            gateway.guard(function)
    with pytest.raises(TypeError):
        gateway.guard(lambda id: generator(id), name="export")("case-1")


def test_frameworks_see_the_same_tool(gateway):
    def export(ctx: RunContextWrapper, id: str, pages: int = 1) -> dict:
        """Export a case.

        Args:
            id: Which one.
        """

    plain, guarded = function_tool(export), function_tool(gateway.guard(export))
    for field in ("name", "description", "params_json_schema"):
        assert getattr(guarded, field) == getattr(plain, field)
    assert inspect.signature(gateway.guard(export)).parameters == inspect.signature(export).parameters


def test_a_refusal_fits_a_typed_tools_output_schema(gateway):
    server = FastMCP("cases")

    @server.tool
    @gateway.guard
    def export(id: str) -> Range:
        return Range(since=datetime.date(2027, 1, 1))

    async def texts():
        async with Client(server) as client:
            return [(await client.call_tool("export", {"id": id})).content[0].text for id in ("case-1", "case-2")]

    allowed, denied = asyncio.run(texts())
    assert "2027-01-01" in allowed and denied.startswith("Denied")
