import json
import math
import re
import subprocess
import time
from urllib.parse import urlencode

from harness import REPOSITORY, free_port, get, running

RULES = REPOSITORY / "deploy/prometheus"


def promtool(*arguments, stdin=None):
    result = subprocess.run(
        ["promtool", *arguments], cwd=RULES, input=stdin, text=True, capture_output=True, check=False
    )
    assert result.returncode == 0, result.stdout + result.stderr


def test_every_alert_is_tested_and_passes():
    promtool("check", "config", "prometheus.yml")
    promtool("test", "rules", "alerts_test.yml")
    alerts = re.findall(r"alert: (\w+)", (RULES / "alerts.yml").read_text())
    assert set(alerts) == set(re.findall(r"alertname: (\w+)", (RULES / "alerts_test.yml").read_text()))


def make_traffic(sidecar):
    sidecar.ask(headers={"x-paidup-scope": "zebra-scope"})
    sidecar.ask(model="garbled")
    sidecar.post("/paidup/v1/turns", {"model": "zebra-model", "answer": "Zebras sleep standing up."})
    sidecar.post("/paidup/v1/turns/zebra-turn/evidence", {"evidence": []})
    sidecar.post("/paidup/zebra", {})
    sidecar.post("/zebra", {})


def test_prometheus_answers_every_panel_and_rule(serve, tmp_path):
    with serve("--mode", "block") as sidecar:
        make_traffic(sidecar)
        config = (RULES / "prometheus.yml").read_text().replace("127.0.0.1:8787", sidecar.address)
        config = config.replace("15s", "1s").replace("alerts.yml", str(RULES / "alerts.yml"))
        (tmp_path / "prometheus.yml").write_text(config)
        address = f"127.0.0.1:{free_port()}"
        command = ["prometheus", f"--config.file={tmp_path}/prometheus.yml", f"--web.listen-address={address}"]

        def query(expression):
            for variable, value in {"$__rate_interval": "5m", "$__range": "1h", "$job": ".*"}.items():
                expression = expression.replace(variable, value)
            reply = get(f"http://{address}/api/v1/query?{urlencode({'query': expression})}")
            return [float(series["value"][1]) for series in reply["data"]["result"]]

        def wait_until(expression):
            deadline = time.monotonic() + 60
            while not query(expression):
                assert time.monotonic() < deadline, expression
                time.sleep(0.2)

        with running([*command, f"--storage.tsdb.path={tmp_path}/tsdb"], tmp_path / "prometheus.log"):
            wait_until("paidup_turns_total")
            make_traffic(sidecar)
            wait_until('paidup_http_requests_total{route="unknown"} == 2')

            dashboard = json.loads((REPOSITORY / "deploy/grafana/paidup.json").read_text())
            for panel in dashboard["panels"]:
                for target in panel["targets"]:
                    assert any(map(math.isfinite, query(target["expr"]))), panel["title"]
            (group,) = get(f"http://{address}/api/v1/rules")["data"]["groups"]
            for rule in group["rules"]:
                assert rule["health"] == "ok", rule
                for name in re.findall(r"paidup_\w+", rule["query"]):
                    assert query(name), f"{rule['name']} reads {name}, which is not exported"

            comparison = get(f"{sidecar.url}/paidup/v1/comparison")
            assert query("sum(paidup_claims_total)") == [comparison["decisions"]]
            missed = comparison["gates"]["threshold"]["refutations_missed"]["observed"]
            assert missed > 0
            assert query('paidup_gate_refutations_total{gate="threshold", result="missed"}') == [missed]

        exposition = get(f"{sidecar.url}/metrics")
    promtool("check", "metrics", stdin=exposition)
    assert "zebra" not in exposition.lower()
    manual = "".join((REPOSITORY / "docs" / page).read_text() for page in ["monitoring.md", "proxy.md"])
    assert [name for name in re.findall(r"# TYPE (\w+)", exposition) if f"`{name}`" not in manual] == []
