"""Starts the services that the SDK and framework suites talk to."""

import json
import os
import socket
import subprocess
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

REPOSITORY = Path(__file__).resolve().parents[3]
PAIDUP = os.environ.get("PAIDUP", str(REPOSITORY / "target/debug/paidup"))
MODES = ["observe", "annotate", "block", "repair"]
NOTICE = "[removed]"
PATIENCE_SECONDS = 180


def get(url: str) -> Any:
    """The JSON or text at `url`, once it answers with success."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            with urllib.request.urlopen(url, timeout=PATIENCE_SECONDS) as response:
                text = response.read().decode()
                return json.loads(text) if "json" in response.headers["content-type"] else text
        except (urllib.error.URLError, ConnectionError):
            if time.monotonic() > deadline:
                raise
            time.sleep(0.02)


def turn(proxy: str, turn_id: str) -> Any:
    """A turn's record, at the first try: the proxy waits for one that is still being checked."""
    url = f"{proxy}/paidup/v1/turns/{turn_id}?detail=true"
    with urllib.request.urlopen(url, timeout=PATIENCE_SECONDS) as response:
        return json.load(response)


def recipe(heading: str, language: str, proxy: str) -> str:
    """A code block of the integrations page, pointed at `proxy`."""
    section = (REPOSITORY / "docs/integrations.md").read_text().split(f"## {heading}\n")[1]
    return section.split(f"```{language}\n")[1].split("```")[0].replace("http://127.0.0.1:8787", proxy)


def free_port() -> int:
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return int(listener.getsockname()[1])


@contextmanager
def running(command: list[str], log: Path, env: dict[str, str] | None = None) -> Iterator[subprocess.Popen[bytes]]:
    with log.open("w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, env=os.environ | (env or {}))
    try:
        yield process
    finally:
        process.kill()
        process.wait()


@contextmanager
def llama_server(folder: Path) -> Iterator[str]:
    """llama.cpp with SmolLM2, as `install_llama` left them."""
    port = free_port()
    command = [
        os.environ["LLAMA_SERVER"],
        "--model",
        os.environ["LLAMA_MODEL"],
        "--alias",
        "smollm2",
    ]
    command += f"--host 127.0.0.1 --port {port} -c 4096 -np 2 -t 1 --temp 0 --offline --no-ui".split()
    with running(command, folder / "llama.log"):
        get(f"http://127.0.0.1:{port}/health")
        yield f"http://127.0.0.1:{port}"


@contextmanager
def proxies(folder: Path, upstream: str, modes: list[str], *flags: str) -> Iterator[dict[str, str]]:
    """A `paidup serve` for each mode, with the default verifier. Gives their URLs."""
    config = folder / "paidup.toml"
    config.write_text(f'[proxy]\nnotice = "{NOTICE}"\n')
    urls = {}
    with ExitStack() as stack:
        for mode in modes:
            address = f"127.0.0.1:{free_port()}"
            command = [
                PAIDUP,
                "serve",
                "--listen",
                address,
                "--mode",
                mode,
            ]
            command += [
                "--upstream",
                upstream,
                "--config",
                str(config),
                "--data-dir",
                str(folder / mode),
                *flags,
            ]
            stack.enter_context(running(command, folder / f"{mode}.log"))
            urls[mode] = f"http://{address}"
            get(f"{urls[mode]}/readyz")
        yield urls
