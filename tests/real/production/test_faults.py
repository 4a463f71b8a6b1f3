"""A store that fails gives a clear error and loses nothing, and `observe` keeps proxying."""

import contextlib
import os
import subprocess
import time
from pathlib import Path

from conftest import ANSWER, paidup


def assert_kept(server, results):
    for result in results:
        assert server.api.get(f"/turns/{result['id']}").json() == result


def test_a_full_disk(serve, upstream, tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = 'mount -t tmpfs -o size=8m tmpfs "$0" && exec "$@"'
    on_small_disk = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, disk]
    server = serve("--data-dir", disk, "--upstream", upstream, wrapper=on_small_disk)
    results = [server.check(id="before", evidence=[ANSWER]).raise_for_status().json()]

    ballast = Path(f"/proc/{server.process.pid}/root{disk}/ballast")
    with contextlib.suppress(OSError):
        ballast.write_bytes(bytes(8 << 20))
    refused = server.check(id="during")
    assert refused.status_code == 503 and "disk is full" in refused.json()["detail"]
    assert server.chat() == ANSWER
    assert_kept(server, results)

    ballast.unlink()
    results.append(server.check(id="during").raise_for_status().json())
    assert_kept(server, results)
    assert [row["turn"] for row in server.decisions()].count("during") == 1


def test_a_damaged_file(serve, upstream, tmp_path):
    folder, backup = tmp_path / "ledger", tmp_path / "backup.jsonl"
    server = serve("--data-dir", folder, "--upstream", upstream)
    results = [server.check(id="before", evidence=[ANSWER]).raise_for_status().json()]
    assert paidup("export", backup, "--data-dir", folder).returncode == 0
    server.process.terminate()
    server.process.wait()

    file = folder / "ledger.sqlite"
    whole = file.read_bytes()
    page = whole.index(ANSWER.encode()) // 4096 * 4096
    damaged = whole[:page] + b"\xff" * 4096 + whole[page + 4096 :]
    file.write_bytes(damaged)
    server.start()
    for refused in (server.check(id="during"), server.api.get("/turns/before")):
        assert refused.status_code == 500 and "damaged" in refused.json()["detail"]
    assert server.chat() == ANSWER
    server.kill()
    assert file.read_bytes() == damaged

    assert paidup("import", backup, "--data-dir", tmp_path / "restored").returncode == 0
    assert_kept(serve("--data-dir", tmp_path / "restored"), results)


def test_a_crash_of_postgresql(serve, upstream, database):
    server = serve("--database", database, "--upstream", upstream)
    ready = f"http://{server.address}/readyz"
    results = [server.check(id="before", evidence=[ANSWER]).raise_for_status().json()]

    subprocess.run([os.environ["PG_CTL"], "stop", "--mode", "immediate"], check=True)
    try:
        refused = server.check(id="during")
        assert refused.status_code == 503 and "PostgreSQL" in refused.json()["detail"]
        assert server.api.get(ready).status_code == 503
        assert server.chat() == ANSWER
    finally:
        subprocess.run([os.environ["PG_CTL"], "start"], check=True)

    while server.api.get(ready).status_code != 200:
        time.sleep(0.1)
    results.append(server.check(id="during").raise_for_status().json())
    assert_kept(server, results)
    assert [row["turn"] for row in server.decisions()].count("during") == 1


def test_a_second_server_on_one_folder_is_refused(serve, tmp_path):
    serve("--data-dir", tmp_path)
    second = paidup("serve", "--listen", "127.0.0.1:0", "--data-dir", tmp_path)
    assert second.returncode == 1 and "another process is using it" in second.stderr
