"""A model server that says what a test needs, in all three APIs, with reasoning and logprobs.

A real model cannot be made to err on cue. The request's `model` picks the script: `right`, `wrong`
(until it is corrected) or `stubborn`. Replies have the fields that the official SDKs require.
"""

import json
import re
import ssl
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]

OPENED = "The Harbor Bridge in Velmora opened in 1987."
LENGTH = "The Harbor Bridge is 412 metres long."
WRONG_LENGTH = "The Harbor Bridge is 960 metres long."
TOLL = "The toll for cars is three euros."
RIGHT = f"{OPENED} {LENGTH} {TOLL}"
WRONG = f"{OPENED} {WRONG_LENGTH} {TOLL}"


def tokens(text: str) -> list[Json]:
    words = re.findall(r"\s*\S+", text)
    return [
        {
            "token": word,
            "bytes": list(word.encode()),
            "logprob": -0.05,
            "top_logprobs": [],
        }
        for word in words
    ]


def chat(text: str, thought: str, with_logprobs: bool) -> tuple[Json, list[Json]]:
    head = {"id": "chatcmpl-a", "created": 1, "model": "scripted"}
    usage = {"prompt_tokens": 5, "completion_tokens": 7, "total_tokens": 12}

    def choice(content: Json, entries: list[Json], finish_reason: str | None = None) -> Json:
        logprobs = {"content": entries, "refusal": None} if with_logprobs and entries else None
        return {
            "index": 0,
            **content,
            "logprobs": logprobs,
            "finish_reason": finish_reason,
        }

    message = {"role": "assistant", "content": text, "reasoning_content": thought}
    whole = choice({"message": message}, tokens(text), "stop")
    choices = [
        choice({"delta": {"role": "assistant", "reasoning_content": thought}}, []),
        *(choice({"delta": {"content": token["token"]}}, [token]) for token in tokens(text)),
        choice({"delta": {}}, [], "stop"),
    ]
    chunk = {**head, "object": "chat.completion.chunk"}
    events = [
        *({**chunk, "choices": [each]} for each in choices),
        {**chunk, "choices": [], "usage": usage},
    ]
    return {
        **head,
        "object": "chat.completion",
        "choices": [whole],
        "usage": usage,
    }, events


def responses(text: str, thought: str, with_logprobs: bool) -> tuple[Json, list[Json]]:
    logprobs = tokens(text) if with_logprobs else []
    summary = {"type": "summary_text", "text": thought}
    reasoning = {"type": "reasoning", "id": "rs_a", "summary": [summary]}
    part = {
        "type": "output_text",
        "text": text,
        "annotations": [],
        "logprobs": logprobs,
    }
    message = {
        "type": "message",
        "id": "msg_a",
        "role": "assistant",
        "status": "completed",
        "content": [part],
    }
    opening = {
        "id": "resp_a",
        "object": "response",
        "created_at": 1,
        "model": "scripted",
        "tools": [],
    }
    usage = {"input_tokens": 5, "output_tokens": 7, "total_tokens": 12}
    body = {
        **opening,
        "status": "completed",
        "output": [reasoning, message],
        "usage": usage,
    }
    in_summary = {"item_id": "rs_a", "output_index": 0, "summary_index": 0}
    in_part = {"item_id": "msg_a", "output_index": 1, "content_index": 0}
    events: list[tuple[str, Json]] = [
        ("created", {"response": {**opening, "status": "in_progress", "output": []}}),
        (
            "output_item.added",
            {"output_index": 0, "item": {**reasoning, "summary": []}},
        ),
        (
            "reasoning_summary_part.added",
            {**in_summary, "part": {**summary, "text": ""}},
        ),
        ("reasoning_summary_text.delta", {**in_summary, "delta": thought}),
        ("reasoning_summary_text.done", {**in_summary, "text": thought}),
        ("reasoning_summary_part.done", {**in_summary, "part": summary}),
        ("output_item.done", {"output_index": 0, "item": reasoning}),
        (
            "output_item.added",
            {
                "output_index": 1,
                "item": {**message, "status": "in_progress", "content": []},
            },
        ),
        (
            "content_part.added",
            {**in_part, "part": {**part, "text": "", "logprobs": []}},
        ),
        *(
            (
                "output_text.delta",
                {
                    **in_part,
                    "delta": token["token"],
                    "logprobs": [token] if with_logprobs else [],
                },
            )
            for token in tokens(text)
        ),
        ("output_text.done", {**in_part, "text": text, "logprobs": logprobs}),
        ("content_part.done", {**in_part, "part": part}),
        ("output_item.done", {"output_index": 1, "item": message}),
        ("completed", {"response": body}),
    ]
    return body, [{"type": f"response.{name}", "sequence_number": n, **data} for n, (name, data) in enumerate(events)]


def messages(text: str, thought: str, _with_logprobs: bool) -> tuple[Json, list[Json]]:
    usage = {"input_tokens": 5, "output_tokens": 7}
    opening = {
        "id": "msg_a",
        "type": "message",
        "role": "assistant",
        "model": "scripted",
        "usage": usage,
    }
    thinking = {"type": "thinking", "thinking": "", "signature": ""}
    content = [
        {**thinking, "thinking": thought, "signature": "c2ln"},
        {"type": "text", "text": text},
    ]

    def block(index: int, start: Json, deltas: list[Json]) -> list[Json]:
        return [
            {"type": "content_block_start", "index": index, "content_block": start},
            *({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas),
            {"type": "content_block_stop", "index": index},
        ]

    thinks = [
        {"type": "thinking_delta", "thinking": thought},
        {"type": "signature_delta", "signature": "c2ln"},
    ]
    says = [{"type": "text_delta", "text": token["token"]} for token in tokens(text)]
    return {**opening, "content": content, "stop_reason": "end_turn"}, [
        {"type": "message_start", "message": {**opening, "content": []}},
        *block(0, thinking, thinks),
        {"type": "ping"},
        *block(1, {"type": "text", "text": ""}, says),
        {
            "type": "message_delta",
            "delta": {"stop_reason": "end_turn", "stop_sequence": None},
            "usage": usage,
        },
        {"type": "message_stop"},
    ]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        raw = self.rfile.read(int(self.headers["content-length"])).decode()
        request = json.loads(raw)
        corrected = request["model"] == "wrong" and "fact check" in raw
        text = RIGHT if corrected or request["model"] == "right" else WRONG
        api = {"completions": chat, "responses": responses, "messages": messages}[self.path.rsplit("/", 1)[1]]
        body, events = api(text, f"I recall: {text}", "logprobs" in raw)

        self.send_response(200)
        self.send_header(
            "content-type",
            "text/event-stream" if request.get("stream") else "application/json",
        )
        if not request.get("stream"):
            self.send_header("content-length", str(len(json.dumps(body))))
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())
            return
        self.end_headers()
        # A pause after each event, so that sentences really are checked while the rest is written.
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
            time.sleep(0.003)
        if api is chat:
            self.wfile.write(b"data: [DONE]\n\n")

    def log_message(self, format: str, *args: Any) -> None:
        pass


@contextmanager
def scripted_model(tls: ssl.SSLContext | None = None) -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http{'s' if tls else ''}://127.0.0.1:{server.server_port}"
        server.shutdown()
