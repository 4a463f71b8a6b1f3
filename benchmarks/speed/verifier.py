"""The verifier and whole turns, beside PyTorch and onnxruntime, all on one core."""

import os
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import onnxruntime
import torch
from onnxruntime.quantization import quantize_dynamic
from rig import Row, in_process, table, write_lines
from transformers import AutoModelForSequenceClassification, AutoTokenizer

SMALL = "cross-encoder/nli-deberta-v3-xsmall"
BASE = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
# The default thresholds.
PAY, REFUTE = 0.6, 0.8
ENTAILED = 0.5
CHUNK_TOKENS, USUAL_PAIR_TOKENS = 400, 115


def load(name: str) -> tuple[Any, Any]:
    model = AutoModelForSequenceClassification.from_pretrained(name, dtype=torch.float32)
    return AutoTokenizer.from_pretrained(name), model.eval()


def milliseconds_each(work: Callable[[Any], object], inputs: list[Any]) -> float:
    work(inputs[0])
    started = time.perf_counter()
    for item in inputs:
        work(item)
    return (time.perf_counter() - started) / len(inputs) * 1000


def peers_on_pairs(pairs: list[Row], folder: Path) -> dict[str, float]:
    tokenizer, model = load(SMALL)

    def encode(pair: Row) -> tuple[torch.Tensor, torch.Tensor]:
        encoded = tokenizer(pair["premise"], pair["claim"], return_tensors="pt")
        return encoded["input_ids"], encoded["attention_mask"]

    def in_batches(batch: list[Row]) -> object:
        premises, claims = [pair["premise"] for pair in batch], [pair["claim"] for pair in batch]
        return model(**tokenizer(premises, claims, padding=True, return_tensors="pt"))

    by_length = sorted(pairs, key=lambda pair: encode(pair)[0].numel())
    batches = [by_length[at : at + 8] for at in range(0, len(pairs), 8)]
    figures = {"PyTorch f32, in batches of 8": milliseconds_each(in_batches, batches) * len(batches) / len(pairs)}

    names, exported, quantised = ["ids", "mask"], folder / "f32.onnx", folder / "int8.onnx"
    axes = {name: {1: "tokens"} for name in names}
    torch.onnx.export(model, encode(pairs[0]), exported, input_names=names, dynamic_axes=axes, dynamo=False)
    quantize_dynamic(exported, quantised)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(quantised, options)
    figures["onnxruntime int8"] = milliseconds_each(
        lambda pair: session.run(None, {name: part.numpy() for name, part in zip(names, encode(pair), strict=True)}),
        pairs,
    )
    return figures


def every_chunk(tokenizer: Any, model: Any, turn: Row, claims: list[Row]) -> list[bool]:
    """Whether any chunk of the evidence entails each sentence."""
    evidence = "\n".join(passage if isinstance(passage, str) else passage["text"] for passage in turn["evidence"])
    tokens = tokenizer(evidence, add_special_tokens=False)["input_ids"]
    chunks = [tokenizer.decode(tokens[at : at + CHUNK_TOKENS]) for at in range(0, len(tokens), CHUNK_TOKENS)]

    def entails(chunk: str, claim: Row) -> float:
        logits = model(**tokenizer(chunk, claim["text"], truncation=True, return_tensors="pt")).logits
        return float(logits.softmax(-1)[0, model.config.label2id["entailment"]])

    return [max(entails(chunk, claim) for chunk in chunks) >= ENTAILED for claim in claims]


def balanced_accuracy(paid: Iterable[bool], supported: list[bool]) -> float:
    rows = list(zip(paid, supported, strict=True))
    return sum(rows.count((side, side)) / supported.count(side) for side in (True, False)) / 2


@torch.inference_mode()
def compare(turns: list[Row], folder: Path) -> None:
    ours = in_process("verifier", write_lines(folder / "turns.jsonl", turns))
    pairs = ours["pairs"]
    each = {f"paidup {precision}": ours[precision]["seconds"] / len(pairs) * 1000 for precision in ("int8", "f32")}
    each |= peers_on_pairs(pairs, folder)
    rows = [(name, cost, cost / each["paidup int8"]) for name, cost in each.items()]
    table(f"One of {len(pairs)} pairs", ["", "ms", "Times paidup's"], rows)
    verdicts = [[(yes >= PAY, no >= REFUTE) for yes, no in ours[name]["verdicts"]] for name in ("int8", "f32")]
    changed = sum(one != other for one, other in zip(*verdicts, strict=True))
    print(f"\nint8 changes {changed} of f32's verdicts ({changed / len(pairs):.1%}).")

    claims = [[claim for claim in result["claims"] if claim["belief"]] for result in ours["results"]]
    supported = [
        not any(span["start"] < claim["end"] and claim["start"] < span["end"] for span in turn["spans"])
        for turn, own in zip(turns, claims, strict=True)
        for claim in own
    ]
    tokenizer, model = load(BASE)
    started = time.perf_counter()
    entailed = [
        paid for turn, own in zip(turns, claims, strict=True) for paid in every_chunk(tokenizer, model, turn, own)
    ]
    seconds, cold = time.perf_counter() - started, ours["cold_seconds"]
    accuracy = balanced_accuracy((claim["status"] == "paid" for own in claims for claim in own), supported)
    runs = [
        ("paidup", cold, accuracy),
        ("paidup, seen before", ours["warm_seconds"], ""),
        ("Every sentence against every chunk", seconds, balanced_accuracy(entailed, supported)),
    ]
    table(
        f"One of {len(turns)} turns, with {len(supported)} claims in all",
        ["", "ms", "Times paidup's", "Balanced accuracy"],
        [(name, seconds / len(turns) * 1000, seconds / cold, accuracy) for name, seconds, accuracy in runs],
    )
    one_pass = milliseconds_each(model, [torch.randint(5, 5000, (1, USUAL_PAIR_TOKENS))] * 20)
    a_claim = cold / len(supported) * 1000
    print(f"\nA claim costs {a_claim:.1f} ms, and one pass of base {one_pass:.0f} ms: {one_pass / a_claim:.1f} times.")


def measure(turns: list[Row], folder: Path) -> None:
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    torch.set_num_threads(1)
    compare(turns, folder)
    os.sched_setaffinity(0, cores)
