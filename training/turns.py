"""Labelled turns, and the split that keeps training, tuning and testing apart."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

Row = dict[str, Any]

# The base model's labels, in its order. An example lists each label that would be right.
CONTRADICTED, SUPPORTED, NEITHER = [0], [1], [2]
NOT_SUPPORTED, NOT_CONTRADICTED = [0, 2], [1, 2]

# Nothing of these is trained or tuned on, so they show how the model does on a new kind of data.
LEFT_OUT = ("factcheck", "mtrag")


def read(path: Path) -> list[Row]:
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def write(path: Path, rows: Iterable[Row]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")


def part_of(group: str) -> str:
    """Rows of one group share a source, so they stay together."""
    draw = int.from_bytes(hashlib.sha256(group.encode()).digest()[:4], "big") % 100
    return "train" if draw < 66 else "tuning" if draw < 80 else "test"


def turn(kind: str, evidence: list[Any], answer: str, labels: list[int], question: str | None = None) -> Row:
    """A turn whose last claim has the given labels."""
    return {
        "set": kind,
        "evidence": evidence,
        "answer": answer,
        "labels": labels,
        "question": question,
    }
