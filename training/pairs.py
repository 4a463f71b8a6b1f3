"""Makes the training and tuning pairs, with the product's own claims and evidence selection."""

import argparse
import json
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from random import Random

import numpy as np
import qualifiers
import traps
from sklearn.feature_extraction.text import TfidfVectorizer
from turns import (
    CONTRADICTED,
    NEITHER,
    NOT_CONTRADICTED,
    NOT_SUPPORTED,
    SUPPORTED,
    Row,
    read,
    turn,
    write,
)

LABELS = {"supported": SUPPORTED, "refuted": CONTRADICTED, "unsupported": NOT_SUPPORTED}
NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]{2,}(?: [A-Z][a-z]+)*")
NUMBER = re.compile(r"(?<![\d.,:])\b\d{1,4}\b(?![.,:]\d)")


def select(exporter: Path, turns: list[Row]) -> list[Row]:
    """A pair for each labelled claim that has any evidence to read."""
    for row in turns:
        row["evidence"] = [{"text": p} if isinstance(p, str) else p for p in row["evidence"]]
    lines = "".join(json.dumps(row) + "\n" for row in turns)
    output = subprocess.run([exporter], input=lines, stdout=subprocess.PIPE, text=True, check=True)
    pairs = []
    for row, line in zip(turns, output.stdout.split("\n")[:-1], strict=True):
        claims = [claim for claim in json.loads(line) if claim["pair"]]
        # A label for a whole answer says nothing about one claim of several, unless all are true.
        if "spans" not in row and len(claims) > 1 and row["labels"] != SUPPORTED:
            continue
        for claim in claims:
            labels = span_labels(claim, row["spans"]) if "spans" in row else row["labels"]
            if not all(text[:30] in claim["pair"]["premise"] for text in row.get("gold", [])):
                labels = row["unsure"]
            pairs.append(claim["pair"] | {"set": row["set"], "labels": labels, "turn": row})
    return pairs


def span_labels(claim: Row, spans: list[Row]) -> list[int]:
    kinds = {s["type"] for s in spans if s["start"] < claim["end"] and claim["start"] < s["end"]}
    if not kinds:
        return SUPPORTED
    # What the annotator saw a conflict with need not be among the selected sentences.
    return NOT_SUPPORTED if any("Conflict" in kind for kind in kinds) else NEITHER


def labelled(folder: Path) -> Iterator[Row]:
    for name in ("ragtruth", "wice", "fm2", "fever_symmetric"):
        for row in read(folder / f"{name}.jsonl"):
            yield row | {"set": name, "labels": LABELS[row["label"]]}
    for row in read(folder / "paws.jsonl"):
        labels = SUPPORTED if row["same"] else NOT_SUPPORTED
        yield turn("paws", [row["a"]], row["b"], labels)
        yield turn("paws", [row["b"]], row["a"], labels)


def bare_answers(random: Random, questions: list[Row], corpus: list[Row]) -> Iterator[Row]:
    """A question's own answer, another answer from its paragraph, or a paragraph without it."""
    paragraphs = {row["id"]: row for row in corpus}
    for row in questions:
        paragraph, answer, labels = paragraphs[row["passage"]], row["answers"][0], SUPPORTED
        others = [
            other["answers"][0]
            for other in questions
            if other["passage"] == row["passage"]
            and not set(other["answers"][0].lower().split()) & set(answer.lower().split())
        ]
        alike = [other for other in others if other[0].isdigit() == answer[0].isdigit()]
        trap = random.random()
        if trap < 0.35 and others:
            answer, labels = random.choice(alike or others), NOT_SUPPORTED
        elif trap < 0.45:
            kept = [part for part in paragraph["text"].split(". ") if answer not in part]
            paragraph, labels = paragraph | {"text": ". ".join(kept)}, NEITHER
        yield turn("squad", [paragraph], f"{answer}.", labels, row["question"])


def searched(claims: list[Row], corpus: list[Row]) -> Iterator[Row]:
    """What an audit finds: sentences on the same subject, among which the right one may be."""
    vectoriser = TfidfVectorizer(sublinear_tf=True, stop_words="english")
    passages = vectoriser.fit_transform(f"{row['title']} {row['text']}" for row in corpus)
    for row in claims:
        likeness = (passages @ vectoriser.transform([row["answer"]]).T).toarray().ravel()
        found = [corpus[index] for index in np.argsort(-likeness)[:5]]
        gold = [it for it in corpus if it["title"] == row["group"] and it["text"] in " ".join(row["evidence"])]
        others = [it for it in found if it not in gold]
        # The very likest passage sometimes does settle the claim.
        unsure = NOT_CONTRADICTED if row["label"] == "supported" else NOT_SUPPORTED
        for rank, passage in enumerate(others[:4]):
            yield turn("lookalikes", [passage], row["answer"], NEITHER if rank else unsure)
        audit = {"audit": True, "gold": [it["text"] for it in gold], "unsure": unsure}
        for evidence in (found, [*others[:1], *gold, *others[1:3]], others):
            yield turn("searched", evidence, row["answer"], LABELS[row["label"]]) | audit


def corrupted(random: Random, pairs: list[Row]) -> Iterator[Row]:
    """Supported claims with one thing changed: a number, a name, two roles, or a clause added."""
    true = [pair for pair in pairs if pair["labels"] == SUPPORTED]
    names = [name for pair in true for name in NAME.findall(pair["claim"])]
    clauses = [c for pair in true for c in re.findall(r",? (?:and|which) [^,]{15,70}\.$", pair["claim"])]
    for pair in true:
        claim, premise = pair["claim"], pair["premise"]
        numbers = [number for number in NUMBER.findall(claim) if number in NUMBER.findall(premise)]
        named = [name for name in NAME.findall(claim) if name in premise]
        edits = []
        if numbers:
            number = random.choice(numbers)
            changed = str(abs(int(number) + random.choice([-7, -3, -2, -1, 1, 2, 4, 10])))
            edits += [(re.sub(rf"\b{number}\b", changed, claim, count=1), CONTRADICTED)] * 2
        if named and (other := random.choice(names)) not in premise:
            edits.append((claim.replace(random.choice(named), other), NOT_SUPPORTED))
        if negated := re.search(r" (is|was|are|were|can|will) (?!not|also)", claim):
            edit = f"{claim[: negated.end()]}not {claim[negated.end() :]}"
            edits += [(edit, CONTRADICTED)] if random.random() < 0.3 else []
        if random.random() < 0.25:
            edits.append((claim.rstrip(".") + random.choice(clauses), NEITHER))
        if edits and (edit_and_labels := random.choice(edits))[0] != claim:
            yield turn("corrupted", pair["turn"]["evidence"], *edit_and_labels)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("exporter", type=Path, help="the built `training_pairs` example")
    args = parser.parse_args()
    for part, generated in (("train", 9000), ("tuning", 500)):
        random, folder = Random(part), args.work / part
        pairs = select(args.exporter, list(labelled(folder)))
        prose = [
            pair
            for pair in pairs
            if pair["set"] in ("ragtruth", "fm2", "wice") and not pair["turn"]["evidence"][0]["text"].startswith("{")
        ]
        questions, claims = read(folder / "squad_questions.jsonl"), read(folder / "fm2.jsonl")
        titles = {row["group"] for row in claims}
        corpus = [row for row in read(args.data / "fm2_corpus.jsonl") if row["title"] in titles]
        made = [
            *traps.generate(random, generated),
            *qualifiers.generate(random, generated // 3),
            *corrupted(random, prose),
            *bare_answers(random, questions, read(args.data / "squad_corpus.jsonl")),
            *searched(claims, corpus),
        ]
        pairs += select(args.exporter, made)
        write(args.work / f"{part}-pairs.jsonl", ({**pair, "turn": None} for pair in pairs))
        print(part, len(pairs), "pairs")


if __name__ == "__main__":
    main()
