import json
import os
import subprocess
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
from harness import PAIDUP, free_port

ANSWER = "The frame warranty lasts three years."


class Server:
    """A `paidup serve` that can be killed and started again on the same port."""

    def __init__(self, log, flags, wrapper, env):
        self.address = f"127.0.0.1:{free_port()}"
        self.command = [*wrapper, PAIDUP, "serve", "--listen", self.address, "--spot-check", "0", *map(str, flags)]
        self.log, self.env = log, os.environ | env
        self.api = httpx.Client(base_url=f"http://{self.address}/paidup/v1", timeout=120)

    def start(self):
        with self.log.open("w") as log:
            self.process = subprocess.Popen(self.command, stderr=log, env=self.env)
        while "listening on" not in self.log.read_text():
            assert self.process.poll() is None, self.log.read_text()
            time.sleep(0.02)
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def check(self, **turn):
        return self.api.post("/turns", json={"answer": ANSWER, **turn})

    def decisions(self):
        rows, after = [], {}
        while True:
            page = self.api.get("/decisions", params={"limit": 1000, **after}).raise_for_status().json()
            rows += page["items"]
            if page["next"] is None:
                return rows
            after = {"after": page["next"]}

    def chat(self):
        reply = self.api.post(f"http://{self.address}/v1/chat/completions", json={"messages": []})
        return reply.raise_for_status().json()["choices"][0]["message"]["content"]


def paidup(*arguments):
    return subprocess.run([PAIDUP, *map(str, arguments)], capture_output=True, text=True, timeout=120, check=False)


@pytest.fixture
def serve(tmp_path):
    servers = []

    def start(*flags, wrapper=(), env=None):
        servers.append(Server(tmp_path / f"server-{len(servers)}.log", flags, wrapper, env or {}))
        return servers[-1].start()

    yield start
    for server in servers:
        server.kill()


@pytest.fixture
def database():
    name, url = f"ledger_{uuid.uuid4().hex}", os.environ["POSTGRES_URL"]
    subprocess.run([os.environ["PSQL"], "--quiet", url, "--command", f"CREATE DATABASE {name}"], check=True)
    return f"{url}/{name}"


@pytest.fixture(params=["sqlite", "postgres"])
def store(request, tmp_path):
    """The flags that name a new ledger."""
    if request.param == "sqlite":
        return ["--data-dir", tmp_path / "ledger"]
    return ["--database", request.getfixturevalue("database")]


@pytest.fixture
def key(tmp_path):
    def add(tenant, role="administrator"):
        return paidup(
            "keys", "add", "--keys", tmp_path / "keys.toml", "--tenant", tenant, "--role", role
        ).stdout.strip()

    return add


class Upstream(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": ANSWER}}
        self.wfile.write(json.dumps({"choices": [choice]}).encode())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="session")
def upstream():
    with ThreadingHTTPServer(("127.0.0.1", 0), Upstream) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
