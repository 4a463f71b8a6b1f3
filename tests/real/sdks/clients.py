"""One question through an official Python SDK. `clients.js` is its twin for Node."""

import json
from dataclasses import dataclass
from functools import cache
from typing import Any

import anthropic
import openai


@dataclass
class Seen:
    """What the application got."""

    text: str
    # Every object that the SDK handed over, as JSON.
    objects: list[Any]


def ask(proxy: str, api: str, way: str, request: dict[str, Any]) -> Seen:
    """`way` is `whole`, `iterator` (`stream=True`) or `helper` (`.stream()`)."""
    resource = resource_of(proxy, api)
    if way == "whole":
        final = resource.create(**request)
        return Seen(text_of(api, final), [plain(final)])
    if way == "iterator":
        events = list(resource.create(**request, stream=True))
        return Seen(
            "".join(delta_of(api, event) for event in events),
            [plain(event) for event in events],
        )
    with resource.stream(**request) as stream:
        objects = [plain(event) for event in stream]
        noun = {"chat": "completion", "responses": "response", "messages": "message"}[api]
        final = getattr(stream, f"get_final_{noun}")()
    return Seen(text_of(api, final), [*objects, plain(final)])


@cache
def resource_of(proxy: str, api: str) -> Any:
    if api == "messages":
        return anthropic.Anthropic(base_url=proxy, api_key="none", max_retries=0).messages
    client = openai.OpenAI(base_url=f"{proxy}/v1", api_key="none", max_retries=0)
    return client.chat.completions if api == "chat" else client.responses


def plain(model: Any) -> Any:
    return json.loads(model.model_dump_json(warnings=False))


def text_of(api: str, final: Any) -> str:
    if api == "messages":
        return "".join(block.text for block in final.content if block.type == "text")
    return str(final.choices[0].message.content if api == "chat" else final.output_text)


def delta_of(api: str, event: Any) -> str:
    if api == "chat":
        return "".join(choice.delta.content or "" for choice in event.choices)
    if api == "responses":
        return str(event.delta) if event.type == "response.output_text.delta" else ""
    return getattr(event.delta, "text", "") if event.type == "content_block_delta" else ""
