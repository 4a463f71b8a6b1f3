"""The OpenAI Python SDK before llama.cpp, and what the ledger then holds."""

import ssl
import subprocess
import sys
from pathlib import Path

import anthropic
import harness
import openai
import pytest
from scripted_model import LENGTH, OPENED, RIGHT, WRONG_LENGTH, scripted_model

ASKED = [{"role": "user", "content": "How long is the Harbor Bridge?"}]


def complete(proxy, stream, **request):
    """The answer's text and its turn."""
    client = openai.OpenAI(base_url=f"{proxy}/v1", api_key="none")
    raw = client.chat.completions.with_raw_response.create(model="smollm2", max_tokens=40, stream=stream, **request)
    parts = [chunk.choices[0].delta for chunk in raw.parse()] if stream else [raw.parse().choices[0].message]
    return "".join(part.content or "" for part in parts), harness.turn(proxy, raw.headers["x-paidup-turn"])


def saying(text):
    """Makes the real model say `text`, with its real logprobs."""
    return {"grammar": f'root ::= "{text}"'}


@pytest.mark.parametrize("stream", [False, True])
def test_the_ledger_shows_confidence_audits_and_shadows(before_llama, stream):
    text, turn = complete(before_llama["observe"], stream, messages=ASKED, extra_body=saying(WRONG_LENGTH))
    assert text == WRONG_LENGTH
    [claim] = turn["claims"]
    assert 0 < claim["confidence"] < 1
    assert (claim["status_before_audit"], claim["status"]) == ("unpaid", "refuted")
    assert claim["audit"]["trigger"] == "gate"
    assert claim["receipts"][0]["quote"] == LENGTH
    assert claim["shadows"]["threshold"]["fired"] == (claim["confidence"] < 0.9)
    assert claim["shadows"]["agreement"] is None


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("mode", ["block", "repair"])
def test_what_an_audit_refutes_is_withheld(before_llama, mode, stream):
    forced = saying(f"{OPENED} {WRONG_LENGTH}")
    text, _ = complete(before_llama[mode], stream, messages=ASKED, logprobs=True, extra_body=forced)
    assert text == f"{OPENED} {harness.NOTICE}"


def test_declared_evidence_pays(before_llama):
    declared = {
        "paidup": {
            "scope": "chat-4",
            "evidence": [{"source": "faq.md", "text": LENGTH}],
        }
    }
    _, turn = complete(
        before_llama["annotate"],
        False,
        messages=ASKED,
        extra_body=saying(LENGTH) | declared,
    )
    assert (turn["scope"], turn["claims"][0]["status_before_audit"]) == (
        "chat-4",
        "paid",
    )
    assert [note["found_in"] for note in turn["evidence"]] == ["declared"]


def test_traffic_with_no_evidence_raises_a_warning(llama, tmp_path):
    with harness.proxies(tmp_path, llama, ["observe"]) as urls:
        complete(urls["observe"], False, messages=ASKED, extra_body=saying(LENGTH))
        metrics = harness.get(f"{urls['observe']}/metrics")
    assert 'paidup_proxy_evidence_total{found="nothing"} 1\n' in metrics
    assert "no evidence found in the request" in (tmp_path / "observe.log").read_text()


def test_several_choices_give_agreement(before_llama):
    _, turn = complete(before_llama["observe"], False, messages=ASKED, n=2, extra_body=saying(LENGTH))
    assert turn["claims"][0]["shadows"]["agreement"]["fired"] is False


def test_a_request_that_llama_refuses_with_logprobs_still_works(before_llama):
    proxy = before_llama["observe"]
    tools = [
        {
            "type": "function",
            "function": {"name": "search", "parameters": {"type": "object"}},
        }
    ]
    for _ in range(2):
        text, turn = complete(proxy, True, messages=ASKED, tools=tools)
        assert text
        assert turn["claims"][0]["confidence"] is None
    assert "paidup_proxy_logprob_refusals_total 1\n" in harness.get(f"{proxy}/metrics")


def test_other_paths_and_errors_pass_through(before_llama):
    client = openai.OpenAI(base_url=f"{before_llama['block']}/v1", api_key="none")
    assert [model.id for model in client.models.list()] == ["smollm2"]
    with pytest.raises(openai.BadRequestError):
        client.chat.completions.create(model="smollm2", messages=ASKED, n=50)


def test_a_dead_upstream_is_a_clear_error_and_leaves_the_ledger_alone(tmp_path):
    with harness.proxies(tmp_path, f"http://127.0.0.1:{harness.free_port()}", ["observe"]) as urls:
        proxy = urls["observe"]
        with pytest.raises(openai.InternalServerError, match="cannot reach its upstream.*refused"):
            openai.OpenAI(base_url=f"{proxy}/v1", api_key="none", max_retries=0).responses.create(model="m", input="Hi")
        with pytest.raises(anthropic.InternalServerError, match="cannot reach its upstream.*refused"):
            client = anthropic.Anthropic(base_url=proxy, api_key="none", max_retries=0)
            client.messages.create(model="m", max_tokens=1, messages=ASKED)
        assert harness.get(f"{proxy}/paidup/v1/decisions")["items"] == []


@pytest.mark.usefixtures("before_llama")  # The verifier must be downloaded before the roots change.
def test_an_upstream_over_tls_needs_a_trusted_certificate(tmp_path, monkeypatch):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    command += " -addext basicConstraints=critical,CA:FALSE"
    subprocess.run(
        [*command.split(), "-out", certificate, "-keyout", key],
        check=True,
        capture_output=True,
    )
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)

    def ask(upstream):
        with harness.proxies(tmp_path, upstream, ["observe"]) as urls:
            client = openai.OpenAI(base_url=f"{urls['observe']}/v1", api_key="none", max_retries=0)
            return client.responses.create(model="right", input="Hi").output_text

    with scripted_model(tls) as upstream:
        with pytest.raises(openai.InternalServerError, match="certificate"):
            ask(upstream)
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert ask(upstream) == RIGHT


@pytest.mark.parametrize("heading", ["OpenAI SDK", "Anthropic SDK"])
@pytest.mark.parametrize(
    ("language", "command"),
    [
        ("python", [sys.executable, "-c"]),
        ("js", ["node", "--input-type=module", "--eval"]),
    ],
)
def test_the_recipes_run(before_llama, heading, language, command):
    code = harness.recipe(heading, language, before_llama["block"])
    assert "1987" in subprocess.check_output([*command, code], text=True, cwd=Path(__file__).parent)


@pytest.mark.parametrize(
    ("example", "shown"),
    [
        ("axum_router", "Shipping takes two days. [A statement was removed"),
        ("http_client", "paid: The Harbor Bridge"),
        ("own_parts", "unpaid, then paid: The warranty"),
        ("own_types", "refuted: The warranty lasts five years."),
    ],
)
def test_the_rust_examples_run(llama, example, shown):
    binary = harness.REPOSITORY / "target/debug/examples" / example
    assert shown in subprocess.run([binary, llama], capture_output=True, text=True, check=True).stdout
