"""Each SDK, API, way of reading and mode."""

import json

import pytest
from harness import MODES, NOTICE
from scripted_model import OPENED, RIGHT, TOLL, WRONG

pytestmark = [
    pytest.mark.parametrize("way", ["whole", "iterator", "helper"]),
    pytest.mark.parametrize("api", ["chat", "responses", "messages"]),
    pytest.mark.parametrize("mode", MODES),
]


def question(api, model, **extra):
    context = f"Answer from this context only.\n----------------\n{RIGHT}"
    asked = {"role": "user", "content": "When did the Harbor Bridge in Velmora open?"}
    fields = {
        "chat": {
            "messages": [{"role": "system", "content": context}, asked],
            "max_tokens": 24,
        },
        "responses": {
            "instructions": context,
            "input": [asked],
            "max_output_tokens": 24,
        },
        "messages": {"system": context, "messages": [asked], "max_tokens": 24},
    }
    return {"model": model, **fields[api], **extra}


def annotations(value):
    if isinstance(value, dict):
        return [value["paidup"]] if "paidup" in value else annotations(list(value.values()))
    return [found for item in value for found in annotations(item)] if isinstance(value, list) else []


def test_a_real_model_answers_as_without_the_proxy(ask, llama, before_llama, mode, api, way):
    if (api, way) == ("responses", "helper"):
        # llama.cpp's events lack their indexes, which breaks this helper with no proxy involved.
        with pytest.raises((TypeError, AssertionError, IndexError, AttributeError)):
            ask(llama, api, way, question(api, "smollm2"))
        return
    seen = ask(before_llama[mode], api, way, question(api, "smollm2"))
    assert seen.text == OPENED
    assert '"logprob"' not in json.dumps(seen.objects)
    if mode == "annotate" and way != "helper":
        assert [claim["status"] for claim in annotations(seen.objects)[0]["claims"]] == ["paid"]


def test_a_correct_answer_arrives_intact(ask, before_script, mode, api, way):
    seen = ask(before_script[mode], api, way, question(api, "right"))
    assert seen.text == RIGHT
    assert f"I recall: {RIGHT}" in json.dumps(seen.objects[0 if way == "iterator" else -1 :])


@pytest.mark.parametrize("model", ["wrong", "stubborn"])
def test_a_refuted_sentence_meets_the_mode(ask, before_script, mode, api, way, model):
    logprobs = {
        "chat": {"logprobs": True},
        "responses": {"include": ["message.output_text.logprobs"]},
    }
    seen = ask(before_script[mode], api, way, question(api, model, **logprobs.get(api, {})))
    if mode in ("observe", "annotate"):
        assert seen.text == WRONG
    else:
        assert seen.text == (RIGHT if (mode, model) == ("repair", "wrong") else f"{OPENED} {NOTICE} {TOLL}")
        assert "960" not in json.dumps(seen.objects)
    if mode == "annotate" and way != "helper":
        statuses = [claim["status"] for claim in annotations(seen.objects)[0]["claims"]]
        assert statuses == ["paid", "refuted", "paid"]
