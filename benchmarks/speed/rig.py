"""Runs paidup, loads it, and prints what came of that."""

import json
import os
import re
import secrets
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import PAIDUP, free_port, get, running

Row = dict[str, Any]
CLIENTS = 64
# LiteLLM will not start without a key. The others are sent it too.
KEY = f"sk-{secrets.token_hex()}"


@dataclass
class Sidecar:
    url: str
    pid: int
    seconds_to_ready: float

    def megabytes(self, field: str = "VmRSS") -> float:
        return first_number(rf"{field}:\s+(\d+)", Path(f"/proc/{self.pid}/status").read_text()) / 1000

    def checked_turns(self) -> float:
        """Turns that were committed, less any that were shed."""
        counts = re.findall(r'paidup_claims_total\{status="(\w+)".* (\d+)', get(f"{self.url}/metrics"))
        claims = sum(int(count) for _, count in counts)
        checked = sum(int(count) for status, count in counts if status != "unchecked")
        return first_number(r"\npaidup_turns_total (\d+)", get(f"{self.url}/metrics")) * checked / max(claims, 1)


@contextmanager
def sidecar(folder: Path, *flags: object, settings: str = "", ledger: Path | None = None) -> Iterator[Sidecar]:
    """`paidup serve`, on a new ledger unless one is given."""
    own, address = Path(tempfile.mkdtemp(dir=folder)), f"127.0.0.1:{free_port()}"
    (own / "paidup.toml").write_text(f"limits.requests_per_second = 1000000\n{settings}")
    command = [PAIDUP, "serve", "--listen", address, "--config", own / "paidup.toml", "--data-dir", ledger or own]
    started = time.perf_counter()
    with running([str(part) for part in (*command, *flags)], own / "log") as process:
        get(f"http://{address}/readyz")
        yield Sidecar(f"http://{address}", process.pid, time.perf_counter() - started)


def in_process(*arguments: object) -> Any:
    return json.loads(subprocess.check_output([os.environ["IN_PROCESS"], *map(str, arguments)]))


def load(url: str, bodies: Path, seconds: int, clients: int = CLIENTS) -> float:
    """Requests a second, with wrk posting the lines of `bodies` in turn."""
    script = Path(__file__).with_name("post.lua")
    command = ["wrk", "-t1", f"-c{clients}", f"-d{seconds}", "--timeout=60", f"-s{script}", url]
    report = subprocess.check_output([*command, "--", str(bodies), KEY], text=True)
    assert "Non-2xx" not in report, report
    return first_number(r"Requests/sec:\s+([\d.]+)", report)


def first_number(pattern: str, text: str) -> float:
    found = re.search(pattern, text)
    return float(found[1]) if found else 0


def write_lines(path: Path, rows: Iterable[object]) -> Path:
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def table(title: str, header: list[str], rows: Iterable[Iterable[object]]) -> None:
    def cell(value: object) -> str:
        if not isinstance(value, float):
            return str(value)
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"

    print(f"\n## {title}\n\n| {' | '.join(header)} |\n|---|{'--:|' * (len(header) - 1)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(cell, row))} |", flush=True)
