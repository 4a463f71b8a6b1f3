"""What a client waits for: `observe` under load, `block` on a stream, and the tower layer."""

import http.client
import json
import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from proxy import PATH
from rig import Row, in_process, load, sidecar, table, write_lines
from upstream import mock, reply, request

PAUSE_SECONDS = 0.002


def waits(url: str, body: Row, count: int) -> tuple[list[float], list[float]]:
    """Milliseconds to the first word of each reply, and to its end."""
    connection = http.client.HTTPConnection(url.removeprefix("http://"))
    template, first, whole = json.dumps(body), [], []
    for serial in range(count):
        sent = template.replace("SERIAL", str(serial)).encode()
        started = time.perf_counter()
        connection.request("POST", PATH, sent, {"content-type": "application/json"})
        response, seen = connection.getresponse(), b""
        assert response.status == 200
        while b"Frames" not in seen:
            part = response.read1()
            assert part, seen
            seen += part
        first.append((time.perf_counter() - started) * 1000)
        response.read()
        whole.append((time.perf_counter() - started) * 1000)
        time.sleep(PAUSE_SECONDS)
    return first, whole


def added(proxied: list[float], direct: list[float]) -> list[float]:
    ours, theirs = (statistics.quantiles(times, n=100) for times in (proxied, direct))
    return [ours[percent - 1] - theirs[percent - 1] for percent in (50, 99)]


def modes(turns: list[Row], folder: Path) -> Iterator[list[object]]:
    for mode, kilobytes, stream, count in [
        ("observe", 1, False, 3000),
        ("observe", 1, True, 3000),
        ("observe", 64, True, 3000),
        ("block", 1, True, 200),
        ("block", 64, True, 200),
    ]:
        body = request(turns, kilobytes << 10, stream)
        with mock(folder, stream) as upstream:
            direct = waits(upstream, body, count)
            with sidecar(folder, "--upstream", f"{upstream}/logprobs", "--mode", mode) as ours:
                proxied = waits(ours.url, body, count)
                checked = ours.checked_turns() / count
        name = f"`{mode}`, {kilobytes} KB, {'streamed' if stream else 'whole'}"
        yield [name, *added(proxied[0], direct[0]), *added(proxied[1], direct[1]), f"{checked:.0%}"]


def capacity(turns: list[Row], folder: Path) -> Iterator[list[object]]:
    with mock(folder, stream=False) as upstream:
        for kilobytes in (1, 64):
            # The burst must fit in the queue.
            body, burst = request(turns, kilobytes << 10, stream=False), 400
            with sidecar(folder, "--upstream", f"{upstream}/logprobs") as ours:
                started = time.perf_counter()
                waits(ours.url, body, burst)
                while ours.checked_turns() < burst:
                    time.sleep(0.05)
                rate = burst / (time.perf_counter() - started)
                with ThreadPoolExecutor() as pool:
                    flood = pool.submit(load, ours.url + PATH, write_lines(folder / "body", [body]), 60)
                    memory = []
                    for _ in range(3):
                        time.sleep(19)
                        memory.append(ours.megabytes())
                    flood.result()
                yield [f"{kilobytes} KB", rate, *memory, ours.megabytes("VmHWM"), ours.seconds_to_ready]


def layer(turns: list[Row], folder: Path) -> Iterator[list[object]]:
    (folder / "reply").write_text(reply(stream=False, with_logprobs=True))
    for kilobytes in (1, 64):
        body = write_lines(folder / "body", [request(turns, kilobytes << 10, stream=False)])
        seconds = in_process("layer", body, folder / "reply")
        yield [f"{kilobytes} KB", seconds["observe"] * 1000, seconds["block"] * 1000]


def measure(turns: list[Row], folder: Path) -> None:
    header = ["", "First word, p50", "p99", "End, p50", "p99", "Checked"]
    table("Milliseconds added by the proxy", header, modes(turns, folder))
    table("Milliseconds for a call through the tower layer", ["Prompt", "`observe`", "`block`"], layer(turns, folder))
    header = ["Prompt", "Turns checked a second", "MB after 19 s", "38 s", "57 s", "Peak", "Seconds to ready"]
    table("Capacity and memory", header, capacity(turns, folder))
