"""Turns that are posted, with the verifier's cache warm: HTTP, gRPC, both stores, and `check`."""

import json
import os
import sqlite3
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path

from harness import PAIDUP
from rig import CLIENTS, Row, first_number, load, sidecar, table, write_lines

SECONDS = 6
ONE_CLAIM = {"answer": "Frames have a three-year warranty.", "evidence": ["The frame warranty lasts three years."]}


def post(url: str, turn: Row) -> bytes:
    with urllib.request.urlopen(f"{url}/paidup/v1/turns", json.dumps(turn).encode()) as response:
        return bytes(response.read())


def over_grpc(url: str, folder: Path, clients: int) -> float:
    def field(number: int, value: bytes) -> bytes:
        assert len(value) < 128, "a longer length takes more bytes"
        return bytes([number << 3 | 2, len(value)]) + value

    message = field(5, str(ONE_CLAIM["answer"]).encode()) + field(9, field(1, ONE_CLAIM["evidence"][0].encode()))
    (folder / "message").write_bytes(len(message).to_bytes(5, "big") + message)
    command = ["h2load", f"-c{clients}", f"-D{SECONDS}", f"-d{folder / 'message'}", "-Hcontent-type:application/grpc"]
    report = subprocess.check_output([*command, f"{url}/paidup.v1.LedgerService/CheckTurn"], text=True)
    # A refusal would have the status 200 too, but no body.
    assert first_number(r"\((\d+)\) data", report) > 0, report
    return first_number(r"([\d.]+) req/s", report)


def bare_commits(folder: Path, row: bytes) -> float:
    """Commits a second, of one row each and no other work."""
    with sqlite3.connect(folder / "bare.sqlite", isolation_level=None) as database:
        database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE turns (turn)")
        started, commits = time.perf_counter(), 0
        while time.perf_counter() - started < SECONDS:
            commits += database.execute("INSERT INTO turns VALUES (?)", [row]).rowcount
    return commits / SECONDS


def stores(turns: list[Row], folder: Path) -> Iterator[list[object]]:
    server = os.environ["POSTGRES_URL"]
    subprocess.run([os.environ["PSQL"], "--quiet", server, "--command", "CREATE DATABASE speed"], check=True)
    for store, flags in (("SQLite", []), ("PostgreSQL", ["--database", f"{server}/speed"])):
        with sidecar(folder, *flags) as ours:
            for name, sent in (("one claim", [ONE_CLAIM]), ("the real turns", turns)):
                results = [post(ours.url, turn) for turn in sent]
                bodies, url = write_lines(folder / "bodies", sent), f"{ours.url}/paidup/v1/turns"
                yield [f"{store}, HTTP, {name}", *(load(url, bodies, SECONDS, clients) for clients in (1, CLIENTS))]
            yield [f"{store}, gRPC, one claim", *(over_grpc(ours.url, folder, clients) for clients in (1, CLIENTS))]
    yield ["SQLite alone, one row and one commit for each", bare_commits(folder, results[0]), ""]


def measure(turns: list[Row], folder: Path) -> None:
    turns = [{key: turn.get(key) for key in ("question", "answer", "evidence")} for turn in turns]
    table("Durable turns a second", ["", "1 client", f"{CLIENTS} clients"], stores(turns, folder))
    report = subprocess.check_output([PAIDUP, "check", write_lines(folder / "turns.jsonl", turns)], text=True)
    rate = first_number(r"([\d.]+) claims a second", report)
    print(f"\n`paidup check` reads {rate:.0f} new claims a second.")
