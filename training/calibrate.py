"""Finishes the adapter on the tuning pairs: weighs its logits with the word features, and balances it for int8."""

import argparse
from collections import Counter
from pathlib import Path

import torch
from model import Model, losses, tokenise
from torch import Tensor
from turns import SUPPORTED, Row, read

# Each set's share of the fit. Within a set, the supported pairs weigh as much as the others.
SHARES = {
    "ragtruth": 5.0,
    "fm2": 1.5,
    "searched": 1.5,
    "wice": 0.7,
    "fever_symmetric": 0.7,
    "traps": 1.0,
    "qualifiers": 0.3,
    "squad": 0.5,
    "paws": 0.5,
    "lookalikes": 0.5,
    "corrupted": 0.3,
}
# Holds the layer near the model's own logits, where the tuning pairs say little.
STIFFNESS = 0.01


class Watched(Model):
    """Notes how large each input of each layer runs."""

    def __init__(self, adapter: Path) -> None:
        super().__init__(adapter)
        self.squares: dict[str, list[Tensor]] = {}

    def linear(self, name: str, inputs: Tensor) -> Tensor:
        if inputs.dim() == 3:
            self.squares.setdefault(name, []).append(inputs.flatten(0, 1).square().amax(0))
        return super().linear(name, inputs)

    def balances(self) -> dict[str, Tensor]:
        """Shares each input's range equally between it and its weights, as SmoothQuant does."""
        balances = {}
        for name, squares in self.squares.items():
            inputs = torch.stack(squares).mean(0).sqrt().clamp(min=0.1)
            balances[f"{name}.balance"] = (self.base[f"{name}.weight"].abs().amax(0) / inputs).sqrt().half()
        return balances


def fit(inputs: Tensor, pairs: list[Row]) -> Tensor:
    classes = [(pair["set"], pair["labels"] == SUPPORTED) for pair in pairs]
    sizes = Counter(classes)
    weights = torch.tensor([SHARES[name] / sizes[name, true] for name, true in classes])
    start = torch.eye(3, inputs.shape[1])
    combiner = start.clone().requires_grad_()
    optimiser = torch.optim.LBFGS([combiner], max_iter=200, line_search_fn="strong_wolfe")

    def objective() -> Tensor:
        optimiser.zero_grad()
        loss = losses(inputs @ combiner.T, pairs) @ weights / weights.sum()
        loss = loss + STIFFNESS * (combiner - start).square().sum()
        loss.backward()
        return loss

    optimiser.step(objective)
    return combiner.detach()


def inputs_of(logits: Tensor, pairs: list[Row]) -> Tensor:
    return torch.cat([logits, torch.tensor([[*pair["features"], 1.0] for pair in pairs])], dim=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("output", type=Path)
    args = parser.parse_args()
    pairs = read(args.work / "tuning-pairs.jsonl")
    tokenise(pairs)
    model = Watched(args.work / "trained.safetensors")
    combiner = fit(inputs_of(model.predict(pairs), pairs), pairs)
    model.save(args.output, combiner=combiner.contiguous(), **model.balances())


if __name__ == "__main__":
    main()
