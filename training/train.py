"""Trains the adapter on the pairs that `pairs.py` made."""

import argparse
import time
from collections import defaultdict
from pathlib import Path
from random import Random

import torch
from model import Model, losses, padded, tokenise
from sklearn.metrics import roc_auc_score
from turns import SUPPORTED, Row, read

# How many times a run sees each pair of a set: the supported ones, and the others.
PASSES = {
    "ragtruth": (1.2, 4.5),
    "wice": (3.0, 2.5),
    "fm2": (2.0, 2.0),
    "searched": (2.0, 1.2),
    "fever_symmetric": (2.5, 2.5),
    "paws": (0.7, 0.7),
    "traps": (0.5, 0.5),
    "qualifiers": (0.8, 0.8),
    "corrupted": (0.0, 0.5),
    "squad": (1.3, 1.3),
    "lookalikes": (0.0, 0.6),
}
# The same two, for each pair's weight. One threshold must serve answers that copy their evidence,
# where a mistake is easy to miss, and claims in other words, where support is.
WEIGHTS = {"ragtruth": (1.0, 3.0), "fm2": (2.0, 1.0), "searched": (1.5, 1.0)}
# The mean of the checkpoints past this part of the run, scaled by SHRINK, does better on new data
# than the last one.
AVERAGE_FROM, SHRINK = 0.3, 0.9
BATCH, BATCHES_A_STEP, LONGEST = 8, 3, 288


def schedule(random: Random, pairs: list[Row], length: float) -> list[list[Row]]:
    """Batches of pairs of like length, with each pair's repeats spread over the run."""
    timed = []
    for pair in pairs:
        passes = PASSES[pair["set"]][pair["labels"] != SUPPORTED] * length
        count = int(passes + random.random())
        timed += [((index + random.random()) / count, pair) for index in range(count)]
    stream = [pair for _, pair in sorted(timed, key=lambda entry: entry[0])]
    batches = []
    for start in range(0, len(stream), 100 * BATCH):
        window = sorted(stream[start : start + 100 * BATCH], key=lambda pair: len(pair["ids"]))
        cut = [window[at : at + BATCH] for at in range(0, len(window), BATCH)]
        batches += random.sample(cut, len(cut))
    return batches


def weight(pair: Row) -> float:
    return WEIGHTS.get(pair["set"], (1.0, 1.0))[pair["labels"] != SUPPORTED]


def report(model: Model, pairs: list[Row]) -> str:
    by_set = defaultdict(list)
    for pair, score in zip(pairs, model.predict(pairs).softmax(-1)[:, 1].tolist(), strict=True):
        by_set[pair["set"]].append((pair["labels"] == SUPPORTED, score))
    areas = {name: roc_auc_score(*zip(*rows, strict=True)) for name, rows in by_set.items()}
    return " ".join(f"{name} {area:.3f}" for name, area in areas.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--length", type=float, default=1.0, help="scales every set's passes")
    parser.add_argument("--rate", type=float, default=6e-4)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--bfloat16", action="store_true", help="faster, on a processor that has it")
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    torch.manual_seed(args.seed)
    random = Random(args.seed)

    pairs = read(args.work / "train-pairs.jsonl")
    tuning = [p for p in read(args.work / "tuning-pairs.jsonl") if PASSES[p["set"]][0]]
    tuning = random.sample(tuning, 1000)
    tokenise(pairs + tuning)
    batches = schedule(random, [p for p in pairs if len(p["ids"]) <= LONGEST], args.length)
    steps = len(batches) // BATCHES_A_STEP
    print(steps, "steps,", sum(padded(batch).numel() for batch in batches), "tokens", flush=True)

    model = Model(None, torch.bfloat16 if args.bfloat16 else torch.float32)
    tensors = list(model.trained.values())
    optimiser = torch.optim.AdamW(tensors, args.rate, (0.9, 0.98), weight_decay=0.05, fused=True)
    recent, checkpoints = [], []
    for step in range(1, steps + 1):
        optimiser.param_groups[0]["lr"] = args.rate * min(step / 60, 1.02 - step / steps)
        for batch in batches[(step - 1) * BATCHES_A_STEP : step * BATCHES_A_STEP]:
            weights = torch.tensor([weight(pair) for pair in batch])
            loss = (losses(model.logits(padded(batch)), batch) * weights).mean()
            loss.backward()
            recent.append(loss.item())
        torch.nn.utils.clip_grad_norm_(tensors, 1.0)
        optimiser.step()
        optimiser.zero_grad()
        if step % 25 == 0:
            mean = sum(recent) / len(recent)
            print(f"step {step} loss {mean:.3f} after {time.process_time():.0f} s", flush=True)
            recent.clear()
        if (steps - step) % 100 == 0 and step > AVERAGE_FROM * steps:
            checkpoints.append(args.work / f"step-{step}.safetensors")
            model.save(checkpoints[-1])
    model.average(checkpoints, SHRINK)
    model.save(args.work / "trained.safetensors")
    print("area under the curve:", report(model, tuning))


if __name__ == "__main__":
    main()
