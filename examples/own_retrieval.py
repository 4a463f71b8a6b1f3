"""An application that does its own retrieval when paidup asks for it.

Start `paidup serve` with no retriever, then run: python3 examples/own_retrieval.py [URL]
"""

import json
import sys
import urllib.request
from typing import Any

PAIDUP = sys.argv[1] if len(sys.argv) > 1 else "http://127.0.0.1:8787"
PAGES = {
    "terms#2": "The warranty lasts two years.",
    "delivery#1": "Orders ship within three days.",
}


def search(query: str) -> list[dict[str, str]]:
    """Stands in for your own index."""
    words = set(query.lower().split())
    matches = {name: text for name, text in PAGES.items() if words & set(text.lower().split())}
    return [{"id": name, "origin": "source", "text": text} for name, text in matches.items()]


def post(path: str, body: dict[str, Any]) -> Any:
    headers = {"content-type": "application/json"}
    request = urllib.request.Request(f"{PAIDUP}/paidup/v1{path}", json.dumps(body).encode(), headers)
    with urllib.request.urlopen(request, timeout=120) as response:
        return json.load(response)


turn = post("/turns", {"answer": "The warranty lasts five years.", "confidence": 0.99})
audits = [claim["audit"] for claim in turn["claims"] if claim["audit"]]
queries = [audit["query"] for audit in audits if audit["outcome"] == "requested"]
if queries:
    evidence = [passage for query in queries for passage in search(query)]
    turn = post(f"/turns/{turn['id']}/evidence", {"evidence": evidence})

for claim in turn["claims"]:
    print(claim["status"], claim["text"], [receipt["quote"] for receipt in claim["receipts"]])
