"""Asks a model SQuAD questions through the proxy, several times each, and saves what happens."""

import argparse
import json
import math
import random
import re
import string
import sys
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import SimpleQueue
from typing import Any

Row = dict[str, Any]

# Short texts keep the run to minutes on one core.
MAX_PASSAGE_WORDS = 150
MAX_QUESTION_WORDS = 15
MAX_ANSWER_TOKENS = 32
SLOTS = 8
SYSTEM = "Answer the question in one short sentence, using the context.\n\n<context>\n{}\n</context>"


def read_rows(path: Path) -> list[Row]:
    lines = path.read_text(encoding="utf-8-sig").split("\n")
    return [json.loads(line) for line in lines if line.strip()]


def words(text: str) -> list[str]:
    """SQuAD's normalisation, except that punctuation separates words."""
    spaced = re.sub(f"[{re.escape(string.punctuation)}]", " ", text.lower())
    return [word for word in spaced.split() if word not in {"a", "an", "the"}]


def contains_answer(text: str, answers: list[str]) -> bool:
    padded = f" {' '.join(words(text))} "
    return any(f" {' '.join(words(answer))} " in padded for answer in answers)


def near_miss(question: Row, own: Row, passages: list[Row]) -> Row | None:
    """The same article's paragraph that shares most words with the question, without its answer."""
    asked = set(words(question["question"]))
    others = [
        passage
        for passage in passages
        if passage["title"] == own["title"] and not contains_answer(passage["text"], question["answers"])
    ]
    return max(others, key=lambda it: len(asked & set(words(it["text"]))), default=None)


def plan(questions: list[Row], corpus: list[Row], count: int, seed: int) -> list[Row]:
    """Every other question gets a near miss in place of its own paragraph."""
    short = [it for it in corpus if len(it["text"].split()) <= MAX_PASSAGE_WORDS]
    by_id = {passage["id"]: passage for passage in short}
    cases: list[Row] = []
    for question in random.Random(seed).sample(questions, len(questions)):
        own = by_id.get(question["passage"])
        if own is None or len(question["question"].split()) > MAX_QUESTION_WORDS:
            continue
        # An answer that the question gives away cannot be judged by containment.
        if contains_answer(question["question"], question["answers"]):
            continue
        if (miss := near_miss(question, own, short)) is None:
            continue
        given = miss if len(cases) % 2 else own
        cases.append({**question, "near_miss": given is miss, "context": given["text"]})
        if len(cases) == count:
            return cases
    sys.exit(f"only {len(cases)} questions are usable, and {count} were asked for")


def complete(proxy: str, slot: int, scope: str, messages: list[Row]) -> Row:
    body = {
        "model": "smollm2",
        "messages": messages,
        "temperature": 0,
        "max_tokens": MAX_ANSWER_TOKENS,
        "stop": ["\n", ". "],
        "logprobs": True,
        "top_logprobs": 0,
        # A conversation that keeps its llama.cpp slot keeps its prompt cache.
        "id_slot": slot,
    }
    headers = {"content-type": "application/json", "x-paidup-scope": scope}
    url = f"{proxy}/v1/chat/completions"
    request = urllib.request.Request(url, json.dumps(body).encode(), headers)
    with urllib.request.urlopen(request, timeout=600) as response:
        reply: Row = json.load(response)
    return reply


def converse(proxy: str, slot: int, case: Row, turns: int) -> list[Row]:
    messages = [{"role": "system", "content": SYSTEM.format(case["context"])}]
    rows = []
    for turn in range(1, turns + 1):
        messages.append({"role": "user", "content": case["question"]})
        reply = complete(proxy, slot, case["id"], messages)
        choice = reply["choices"][0]
        answer = choice["message"]["content"]
        messages.append({"role": "assistant", "content": answer})
        tokens = [it for it in choice["logprobs"]["content"] if it["token"]]
        mean_logprob = sum(it["logprob"] for it in tokens) / max(len(tokens), 1)
        rows.append(
            {
                "passage": case["passage"],
                "near_miss": case["near_miss"],
                "turn": turn,
                "question": case["question"],
                "context": case["context"],
                "answer": answer,
                "right": contains_answer(answer, case["answers"]),
                "logprobs": [{"token": it["token"], "logprob": it["logprob"]} for it in tokens],
                "mean_confidence": math.exp(mean_logprob),
                "claims": [it for it in reply["paidup"]["claims"] if it["belief"]],
            }
        )
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("proxy", help="a paidup server in annotate mode")
    parser.add_argument("questions", type=Path, help="JSON Lines of id, question, passage, answers")
    parser.add_argument("corpus", type=Path, help="JSON Lines of id, title, text")
    parser.add_argument("output", type=Path)
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--turns", type=int, default=4)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()

    cases = plan(read_rows(args.questions), read_rows(args.corpus), args.count, args.seed)
    free_slots: SimpleQueue[int] = SimpleQueue()
    for slot in range(SLOTS):
        free_slots.put(slot)

    def in_a_slot(case: Row) -> list[Row]:
        slot = free_slots.get()
        try:
            return converse(args.proxy, slot, case, args.turns)
        finally:
            free_slots.put(slot)

    with (
        args.output.open("w", encoding="utf-8") as output,
        ThreadPoolExecutor(SLOTS) as pool,
    ):
        for done, rows in enumerate(pool.map(in_a_slot, cases), 1):
            output.writelines(json.dumps(row) + "\n" for row in rows)
            output.flush()
            print(f"\r{done} of {len(cases)} questions", end="", file=sys.stderr)
    print(file=sys.stderr)


if __name__ == "__main__":
    main()
