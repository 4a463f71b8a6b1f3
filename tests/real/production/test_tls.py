import os
import ssl
import subprocess
from pathlib import Path

import httpx
from conftest import paidup

CERTIFICATES = Path(os.environ["CERTIFICATES"])
AUTHORITY = CERTIFICATES / "ca.crt"


def test_https_and_grpc_share_the_port(serve, tmp_path):
    tls = ["--tls-cert", CERTIFICATES / "server.crt", "--tls-key", CERTIFICATES / "server.key"]
    server = serve("--data-dir", tmp_path, *tls)
    trust = ssl.create_default_context(cafile=AUTHORITY)
    assert httpx.get(f"https://{server.address}/readyz", verify=trust).text == "ready\n"
    health = ["grpcurl", "-cacert", AUTHORITY, server.address, "grpc.health.v1.Health/Check"]
    assert '"SERVING"' in subprocess.check_output(health, text=True)


def test_postgresql_must_have_a_trusted_certificate(serve, database):
    url = database.replace("postgres@", "postgres:hunter2@") + "?sslmode=require"
    refused = paidup("serve", "--listen", "127.0.0.1:0", "--database", url)
    assert "certificate" in refused.stderr and "hunter2" not in refused.stderr
    assert serve("--database", url, env={"SSL_CERT_FILE": str(AUTHORITY)}).check().status_code == 200
