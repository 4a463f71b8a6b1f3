"""Splits the public sets by group into train, tuning and test folders."""

import argparse
from pathlib import Path

from turns import LEFT_OUT, Row, part_of, read, write

SETS = ("ragtruth", "wice", "fm2", "fever_symmetric", "paws", "squad_questions", *LEFT_OUT)


def group_of(name: str, row: Row) -> str:
    if name == "paws":
        # Pairs made from one sentence have nearly the same words, in another order.
        words = sorted(set(row["a"].lower().split()), key=lambda word: (-len(word), word))
        return " ".join(words[:2])
    return str(row["passage"] if name == "squad_questions" else row["group"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    args = parser.parse_args()
    for name in SETS:
        parts: dict[str, list[Row]] = {}
        for row in read(args.data / f"{name}.jsonl"):
            part = "test" if name in LEFT_OUT else part_of(group_of(name, row))
            parts.setdefault(part, []).append(row)
        for part, rows in sorted(parts.items()):
            write(args.work / part / f"{name}.jsonl", rows)
            print(name, part, len(rows))


if __name__ == "__main__":
    main()
