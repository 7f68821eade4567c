"""Print what guarding adds to a function. From this folder, with callbound on the PATH:

PYTHONPATH=src python bench.py
"""

import asyncio
import contextlib
import pathlib
import shutil
import sqlite3
import statistics
import tempfile
import time
from collections.abc import Callable

from callbound import Gateway

TESTDATA = pathlib.Path(__file__).resolve().parents[1] / "testdata"


def export(id: str, note: object) -> dict[str, object]:
    return {"exported": note}


async def export_async(id: str, note: object) -> dict[str, object]:
    return export(id, note)


def measure(name: str, call: Callable[[object], object], note: object, calls: int) -> None:
    spent = []
    cpu_before = time.process_time()
    for _ in range(calls):
        began = time.perf_counter()
        result = call(note)
        spent.append((time.perf_counter() - began) * 1000)
        if result != {"exported": note}:
            raise RuntimeError(f"a call failed: {result!s:.300}")
    cpu = (time.process_time() - cpu_before) * 1000 / calls
    p99 = sorted(spent)[calls * 99 // 100]
    print(f"{name}: median {statistics.median(spent):.2f} ms, p99 {p99:.2f} ms, this process's CPU {cpu:.2f} ms")


with tempfile.TemporaryDirectory() as site:
    with contextlib.closing(sqlite3.connect(f"{site}/cases.db")) as db:
        db.executescript((TESTDATA / "cases.sql").read_text())
    config = shutil.copy(TESTDATA / "callbound.yaml", site)
    with contextlib.closing(Gateway.start(config, caller="alice")) as gateway, asyncio.Runner() as loop:
        guarded = gateway.guard(export)
        guarded_async = gateway.guard(export_async, name="export")
        measure("small", lambda note: guarded("case-1", note), "a note", 2000)
        measure("small, async", lambda note: loop.run(guarded_async("case-1", note)), "a note", 2000)
        measure("100 KB each way", lambda note: guarded("case-1", note), "x" * 100_000, 200)
        measure("1 MB each way", lambda note: guarded("case-1", note), "x" * 1_000_000, 30)
        rows = [{"id": i, "name": f"row {i}"} for i in range(32_000)]
        measure("1 MB of rows each way", lambda note: guarded("case-1", note), rows, 10)
