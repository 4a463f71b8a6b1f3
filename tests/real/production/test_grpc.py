"""grpcurl, which learns the schema by reflection."""

import json
import re
import subprocess

import pytest
from conftest import ANSWER

SERVICE = "paidup.v1.LedgerService"
TERMS = {"text": ANSWER, "source": "terms", "origin": "source", "created_at": "2026-01-01T00:00:00Z"}


def grpcurl(server, *arguments, flags=()):
    return subprocess.run(
        ["grpcurl", "-plaintext", *flags, server.address, *arguments], capture_output=True, text=True, check=False
    )


def call(server, key, method, **request):
    """The reply, or the name of the error's code."""
    flags = ["-H", f"x-paidup-key: {key}", "-d", json.dumps(request)]
    done = grpcurl(server, f"{SERVICE}/{method}", flags=flags)
    return json.loads(done.stdout) if done.returncode == 0 else re.search(r"Code: (\w+)", done.stderr)[1]


@pytest.fixture
def keys(key):
    return {"owner": key("owner"), "stranger": key("stranger"), "application": key("owner", "application")}


@pytest.fixture
def server(serve, keys, tmp_path):
    return serve("--data-dir", tmp_path / "ledger", "--keys", tmp_path / "keys.toml")


def test_every_method_does_its_job(server, keys):
    called = set()

    def ask(method, **request):
        called.add(f"{SERVICE}.{method}")
        return call(server, keys["owner"], method, **request)

    logprobs = [{"token": ANSWER, "logprob": -0.5}]
    claim = ask("CheckTurn", id="t", scope="s", answer=ANSWER, logprobs=logprobs)["result"]["claims"][0]
    assert (claim["status"], claim["audit"]["outcome"], round(claim["confidence"], 2)) == ("unpaid", "requested", 0.61)
    answered = ask("AnswerAudits", id="t", evidence=[TERMS])
    assert answered["result"]["claims"][0]["receipts"][0]["quote"] == ANSWER
    assert ask("GetTurn", id="t", detail=True)["result"]["answer"] == ANSWER
    over_http = server.api.get("/turns/t", headers={"x-paidup-key": keys["owner"]}).json()
    assert over_http["claims"][0]["belief"] == claim["belief"]

    def status():
        return ask("GetBelief", id=claim["belief"])["result"]["status"]

    assert status() == "paid"
    ask("RevokeSource", source="terms")
    assert (status(), ask("ListRevocations")["items"][0]["source"]) == ("unpaid", "terms")
    ask("ReinstateSource", source="terms")
    ask("RuleOnBelief", id=claim["belief"], status="refuted", reason="Outdated.")
    assert status() == "refuted"
    ask("RuleOnBelief", id=claim["belief"], withdraw="NULL_VALUE", reason="It was not.")
    assert status() == "paid"
    assert [belief["text"] for belief in ask("ListBeliefs", search="FRAME")["items"]] == [ANSWER]
    assert [row["turn"] for row in ask("ListDecisions", order="newest")["items"]] == ["t"]
    assert ask("GetComparison", since="1h")["result"]["decisions"] == "1"
    ask("CheckTurn", id="u", scope="s", answer=ANSWER)
    assert ask("EraseTurn", id="t") == ask("EraseScope", scope="s") == {"erasedTurns": "1"}
    assert called == set(grpcurl(server, "list", SERVICE).stdout.split())


def test_errors_have_their_codes(server, keys):
    assert call(server, "paidup_key_0", "CheckTurn", answer=ANSWER) == "Unauthenticated"
    assert call(server, keys["application"], "ListBeliefs") == "PermissionDenied"
    assert call(server, keys["application"], "CheckTurn", answer=ANSWER, confidence=7) == "InvalidArgument"
    assert call(server, keys["application"], "CheckTurn") == "InvalidArgument"
    assert "result" in call(server, keys["application"], "CheckTurn", id="t", answer=ANSWER)
    assert call(server, keys["application"], "CheckTurn", id="t", answer="Another.") == "AlreadyExists"
    assert '"SERVING"' in grpcurl(server, "grpc.health.v1.Health/Check").stdout


def test_no_method_reads_changes_or_detects_another_tenants_data(server, keys):
    turn = {"id": "t", "scope": "s", "answer": ANSWER}
    belief = call(server, keys["owner"], "CheckTurn", **turn, evidence=[TERMS])["result"]["claims"][0]["belief"]
    call(server, keys["owner"], "RevokeSource", source="old")

    def reads(who):
        return [
            call(server, keys[who], "GetTurn", id="t"),
            call(server, keys[who], "GetBelief", id=belief),
            *(call(server, keys[who], method) for method in ("ListBeliefs", "ListDecisions", "ListRevocations")),
            call(server, keys[who], "GetComparison")["result"].get("decisions"),
        ]

    def stranger(method, **request):
        return call(server, keys["stranger"], method, **request)

    before = reads("owner")
    assert reads("stranger") == ["NotFound", "NotFound", {}, {}, {}, None]
    assert stranger("AnswerAudits", id="t") == "NotFound"
    assert stranger("RuleOnBelief", id=belief, status="refuted", reason="No.") == "NotFound"
    assert stranger("EraseTurn", id="t") == stranger("EraseScope", scope="s") == {}
    assert "result" in stranger("RevokeSource", source="terms")
    assert stranger("ReinstateSource", source="old") == stranger("ReinstateSource", source="never") == "NotFound"
    own = stranger("CheckTurn", **turn)["result"]["claims"][0]
    assert own["status"] == "unpaid" and own["belief"] != belief
    assert reads("owner") == before
