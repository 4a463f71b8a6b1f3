"""One stand-in plays the model server, the retriever and the trace collector."""

import json
import os
import subprocess
import threading
import urllib.error
import urllib.request
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from harness import PAIDUP, free_port, get
from scripted_model import LENGTH, OPENED, WRONG, chat


class StandIn(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        self.server.requests.append(SimpleNamespace(path=self.path, headers=self.headers, body=body))
        media_type, reply = "application/json", ""
        if self.path == "/search":
            reply = json.dumps({"passages": [{"text": LENGTH, "origin": "source"}]})
        elif self.path == "/v1/chat/completions":
            request = json.loads(body)
            whole, chunks = chat(WRONG, "", with_logprobs=True)
            reply = "garbled" if request["model"] == "garbled" else json.dumps(whole)
            if request["stream"]:
                events = [*map(json.dumps, chunks), "[DONE]"]
                media_type, reply = "text/event-stream", "".join(f"data: {it}\n\n" for it in events)
        self.send_response(200)
        self.send_header("content-type", media_type)
        self.end_headers()
        self.wfile.write(reply.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def stand_in():
    server = ThreadingHTTPServer(("127.0.0.1", 0), StandIn)
    server.requests = []
    server.url = f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever).start()
    yield server
    server.shutdown()


class Sidecar:
    def __init__(self, address, log):
        self.address, self.url, self.log = address, f"http://{address}", log

    def post(self, path, body, headers=None):
        headers = {"content-type": "application/json", **(headers or {})}
        request = urllib.request.Request(self.url + path, json.dumps(body).encode(), headers)
        try:
            return urllib.request.urlopen(request).read()
        except urllib.error.HTTPError as refusal:
            return refusal.read()

    def ask(self, model="m", stream=False, headers=None):
        messages = [
            {"role": "system", "content": f"<context>\n{OPENED}\n</context>"},
            {"role": "user", "content": "Tell me about the Harbor Bridge."},
        ]
        return self.post("/v1/chat/completions", {"model": model, "messages": messages, "stream": stream}, headers)


@pytest.fixture
def serve(stand_in, tmp_path):
    """Runs `paidup serve`, and stops it as a supervisor would, so that it drains."""

    @contextmanager
    def sidecar(*flags, env=None):
        sidecar = Sidecar(f"127.0.0.1:{free_port()}", tmp_path / "paidup.log")
        config = tmp_path / "paidup.toml"
        config.write_text('audit.reuse_for = "0s"\nproxy.concurrency = 1\n')
        command = [PAIDUP, "serve", "--listen", sidecar.address, *flags]
        command += ["--data-dir", tmp_path / "data", "--config", config]
        command += ["--upstream", stand_in.url, "--retriever", f"{stand_in.url}/search"]
        with sidecar.log.open("w") as log:
            process = subprocess.Popen(command, stderr=log, env=os.environ | (env or {}))
        try:
            get(f"{sidecar.url}/readyz")
            yield sidecar
        finally:
            process.terminate()
            assert process.wait(120) == 0

    return sidecar
