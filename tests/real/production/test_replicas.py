from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

from conftest import ANSWER, paidup


def test_two_servers_share_one_scope_and_count_each_turn_once(serve, database):
    replicas = [serve("--database", database) for _ in range(2)]

    def send(number):
        # Each turn goes to both replicas at about the same time.
        turn = {"id": str(number // 2), "scope": "shared", "evidence": [{"text": ANSWER, "origin": "source"}]}
        return replicas[number % 2].check(**turn).raise_for_status().json()

    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(send, range(80)))
    assert results[::2] == results[1::2]
    decisions = replicas[0].decisions()
    assert decisions == replicas[1].decisions()
    assert [row["inputs"]["signals"]["statements"] for row in decisions] == list(range(1, 41))
    assert [row["receipts"][0]["new"] for row in decisions].count(True) == 1


def test_a_ledger_moves_to_postgresql_and_back(serve, database, tmp_path):
    places = [["--data-dir", tmp_path / "first"], ["--database", database], ["--data-dir", tmp_path / "last"]]
    invented = serve(*places[0]).check(id="invented").json()
    for source, target in pairwise(places):
        assert paidup("export", tmp_path / "ledger.jsonl", *source).returncode == 0
        assert paidup("import", tmp_path / "ledger.jsonl", *target).returncode == 0
        server = serve(*target)
        assert server.api.get("/turns/invented").json() == invented
        claim = server.check(evidence=[ANSWER]).json()["claims"][0]
        assert (claim["belief"], claim["reason"]) == (invented["claims"][0]["belief"], "echo")
