"""DeBERTa-v3 with a low-rank adapter, written for training on a processor.

It computes what `transformers` does, but only for the distances that a batch has and only for the
first token in the last layer, which makes it several times faster.
"""

import math
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn import functional
from turns import Row

BASE = "cross-encoder/nli-deberta-v3-xsmall"
REVISION = "a150876415327c80daeff35ca6f68f5ed8cf5c24"
LAYERS, HEADS, WIDTH = 12, 6, 384
RANK, AVERAGE_RANK = 24, 48
# The lowest layers stay as they are, which saves their backward pass.
FROZEN = 3
ADAPTED = ("query_proj.weight", "key_proj.weight", "value_proj.weight", "dense.weight")


def tokenise(pairs: list[Row]) -> None:
    tokenizer = Tokenizer.from_file(hf_hub_download(BASE, "tokenizer.json", revision=REVISION))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    for pair in pairs:
        pair["ids"] = tokenizer.encode(pair["premise"], pair["claim"]).ids


def padded(pairs: list[Row]) -> Tensor:
    # Few distinct shapes let the matrix library reuse its kernels.
    length = math.ceil(max(len(pair["ids"]) for pair in pairs) / 8) * 8
    return torch.tensor([pair["ids"] + [0] * (length - len(pair["ids"])) for pair in pairs])


def buckets(distances: Tensor) -> Tensor:
    size = distances.abs().clamp(min=1)
    far = torch.ceil(torch.log(size / 128) / math.log(511 / 128) * 127).long() + 128
    return (torch.where(size <= 128, distances, far * distances.sign()) + 256).clamp(0, 511)


def skew(scores: Tensor) -> Tensor:
    """From a column for each distance to a column for each token."""
    length = scores.shape[2]
    flat = scores.flatten(2)[..., length - 1 : length - 1 + length * (2 * length - 1)]
    return flat.unflatten(2, (length, 2 * length - 1))[..., :length]


class Model:
    def __init__(self, adapter: Path | None = None, dtype: torch.dtype = torch.float32) -> None:
        base = load_file(hf_hub_download(BASE, "model.safetensors", revision=REVISION))
        self.fingerprint = base["classifier.weight"]
        self.base = {name: tensor.to(dtype) for name, tensor in base.items()}
        self.dtype = dtype
        self.trained: dict[str, Tensor] = {}
        for name, tensor in base.items():
            in_layer = ".layer." in name and int(name.split(".")[3]) >= FROZEN
            if (in_layer or name.startswith("pooler")) and name.endswith(ADAPTED):
                outputs, inputs = tensor.shape
                self.trained[f"{name}.up"] = torch.zeros(outputs, RANK)
                self.trained[f"{name}.down"] = torch.randn(RANK, inputs) / math.sqrt(inputs)
            elif name.startswith("classifier"):
                self.trained[name] = tensor.clone()
        if adapter:
            saved = load_file(adapter)
            self.trained = {name: saved[name].float() for name in self.trained}
        for tensor in self.trained.values():
            tensor.requires_grad_()

    def save(self, path: Path, **others: Tensor) -> None:
        tensors = {name: tensor.detach().half() for name, tensor in self.trained.items()}
        # The product applies the adapter only to a model that has this very tensor.
        tensors["base.classifier.weight"] = self.fingerprint
        save_file(tensors | others, path)

    def average(self, checkpoints: list[Path], scale: float) -> None:
        """Takes on the scaled mean of the checkpoints' changes, factored again."""
        saved = [{name: tensor.float() for name, tensor in load_file(path).items()} for path in checkpoints]
        for name in list(self.trained):
            if name.startswith("classifier"):
                self.trained[name] = torch.stack([it[name] for it in saved]).mean(0)
            elif name.endswith(".up"):
                down = f"{name.removesuffix('.up')}.down"
                change = scale * torch.stack([it[name] @ it[down] for it in saved]).mean(0)
                left, sizes, right = torch.linalg.svd(change, full_matrices=False)
                self.trained[name] = (left * sizes)[:, :AVERAGE_RANK].contiguous()
                self.trained[down] = right[:AVERAGE_RANK].contiguous()

    def linear(self, name: str, inputs: Tensor) -> Tensor:
        rows = inputs.flatten(0, -2)
        outputs = (rows @ self.base[f"{name}.weight"].T).add_(self.base[f"{name}.bias"])
        if f"{name}.weight.up" in self.trained:
            up, down = (self.trained[f"{name}.weight.{f}"].to(self.dtype) for f in ("up", "down"))
            outputs = outputs.addmm_(rows @ down.T, up.T)
        return outputs.unflatten(0, inputs.shape[:-1])

    def norm(self, name: str, inputs: Tensor) -> Tensor:
        weight, bias = (self.base[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return functional.layer_norm(inputs, (WIDTH,), weight, bias, 1e-7)

    def attend(self, name: str, hidden: Tensor, positions: Tensor, mask: Tensor, last: bool) -> Tensor:
        batch, length, _ = hidden.shape

        def heads(part: str, inputs: Tensor) -> Tensor:
            projected = self.linear(f"{name}.{part}_proj", inputs).unflatten(-1, (HEADS, -1))
            return projected.movedim(-2, 0).contiguous()

        def against(content: Tensor, table: Tensor) -> Tensor:
            return (content.flatten(1, 2) @ table.mT).unflatten(1, (batch, -1))

        scale = (3 * WIDTH / HEADS) ** -0.5
        distances = torch.arange(1 - length, length + 1)
        queries = heads("query", hidden[:, :1] if last else hidden) * scale
        keys, values = heads("key", hidden), heads("value", hidden)
        position_keys = heads("key", positions[buckets(-distances)])
        position_queries = heads("query", positions[buckets(distances)]) * scale
        by_query = against(queries, position_keys)
        by_query = by_query[..., length - 1 : -1] if last else skew(by_query)
        by_key = skew(against(keys, position_queries)).mT[:, :, : queries.shape[2]]
        scores = (queries @ keys.mT).add_(by_query).add_(by_key.contiguous()).add_(mask)
        return (scores.softmax(-1) @ values).movedim(0, -2).flatten(2)

    def logits(self, ids: Tensor) -> Tensor:
        words = self.base["deberta.embeddings.word_embeddings.weight"][ids]
        hidden = self.norm("deberta.embeddings", words)
        positions = self.norm("deberta.encoder", self.base["deberta.encoder.rel_embeddings.weight"])
        mask = ((ids == 0) * -1e4).to(self.dtype)[:, None, :]
        for index in range(LAYERS):
            name, last = f"deberta.encoder.layer.{index}", index == LAYERS - 1
            gathered = self.attend(f"{name}.attention.self", hidden, positions, mask, last)
            mixed = self.linear(f"{name}.attention.output.dense", gathered)
            mixed = self.norm(f"{name}.attention.output", mixed + hidden[:, : mixed.shape[1]])
            wide = functional.gelu(self.linear(f"{name}.intermediate.dense", mixed))
            hidden = self.norm(f"{name}.output", self.linear(f"{name}.output.dense", wide) + mixed)
        pooled = functional.gelu(self.linear("pooler.dense", hidden[:, 0])).float()
        return pooled @ self.trained["classifier.weight"].T + self.trained["classifier.bias"]

    @torch.no_grad()
    def predict(self, pairs: list[Row]) -> Tensor:
        order = sorted(range(len(pairs)), key=lambda index: len(pairs[index]["ids"]))
        logits = torch.empty(len(pairs), 3)
        for start in range(0, len(order), 8):
            chosen = order[start : start + 8]
            logits[chosen] = self.logits(padded([pairs[index] for index in chosen]))
        return logits


def losses(logits: Tensor, pairs: list[Row]) -> Tensor:
    """For each pair, how surprised the model is that the truth is among its labels."""
    allowed = torch.tensor([[label in pair["labels"] for label in range(3)] for pair in pairs])
    return -logits.log_softmax(-1).masked_fill(~allowed, -math.inf).logsumexp(-1)
