"""The proxy in `observe`, beside nginx, TensorZero's gateway and LiteLLM."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import free_port, get, running
from rig import KEY, Row, load, sidecar, table, write_lines
from upstream import mock, nginx, request

SECONDS = 8
PATH = "/v1/chat/completions"
TENSORZERO = """
import sys, time, tensorzero
gateway = tensorzero._start_http_gateway(
    config_file=sys.argv[1], clickhouse_url=None, postgres_url=None, valkey_url=None, async_setup=False
)
print(gateway.base_url, flush=True)
time.sleep(3600)
"""


@contextmanager
def tensorzero(folder: Path, upstream: str) -> Iterator[str]:
    config, log = folder / "tensorzero.toml", folder / "tensorzero.log"
    config.write_text(f"""
        gateway.observability.enabled = false
        [models.mock]
        routing = ["mock"]
        providers.mock = {{ type = "openai", model_name = "mock", api_base = "{upstream}/v1", api_key_location = "none" }}
        """)
    quiet = {"TENSORZERO_DISABLE_PSEUDONYMOUS_USAGE_ANALYTICS": "1", "RUST_LOG": "error"}
    with running([f"{os.environ['GATEWAYS']}/python", "-c", TENSORZERO, str(config)], log, quiet) as process:
        while not (urls := [line for line in log.read_text().splitlines() if line.startswith("http://")]):
            assert process.poll() is None, log.read_text()
            time.sleep(0.1)
        yield urls[0].rstrip("/").removesuffix("/v1")


@contextmanager
def litellm(folder: Path, upstream: str) -> Iterator[str]:
    config, port = folder / "litellm.yaml", free_port()
    route = {"model": "openai/mock", "api_base": f"{upstream}/v1", "api_key": "none"}
    config.write_text(json.dumps({"model_list": [{"model_name": "mock", "litellm_params": route}]}))
    command = [f"{os.environ['GATEWAYS']}/litellm", "--config", str(config), "--telemetry", "False"]
    command += ["--host", "127.0.0.1", "--port", str(port)]
    settings = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_LOG": "ERROR", "LITELLM_MASTER_KEY": KEY}
    with running(command, folder / "litellm.log", settings):
        get(f"http://127.0.0.1:{port}/health/liveliness")
        yield f"http://127.0.0.1:{port}"


def cases(turns: list[Row], folder: Path, stream: bool) -> Iterator[list[object]]:
    forward = 'location / { proxy_pass http://model; proxy_http_version 1.1; proxy_set_header Connection ""; }'
    with (
        mock(folder, stream) as upstream,
        nginx(folder, forward, "auto", f"upstream model {{ server {upstream[7:]}; keepalive 128; }}") as plain,
        tensorzero(folder, upstream) as gateway,
        litellm(folder, upstream) as lite,
    ):
        for kilobytes in (1, 64):
            bodies = write_lines(folder / "body", [request(turns, kilobytes << 10, stream)])
            named = write_lines(
                folder / "named", [request(turns, kilobytes << 10, stream, "tensorzero::model_name::mock")]
            )
            row: list[object] = [f"{kilobytes} KB, {'streamed' if stream else 'whole'}"]
            for root, settings in ((f"{upstream}/logprobs", ""), (upstream, "proxy.logprobs = false")):
                with sidecar(folder, "--upstream", root, settings=settings) as ours:
                    rate = load(ours.url + PATH, bodies, SECONDS)
                    row.append(f"{rate:,.0f} ({ours.checked_turns() / (rate * SECONDS):.2%})")
            peers = ((plain, bodies), (gateway, named), (lite, bodies))
            yield [*row, *(load(url + PATH, body, SECONDS) for url, body in peers)]
            # LiteLLM is still working off its backlog.
            time.sleep(3)


def measure(turns: list[Row], folder: Path) -> None:
    header = ["Prompt", "paidup (checked)", "With `logprobs = false`", "nginx", "TensorZero", "LiteLLM"]
    table("Requests a second", header, (row for stream in (False, True) for row in cases(turns, folder, stream)))
