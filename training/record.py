"""Records what `transformers` computes, for the tests that hold the Rust forward pass to it.

It also makes the tiny BERT and RoBERTa, with random weights, that those tests load.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import torch
import transformers
from model import BASE, REVISION
from pairs import select
from safetensors.torch import load_file
from tokenizers import Tokenizer, models, pre_tokenizers, processors
from turns import SUPPORTED, Row, turn

CRATE = Path(__file__).parent.parent / "crates" / "attribution"
RECORDED = CRATE / "tests" / "attribution" / "recorded"
PAIRS = [
    ("The warranty lasts two years.", "The warranty lasts five years."),
    ("The café opens at dawn on weekdays.", "The café opens early."),
    ("A ferry crosses the lake in summer.", "The ferry is often crowded."),
    ("Ida sold the mill to her cousin.", "The mill stayed in the family."),
    ("Most parcels arrive within a week.", "The parcel will arrive within a week."),
]
# Long enough to reach the logarithmic position buckets.
LONG = (
    "The mill is old. " + "Barges bring grain up the river, and carts take flour away. " * 22,
    "The mill may be busy.",
)


def logits(model: Any, tokenizer: Tokenizer, premise: str, claim: str) -> torch.Tensor:
    encoding = tokenizer.encode(premise, claim)
    inputs = {"input_ids": torch.tensor([encoding.ids])}
    if model.config.model_type == "bert":
        inputs["token_type_ids"] = torch.tensor([encoding.type_ids])
    return model.eval()(**inputs).logits[0]


def row(model: Any, premise: str, claim: str, scores: torch.Tensor) -> Row:
    by_label = dict(zip(model.config.id2label.values(), scores.softmax(-1).tolist(), strict=True))
    return {
        "premise": premise,
        "claim": claim,
        "supports": round(by_label["entailment"], 6),
        "contradicts": round(by_label.get("contradiction", 0.0), 6),
    }


def rows(model: Any, tokenizer: Tokenizer, pairs: list[tuple[str, str]]) -> list[Row]:
    return [row(model, *pair, logits(model, tokenizer, *pair)) for pair in pairs]


def tiny(family: str, labels: list[str], template: str) -> list[Row]:
    words = sorted({word for pair in PAIRS for word in " ".join(pair).replace(".", " .").split()})
    vocabulary = {word: index for index, word in enumerate(["<s>", "<pad>", "</s>", "?", *words])}
    tokenizer = Tokenizer(models.WordPiece(vocabulary, unk_token="?"))
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.TemplateProcessing(
        single="<s> $A </s>", pair=template, special_tokens=[("<s>", 0), ("</s>", 2)]
    )
    config = transformers.AutoConfig.for_model(
        family,
        vocab_size=len(vocabulary),
        hidden_size=16,
        intermediate_size=24,
        num_hidden_layers=2,
        num_attention_heads=2,
        max_position_embeddings=40,
        id2label=dict(enumerate(labels)),
    )
    model = transformers.AutoModelForSequenceClassification.from_config(config)
    for name, tensor in model.named_parameters():
        tensor.normal_(mean=float(name.endswith("LayerNorm.weight")), std=0.3)
    model.save_pretrained(RECORDED / family)
    tokenizer.save(str(RECORDED / family / "tokenizer.json"), pretty=False)
    return rows(model, tokenizer, PAIRS)


def tuned(model: Any, tokenizer: Tokenizer, exporter: Path) -> list[Row]:
    adapter = load_file(CRATE / "model" / "adapter.safetensors")
    for name, tensor in model.named_parameters():
        if name in adapter:
            tensor.copy_(adapter[name])
        if f"{name}.up" in adapter:
            tensor += adapter[f"{name}.up"].float() @ adapter[f"{name}.down"].float()
    recorded = []
    for pair in select(exporter, [turn("", [given], claim, SUPPORTED) for given, claim in PAIRS]):
        raw = logits(model, tokenizer, pair["premise"], pair["claim"])
        scores = adapter["combiner"] @ torch.cat([raw, torch.tensor([*pair["features"], 1.0])])
        recorded.append(row(model, pair["premise"], pair["claim"], scores))
    return recorded


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("exporter", type=Path, help="the built `training_pairs` example")
    args = parser.parse_args()
    torch.manual_seed(0)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(BASE, revision=REVISION)
    tokenizer = Tokenizer.from_pretrained(BASE, revision=REVISION)
    three = ["entailment", "neutral", "contradiction"]
    recorded = {
        "untuned": rows(model, tokenizer, [*PAIRS, LONG]),
        "tuned": tuned(model, tokenizer, args.exporter),
        "bert": tiny("bert", ["not_entailment", "entailment"], "<s> $A </s> $B:1 </s>:1"),
        "roberta": tiny("roberta", three, "<s> $A </s> </s> $B </s>"),
    }
    text = json.dumps(recorded, indent=1, ensure_ascii=False)
    (RECORDED / "verdicts.json").write_text(text + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
