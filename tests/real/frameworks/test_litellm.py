"""A real LiteLLM gateway, with paidup as its guardrail in `block`."""

import sys
from pathlib import Path

import harness
import openai
import pytest
import yaml
from scripted_model import OPENED, RIGHT, TOLL, scripted_model

KEY = "sk-only-for-this-test-0123456789"
EDITED = f"{OPENED} {harness.NOTICE} {TOLL}"
MESSAGES = [
    {"role": "system", "content": f"<context>\n{RIGHT}\n</context>"},
    {"role": "user", "content": "Tell me about the Harbor Bridge."},
]


def configuration(model, paidup):
    """Both recipes, for each request to choose between."""
    route = {
        "model_name": "*",
        "litellm_params": {
            "model": "openai/*",
            "api_base": f"{model}/v1",
            "api_key": "-",
        },
    }
    [recipe] = yaml.safe_load(harness.recipe("LiteLLM", "yaml", paidup))["guardrails"]
    refuse = recipe["litellm_params"] | {"default_on": False}
    rewrite = refuse | yaml.safe_load(harness.recipe("A notice in place of an error", "yaml", paidup))
    guardrails = {"refuse": refuse, "rewrite": rewrite}
    return {
        "model_list": [route],
        "guardrails": [{"guardrail_name": name, "litellm_params": params} for name, params in guardrails.items()],
    }


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    folder = tmp_path_factory.mktemp("litellm")
    port = harness.free_port()
    command = [
        str(Path(sys.executable).with_name("litellm")),
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
    ]
    config = folder / "litellm.yaml"
    with scripted_model() as model, harness.proxies(folder, model, ["block"]) as urls:
        config.write_text(yaml.safe_dump(configuration(model, urls["block"])))
        with harness.running(
            [*command, "--config", str(config)],
            folder / "litellm.log",
            {"LITELLM_MASTER_KEY": KEY},
        ):
            harness.get(f"http://127.0.0.1:{port}/health/liveliness")
            yield (
                openai.OpenAI(base_url=f"http://127.0.0.1:{port}/v1", api_key=KEY),
                urls["block"],
            )


def ask(gateway, guardrail, model, stream, received):
    """Adds the answer's text to `received` as it comes, and returns the turn's id."""
    raw = gateway.chat.completions.with_raw_response.create(
        model=model,
        messages=MESSAGES,
        stream=stream,
        extra_headers={"x-paidup-scope": "chat-4"},
        extra_body={"guardrails": [guardrail]},
    )
    for part in raw.parse() if stream else [raw.parse()]:
        received.extend((choice.delta if stream else choice.message).content or "" for choice in part.choices)
    return raw.headers["x-litellm-call-id"]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("guardrail", "model"),
    [("refuse", "right"), ("rewrite", "right"), ("rewrite", "wrong")],
)
def test_answers_are_checked_against_their_request(services, guardrail, model, stream):
    gateway, paidup = services
    received = []
    turn = harness.turn(paidup, ask(gateway, guardrail, model, stream, received))
    assert "".join(received) == (RIGHT if model == "right" else EDITED)
    assert turn["scope"] == "chat-4"
    assert [note["found_in"] for note in turn["evidence"]] == ["fence:context"]
    assert [claim["status"] for claim in turn["claims"]] == [
        "paid",
        "paid" if model == "right" else "refuted",
        "paid",
    ]


@pytest.mark.parametrize("stream", [False, True])
def test_a_refuted_answer_is_refused_before_any_of_it_is_sent(services, stream):
    received = []
    with pytest.raises(openai.APIError) as refusal:
        ask(services[0], "refuse", "wrong", stream, received)
    assert EDITED in str(refusal.value)
    assert "".join(received) == ""
