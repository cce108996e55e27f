"""Measures the SDK against SQLite, in one run: `python bench/run.py [FOLDER]`.

The stores go into a temporary folder within FOLDER. Both sides take turns, and medians count.
"""

import asyncio
import json
import random
import sqlite3
import sys
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from langchain_core.messages import AIMessage, HumanMessage
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, MessagesState, StateGraph

from turnseal import Store
from turnseal.langgraph import TurnsealSaver
from turnseal.protocol import EventInput

APPENDS, DELTAS, STEPS, ROUNDS = 1_000, 300_000, 1_000, 3


def prose(seed: int) -> str:
    """About 200 bytes that compress no better than text does."""
    chance = random.Random(seed)
    return " ".join("".join(chance.choices("etaoinshrdlucmfw", k=5)) for _ in range(33))


async def appends(folder: Path) -> None:
    ours, theirs = [], []
    with closing(sqlite3.connect(folder / "appends.db", isolation_level=None)) as database:
        database.execute("PRAGMA journal_mode=WAL")
        database.execute("PRAGMA synchronous=FULL")
        database.execute("CREATE TABLE events (session, seq, event, PRIMARY KEY (session, seq))")
        async with Store(folder / "appends") as store:
            session = store.session("bench")
            for seq in range(APPENDS):
                event: EventInput = {"type": "custom", "name": "note", "data": prose(seq)}
                start = time.perf_counter()
                await session.append(event)
                between = time.perf_counter()
                row = ("bench", seq, json.dumps(event))
                database.execute("INSERT INTO events VALUES (?, ?, ?)", row)
                ours.append(between - start)
                theirs.append(time.perf_counter() - between)
    compare("durable append", median(ours) * 1000, median(theirs) * 1000, "ms", "1.5")


async def deltas(folder: Path) -> None:
    rates = []
    async with Store(folder / "deltas") as store, store.session("bench").lock() as writer:
        for _ in range(ROUNDS):
            start = time.perf_counter()
            async with writer.begin("Go on.") as turn:
                for _ in range(DELTAS):
                    await turn.text("word ")
            rates.append(DELTAS / (time.perf_counter() - start))
    print(f"deltas, until durable: {median(rates):,.0f} a second (target: 100,000 or more)")


def run_thread(saver: BaseCheckpointSaver[Any]) -> None:
    def reply(state: MessagesState) -> MessagesState:
        return {"messages": [AIMessage(prose(len(state["messages"])))]}

    def route(state: MessagesState) -> str:
        return "reply" if len(state["messages"]) <= STEPS else END

    builder = StateGraph(MessagesState).add_node("reply", reply).add_edge(START, "reply")
    graph = builder.add_conditional_edges("reply", route).compile(checkpointer=saver)
    graph.invoke(
        {"messages": [HumanMessage("Go on.")]},
        {"configurable": {"thread_id": "bench"}, "recursion_limit": STEPS + 10},
    )


def on_turnseal(folder: Path) -> None:
    with Store(folder / "store") as store:
        run_thread(TurnsealSaver(store))


def on_sqlite(folder: Path) -> None:
    with SqliteSaver.from_conn_string(str(folder / "thread.db")) as saver:
        run_thread(saver)


def measure(work: Callable[[Path], None], within: Path) -> tuple[float, float]:
    """Seconds, with opening and closing, and megabytes of disk."""
    with TemporaryDirectory(dir=within) as folder:
        start = time.perf_counter()
        work(Path(folder))
        seconds = time.perf_counter() - start
        return seconds, sum(path.stat().st_blocks * 512 for path in Path(folder).rglob("*")) / 1e6


def threads(folder: Path) -> None:
    rounds = [(*measure(on_turnseal, folder), *measure(on_sqlite, folder)) for _ in range(ROUNDS)]
    our_time, our_disk, their_time, their_disk = map(median, zip(*rounds, strict=True))
    compare(f"LangGraph, {STEPS:,} steps, disk", our_disk, their_disk, "MB", "0.1")
    compare(f"LangGraph, {STEPS:,} steps, time", our_time, their_time, "s", "1")


def compare(what: str, ours: float, theirs: float, unit: str, target: str) -> None:
    figures = f"{ours:.3g} {unit} against SQLite's {theirs:.3g} {unit}"
    print(f"{what}: {figures}, ratio {ours / theirs:.3g} (target: {target} or less)")


if __name__ == "__main__":
    with TemporaryDirectory(dir=sys.argv[1] if sys.argv[1:] else None) as scratch:
        asyncio.run(appends(Path(scratch)))
        asyncio.run(deltas(Path(scratch)))
        threads(Path(scratch))
