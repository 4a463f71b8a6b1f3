"""A model server that answers at once, played by nginx, and the requests that are sent to it."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import free_port, get, running
from rig import Row

FACTS = "The frame warranty lasts three years. Delivery takes two working days. Members pay no delivery fee."
ANSWER = (
    "Frames have a three-year warranty. Your bicycle arrives within two working days. Delivery is free for members."
)
HEAD = {"id": "chatcmpl-1", "created": 1, "model": "mock"}
USAGE = {"prompt_tokens": 250, "completion_tokens": 20, "total_tokens": 270}


def request(turns: list[Row], size: int, stream: bool, model: str = "mock") -> Row:
    """A prompt of about `size` bytes. Its heading has a SERIAL, so no verdict can be reused."""
    passages = (it if isinstance(it, str) else it["text"] for turn in turns for it in turn["evidence"])
    padding = "\n\n".join(passage for passage in passages if not passage.startswith("{"))
    context = f"# Shop SERIAL\n\n{FACTS}\n\n# Other notes\n\n{padding * (size // len(padding) + 1)}"[:size]
    messages = [
        {"role": "system", "content": f"<context>\n{context}\n</context>"},
        {"role": "user", "content": "What are the terms?"},
    ]
    return {"model": model, "messages": messages, "stream": stream}


def reply(stream: bool, with_logprobs: bool) -> str:
    tokens = re.findall(r" ?\w+|\W", ANSWER)

    def choice(part: str, said: list[str], finish_reason: str | None) -> Row:
        entries = [{"token": it, "logprob": -0.1, "bytes": list(it.encode()), "top_logprobs": []} for it in said]
        logprobs = {"content": entries} if with_logprobs else None
        message = {"role": "assistant", "content": "".join(said)}
        return {"choices": [{"index": 0, part: message, "logprobs": logprobs, "finish_reason": finish_reason}]}

    if not stream:
        return json.dumps({**HEAD, "object": "chat.completion", **choice("message", tokens, "stop"), "usage": USAGE})
    chunks = [*(choice("delta", [token], None) for token in tokens), {**choice("delta", [], "stop"), "usage": USAGE}]
    events = [json.dumps({**HEAD, "object": "chat.completion.chunk", **chunk}) for chunk in chunks]
    return "".join(f"data: {event}\n\n" for event in [*events, "[DONE]"])


@contextmanager
def nginx(folder: Path, server: str, workers: str = "1", before: str = "") -> Iterator[str]:
    port = free_port()
    config = folder / f"nginx-{port}.conf"
    config.write_text(f"""
        daemon off; worker_processes {workers}; pid {config}.pid; events {{ worker_connections 4096; }}
        http {{
            access_log off; keepalive_requests 100000000; client_body_buffer_size 256k; open_file_cache max=16;
            {before}
            server {{ listen 127.0.0.1:{port}; location = /health {{ return 200; }} {server} }}
        }}""")
    folder.chmod(0o755)
    with running(["nginx", "-e", "stderr", "-c", str(config)], folder / f"nginx-{port}.log") as process:
        try:
            get(f"http://127.0.0.1:{port}/health")
            yield f"http://127.0.0.1:{port}"
        finally:
            # Only a master that is asked to stop takes its workers along.
            process.terminate()
            process.wait()


@contextmanager
def mock(folder: Path, stream: bool) -> Iterator[str]:
    """Its replies have logprobs under the path /logprobs."""
    kind, locations = "text/event-stream" if stream else "application/json", ""
    for prefix, name in (("/logprobs", "with"), ("/", "without")):
        (folder / name).write_text(reply(stream, name == "with"))
        # nginx serves a file in answer to a POST only as an error page.
        locations += f"location {prefix} {{ error_page 418 =200 /{name}; return 418; }}"
        locations += f"location = /{name} {{ root {folder}; default_type {kind}; }}"
    with nginx(folder, locations) as url:
        yield url
