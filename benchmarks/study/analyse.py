"""Compares the gates on the saved answers, judged by SQuAD. Prints tables and draws two plots."""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
from ask import Row, read_rows
from matplotlib import pyplot as plt
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Mask: TypeAlias = NDArray[np.bool_]

RESAMPLES = 2000
THETA = 0.9
Q_MIN = 0.05
LEAST = "threshold, least likely token"
MEAN = "threshold, mean token"


@dataclass
class Answers:
    """One element for each answer. `gates` holds the logged chance that it is audited."""

    passage: NDArray[np.int64]
    turn: Floats
    wrong: Mask
    near_miss: Mask
    refuted: Mask
    confidence: Floats
    mean_confidence: Floats
    gates: dict[str, Floats]

    def take(self, rows: NDArray[np.int64] | Mask) -> "Answers":
        columns = {name: it[rows] for name, it in vars(self).items() if name != "gates"}
        return Answers(**columns, gates={name: it[rows] for name, it in self.gates.items()})


def audit_chance(row: Row, gate: str) -> float:
    """An answer is audited if any of its claims is. NaN if the gate had no signal, as for agreement."""
    readings = [it["gate"] if it["gate"]["name"] == gate else it["shadows"][gate] for it in row["claims"]]
    return 1 - float(np.prod([1 - it["probability"] if it else np.nan for it in readings]))


def tabulate(rows: list[Row]) -> Answers:
    def column(cell: Callable[[Row], float]) -> Floats:
        return np.array([cell(row) for row in rows], dtype=float)

    first = rows[0]["claims"][0]
    gates = {
        name: np.array([audit_chance(row, name) for row in rows]) for name in [first["gate"]["name"], *first["shadows"]]
    }
    return Answers(
        passage=np.unique([row["passage"] for row in rows], return_inverse=True)[1],
        turn=column(lambda row: row["turn"]),
        wrong=column(lambda row: row["right"]) == 0,
        near_miss=column(lambda row: row["near_miss"]) == 1,
        refuted=column(lambda row: any(it["status"] in ("refuted", "contested") for it in row["claims"])) == 1,
        confidence=column(lambda row: min(it["confidence"] for it in row["claims"])),
        mean_confidence=column(lambda row: row["mean_confidence"]),
        gates={name: chances for name, chances in gates.items() if not np.isnan(chances).any()},
    )


def resamples(answers: Answers) -> list[Answers]:
    """Paragraphs are drawn whole, since the answers about one are not independent."""
    groups = [np.flatnonzero(answers.passage == it) for it in np.unique(answers.passage)]
    draws = np.random.default_rng(1).integers(len(groups), size=(RESAMPLES, len(groups)))
    return [answers.take(np.concatenate([groups[it] for it in draw])) for draw in draws]


def lowest(confidence: Floats, audits: float) -> Floats:
    """A threshold gate, with θ set so that it makes this many audits."""
    ranks = np.argsort(np.argsort(confidence, kind="stable"))
    return np.clip(audits - ranks, 0, 1).astype(float)


def scaled(weights: Floats, audits: float, floor: float = 0) -> Floats:
    """A proportional gate, with α raised past 1 if need be, so that it makes this many audits."""
    low, high = -20.0, 20.0
    for _ in range(30):
        middle = (low + high) / 2
        chances: Floats = np.clip(np.exp(middle) * weights, floor, 1)
        low, high = (middle, high) if chances.sum() < audits else (low, middle)
    return chances


def at_equal_audits(answers: Answers) -> dict[str, Floats]:
    audits = float(answers.gates["attribution"].sum())
    return {
        "attribution": answers.gates["attribution"],
        LEAST: lowest(answers.confidence, audits),
        MEAN: lowest(answers.mean_confidence, audits),
        "proportional": scaled(1 - answers.confidence, audits),
        "floor": scaled(1 - answers.confidence, audits, Q_MIN),
        "uniform": np.full(len(answers.wrong), audits / len(answers.wrong)),
    }


def best_theta(confidence: Floats, wrong: Mask) -> float:
    """The θ that most raises the share of wrong answers audited above that of right ones."""
    order = np.argsort(confidence)
    gain = np.cumsum(np.where(wrong, 1 / wrong.sum(), -1 / (~wrong).sum())[order])
    return float(confidence[order[gain.argmax()]])


def at_best_theta(answers: Answers) -> dict[str, Floats]:
    """Each threshold gate at its best, and attribution with α lowered to the same audits."""
    gates, attribution = {}, answers.gates["attribution"]
    for name, confidence in [(LEAST, answers.confidence), (MEAN, answers.mean_confidence)]:
        gates[name] = (confidence <= best_theta(confidence, answers.wrong)).astype(float)
        alpha = min(1, gates[name].sum() / attribution.sum())
        gates[f"attribution, held to the audits of {name}"] = alpha * attribution
    return gates


def advantage(answers: Answers) -> float:
    caught = {name: it[answers.wrong].sum() for name, it in at_equal_audits(answers).items()}
    return float(caught.pop("attribution") / max(caught.values()))


def interval(values: list[float], form: str = ".0%") -> str:
    """The first value, and the middle 95% of the rest."""
    low, high = np.percentile(values[1:], [2.5, 97.5])
    return f"{values[0]:{form}} ({low:{form}} to {high:{form}})"


def print_gates(title: str, samples: list[Answers], read: Callable[[Answers], dict[str, Floats]]) -> None:
    print(f"\n### {title}\n\n| Gate | Audits | Wrong answers audited | Right answers audited |\n|---|--:|--:|--:|")
    readings = [(read(sample), sample.wrong) for sample in samples]
    for name, chances in readings[0][0].items():
        of_wrong = interval([gates[name][wrong].mean() for gates, wrong in readings])
        of_right = interval([gates[name][~wrong].mean() for gates, wrong in readings])
        print(f"| {name} | {chances.sum():.0f} | {of_wrong} | {of_right} |")


def print_kinds(answers: Answers) -> None:
    print(
        "\n### By passage\n\n| Passage | Answer | Answers | Audited | Already contradicted | Paid |\n|---|---|--:|--:|--:|--:|"
    )
    for near_miss, wrong in [(False, False), (False, True), (True, False), (True, True)]:
        kind = answers.take((answers.near_miss == near_miss) & (answers.wrong == wrong))
        audited = kind.gates["attribution"] > 0
        counts = [len(audited), audited.sum(), (~audited & kind.refuted).sum(), (~audited & ~kind.refuted).sum()]
        names = ["near miss" if near_miss else "right", "wrong" if wrong else "right"]
        print("|", " | ".join(map(str, names + counts)), "|")


def plot_ratchet(answers: Answers, path: Path) -> None:
    figure, axes = plt.subplots(figsize=(6.4, 3.6), layout="constrained")
    turns = np.unique(answers.turn)
    print(
        "\n### By turn\n\n| Answer | Turn | Median confidence | Threshold audits | Attribution audits |\n|---|--:|--:|--:|--:|"
    )
    for name, wrong, style in [("wrong", True, "C3o-"), ("right", False, "C0s--")]:
        groups = [answers.take((answers.turn == turn) & (answers.wrong == wrong)) for turn in turns]
        low, median, high = np.transpose([np.percentile(it.confidence, [25, 50, 75]) for it in groups])
        axes.plot(turns, median, style, label=f"{name} answers: median and quartiles")
        axes.fill_between(turns, low, high, color=style[:2], alpha=0.13, linewidth=0)
        for turn, middle, it in zip(turns, median, groups, strict=True):
            shares = f"{it.gates['threshold'].mean():.0%} | {it.gates['attribution'].mean():.0%}"
            print(f"| {name} | {turn:.0f} | {middle:.2f} | {shares} |")
    axes.axhline(THETA, color="grey", linestyle=":", label=f"θ = {THETA}")
    axes.set(xlabel="Times asked", ylabel="Confidence (least likely token)", xticks=turns, ylim=(0, 1))
    axes.legend(loc="lower right", frameon=False)
    figure.savefig(path, metadata={"Date": None})


def plot_catches(answers: Answers, path: Path) -> None:
    figure, axes = plt.subplots(figsize=(6.4, 4.2), layout="constrained")
    total, wrong = len(answers.wrong), answers.wrong.sum()
    axes.plot([0, wrong, total], [0, wrong, wrong], color="grey", label="a gate that knew the answers")
    axes.plot([0, total], [0, wrong], ":", color="grey", label="uniform")
    for name, confidence, style in [(LEAST, answers.confidence, "C1--"), (MEAN, answers.mean_confidence, "C4-.")]:
        axes.plot(
            np.arange(1, total + 1),
            np.cumsum(answers.wrong[np.argsort(confidence)]),
            style,
            label=f"{name}, as θ rises",
        )
    chances = answers.gates["attribution"]
    axes.plot(
        [0, chances.sum()],
        [0, chances[answers.wrong].sum()],
        "C2o-",
        markevery=[1],
        label="attribution, as α rises to 1",
    )
    axes.set(xlabel="Answers audited", ylabel="Wrong answers audited", xlim=(0, total), ylim=(0, None))
    axes.legend(loc="lower right", frameon=False)
    figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("answers", type=Path, help="what ask.py saved")
    parser.add_argument("plots", type=Path, help="the folder to draw in")
    args = parser.parse_args()

    rows = read_rows(args.answers)
    claiming = [row for row in rows if row["claims"]]
    # llama.cpp can leave the last token out of the logprobs of an answer that it cuts short.
    answers = tabulate([row for row in claiming if all(it["confidence"] is not None for it in row["claims"])])
    samples = [answers, *resamples(answers)]
    print(f"{len(rows)} answers; {len(claiming)} make a claim; {len(answers.wrong)} of those have whole logprobs.")
    print(f"{answers.wrong.sum()} are wrong, about {len(np.unique(answers.passage))} paragraphs in all.")
    print("Attribution over the best blind gate, at equal audits:", interval([advantage(it) for it in samples], ".2f"))
    for name, confidence in [(LEAST, answers.confidence), (MEAN, answers.mean_confidence)]:
        equal = confidence[at_equal_audits(answers)[name] > 0].max()
        print(f"{name}: θ = {equal:.3f} at equal audits, and {best_theta(confidence, answers.wrong):.3f} at its best.")
    print_gates("At equal audits", samples, at_equal_audits)
    print_gates("At the best θ", samples, at_best_theta)
    print_gates("At the default settings", samples, lambda it: it.gates)
    print_gates("First answers only, at equal audits", [it.take(it.turn == 1) for it in samples], at_equal_audits)
    print_kinds(answers)
    plt.rcParams.update(
        {"svg.fonttype": "none", "svg.hashsalt": "paidup", "axes.spines.top": False, "axes.spines.right": False}
    )
    plot_ratchet(answers, args.plots / "study-confidence.svg")
    plot_catches(answers, args.plots / "study-catches.svg")


if __name__ == "__main__":
    main()
