import subprocess
import sys
from pathlib import Path

from conftest import ANSWER


def test_schemathesis_finds_no_server_error_and_no_reply_outside_the_document(serve, store, tmp_path):
    server = serve(*store)
    server.check(id="0", scope="0", evidence=[ANSWER])
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.api.base_url}openapi.json"]
    command += ["--url", f"http://{server.address}", "--checks", checks, "--seed", "1", "--max-examples", "30"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, check=False)
    assert done.returncode == 0 and "Tested: 14" in done.stdout, done.stdout
