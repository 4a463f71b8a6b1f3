"""How time and memory grow with the ledger, and with a turn's evidence, claims and corpus."""

import itertools
import json
import statistics
import time
import urllib.request
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from api import ONE_CLAIM, post
from harness import get
from rig import Row, in_process, sidecar, table, write_lines

SIZES = (10_000, 1_000_000)


def milliseconds(work: Callable[[], object], times: int = 1) -> float:
    def once() -> float:
        started = time.perf_counter()
        work()
        return (time.perf_counter() - started) * 1000

    return statistics.median(once() for _ in range(times))


def routes(folder: Path, beliefs: int) -> dict[str, float]:
    ledger, serial = folder / str(beliefs), itertools.count()
    in_process("fill", ledger, beliefs)
    with sidecar(folder, ledger=ledger) as ours:
        root = f"{ours.url}/paidup/v1"

        def send(method: str, route: Callable[[], str], body: Row | None = None) -> bytes:
            request = urllib.request.Request(root + route(), json.dumps(body).encode() if body else None, method=method)
            with urllib.request.urlopen(request) as response:
                return bytes(response.read())

        belief = get(f"{root}/beliefs?limit=1")["items"][0]["id"]
        reads = ["/turns/50", "/beliefs", "/beliefs?search=absent", "/beliefs?scope=big", f"/beliefs/{belief}"]
        reads += ["/decisions?order=newest", "/comparison", "/comparison?since=24h", "/comparison?scope=big"]
        work = {f"GET {route.replace(belief, '{id}')}": partial(send, "GET", route.__str__) for route in reads}
        work["POST /turns"] = partial(send, "POST", lambda: "/turns", ONE_CLAIM)
        work["POST /revocations"] = partial(send, "POST", lambda: "/revocations", {"source": "terms"})
        work["DELETE /turns/{id}"] = partial(send, "DELETE", lambda: f"/turns/{next(serial)}")
        return {f"`{name}`": milliseconds(call, 15) for name, call in work.items()}


def tenfold(turns: list[Row], folder: Path) -> Iterator[list[object]]:
    texts = [it if isinstance(it, str) else it["text"] for turn in turns for it in turn["evidence"]]

    def passages(count: int) -> list[Row]:
        # Numbering each sentence keeps the copies apart.
        copies = zip(range(count), itertools.cycle(texts))
        return [{"id": str(at), "text": text[:2000].replace(". ", f" in case {at}. ")} for at, text in copies]

    def cost(turn: Row, corpus: list[Row] | None = None) -> tuple[float, float]:
        flags = ["--corpus", write_lines(folder / "corpus.jsonl", corpus)] if corpus else []
        with sidecar(folder, *flags) as ours:
            post(ours.url, ONE_CLAIM)
            indexing = ours.seconds_to_ready * 1000 if corpus else 0
            return indexing + milliseconds(lambda: post(ours.url, turn)), ours.megabytes("VmHWM")

    def claims(count: int) -> str:
        return " ".join(f"The parcel in bay {at + 2} weighs {at + 7} kilograms." for at in range(count))

    answer = turns[0]["answer"]
    cases: dict[str, Callable[[int], tuple[float, float]]] = {
        "20 passages": lambda scale: cost({"answer": answer, "evidence": passages(20 * scale)}),
        "200 passages": lambda scale: cost({"answer": answer, "evidence": passages(200 * scale)}),
        "20 claims": lambda scale: cost({"answer": claims(20 * scale), "evidence": [claims(200)]}),
        "A corpus of 5,000 passages, from the start": lambda scale: cost({"answer": answer}, passages(5000 * scale)),
    }
    for name, case in cases.items():
        (usual, usual_memory), (large, large_memory) = case(1), case(10)
        yield [name, usual, large, large / usual, usual_memory, large_memory]


def measure(turns: list[Row], folder: Path) -> None:
    table(
        "Ten times the input", ["", "ms", "Ten times as much", "Ratio", "Peak MB", "Ten times"], tenfold(turns, folder)
    )
    small, large = (routes(folder, beliefs) for beliefs in SIZES)
    rows = [(route, small[route], large[route], large[route] / small[route]) for route in small]
    table("Milliseconds for a route", ["", *(f"{beliefs:,} beliefs" for beliefs in SIZES), "Ratio"], rows)
