import json
import subprocess
from pathlib import Path

import clients
import harness
import pytest
from scripted_model import LENGTH, OPENED, TOLL, scripted_model


@pytest.fixture(scope="session")
def llama(tmp_path_factory):
    with harness.llama_server(tmp_path_factory.mktemp("llama")) as url:
        yield url


@pytest.fixture(scope="session")
def before_llama(llama, tmp_path_factory):
    corpus = tmp_path_factory.mktemp("corpus")
    (corpus / "bridge.md").write_text(f"{OPENED} {LENGTH} {TOLL}\n")
    with harness.proxies(tmp_path_factory.mktemp("real"), llama, harness.MODES, "--corpus", str(corpus)) as urls:
        yield urls


@pytest.fixture(scope="session")
def before_script(tmp_path_factory):
    with (
        scripted_model() as model,
        harness.proxies(tmp_path_factory.mktemp("scripted"), model, harness.MODES) as urls,
    ):
        yield urls


@pytest.fixture(scope="session", params=["python", "node"])
def ask(request):
    if request.param == "python":
        yield clients.ask
        return
    command = ["node", Path(__file__).with_name("clients.js")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as node:

        def through_node(proxy, api, way, body):
            print(
                json.dumps({"proxy": proxy, "api": api, "way": way, "request": body}),
                file=node.stdin,
                flush=True,
            )
            seen = json.loads(node.stdout.readline())
            assert "error" not in seen, seen["error"]
            return clients.Seen(**seen)

        yield through_node
