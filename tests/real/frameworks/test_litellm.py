"""A real LiteLLM gateway, with paidup as its guardrail in `block`."""

import json
import sys
from pathlib import Path

import harness
import openai
import pytest
from scripted_model import OPENED, RIGHT, TOLL, scripted_model

KEY = "sk-only-for-this-test-0123456789"
MESSAGES = [
    {"role": "system", "content": f"<context>\n{RIGHT}\n</context>"},
    {"role": "user", "content": "Tell me about the Harbor Bridge."},
]


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    folder = tmp_path_factory.mktemp("litellm")
    port = harness.free_port()
    command = [str(Path(sys.executable).with_name("litellm")), "--host", "127.0.0.1", "--port", str(port)]
    config = folder / "litellm.yaml"
    with scripted_model() as model, harness.proxies(folder, model, ["block"]) as urls:
        route = {"model_name": "*", "litellm_params": {"model": "openai/*", "api_base": f"{model}/v1", "api_key": "-"}}
        config.write_text(f"model_list: [{json.dumps(route)}]\n" + harness.recipe("LiteLLM", "yaml", urls["block"]))
        with harness.running([*command, "--config", str(config)], folder / "litellm.log", {"LITELLM_MASTER_KEY": KEY}):
            harness.get(f"http://127.0.0.1:{port}/health/liveliness")
            yield openai.OpenAI(base_url=f"http://127.0.0.1:{port}/v1", api_key=KEY), urls["block"]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(("model", "expected"), [("right", RIGHT), ("wrong", f"{OPENED} {harness.NOTICE} {TOLL}")])
def test_the_guardrail_checks_answers_against_their_request(services, model, expected, stream):
    gateway, paidup = services
    raw = gateway.chat.completions.with_raw_response.create(
        model=model, messages=MESSAGES, stream=stream, extra_headers={"x-paidup-scope": "chat-4"}
    )
    if stream:
        text = "".join(choice.delta.content or "" for chunk in raw.parse() for choice in chunk.choices)
    else:
        text = raw.parse().choices[0].message.content
    assert text == expected

    turn = harness.turn(paidup, raw.headers["x-litellm-call-id"])
    assert turn["scope"] == "chat-4"
    assert [note["found_in"] for note in turn["evidence"]] == ["fence:context"]
    assert [claim["status"] for claim in turn["claims"]] == ["paid", "paid" if model == "right" else "refuted", "paid"]
