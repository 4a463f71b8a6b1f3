"""Measures paidup and its peers side by side, and prints Markdown tables."""

import argparse
import importlib
import json
import random
import tempfile
from pathlib import Path

PARTS = ["verifier", "proxy", "latency", "api", "growth"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/speed/run", description=__doc__)
    parser.add_argument("turns", type=Path, help="JSON Lines of turns with `spans`, as `paidup eval` takes")
    parser.add_argument("--only", action="append", choices=PARTS, help="a part to run; by default all are")
    parser.add_argument("--count", type=int, default=60, help="how many of the turns to use")
    parser.add_argument("--seed", type=int, default=1, help="chooses them")
    args = parser.parse_args()
    with args.turns.open(encoding="utf-8-sig") as lines:
        turns = [json.loads(line) for line in lines if line.strip()]
    turns = random.Random(args.seed).sample(turns, min(args.count, len(turns)))
    for part in args.only or PARTS:
        with tempfile.TemporaryDirectory() as folder:
            # Only the verifier's part needs PyTorch, which is slow to load.
            importlib.import_module(part).measure(turns, Path(folder))


if __name__ == "__main__":
    main()
