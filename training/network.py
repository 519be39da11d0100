"""A network in torch: frozen bfloat16 weights, with low-rank changes to learn.

It computes what ragvigil.judges.local.deberta does, for padded batches.
"""

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from ragvigil.judges.local.deberta import MARKED_LAYER, attention_scale, position_rows
from ragvigil.judges.local.marks import Mark
from ragvigil.judges.local.models import Model, configuration, download

PAIR_OUTPUTS, TOKEN_OUTPUTS = 8, 3
RANK = 24
HALF = torch.bfloat16
_TUNED_LINEARS = (
    "attention.self.query_proj",
    "attention.self.key_proj",
    "attention.self.value_proj",
    "attention.output.dense",
    "intermediate.dense",
    "output.dense",
)


class Network:
    def __init__(self, model: Model) -> None:
        config = configuration(model)
        self._width, self._heads = config["hidden_size"], config["num_attention_heads"]
        self._layers, self._epsilon = config["num_hidden_layers"], config["layer_norm_eps"]
        stored = load_file(download(model, "model.safetensors"))
        base = {name.removeprefix("deberta."): value for name, value in stored.items()}
        self._base = {name: value.to(HALF) for name, value in base.items()}

        tuning = {"marks.weight": torch.zeros(len(Mark), self._width)}
        for part in ("weight", "bias"):
            # The first output starts as the pretrained "not entailed" against "entailed".
            classifier = base[f"classifier.{part}"].float()
            head = torch.zeros(PAIR_OUTPUTS, *classifier.shape[1:])
            head[0] = classifier[1:].mean(0) - classifier[0]
            tuning[f"pair_head.{part}"] = head
        tuning["tagger.weight"] = torch.zeros(TOKEN_OUTPUTS, self._width)
        tuning["tagger.bias"] = torch.full([TOKEN_OUTPUTS], -2.0)
        layers = [f"encoder.layer.{index}" for index in range(MARKED_LAYER, self._layers)]
        for name in ["pooler.dense", *(f"{a}.{b}" for a in layers for b in _TUNED_LINEARS)]:
            outputs, inputs = base[f"{name}.weight"].shape
            tuning[f"{name}.down"] = torch.randn(RANK, inputs) / inputs**0.5
            tuning[f"{name}.up"] = torch.zeros(outputs, RANK)
        self.tuning = {name: nn.Parameter(value) for name, value in tuning.items()}

        table = self._base["encoder.rel_embeddings.weight"]
        self._positions = self._norm(table, "encoder.LayerNorm")

    def __call__(self, ids: Tensor, marks: Tensor) -> tuple[Tensor, Tensor]:
        """The logits of each pair, and of each token. Id 0 is padding."""
        length = ids.shape[1]
        padding = torch.where(ids == 0, -1e4, 0.0).to(HALF)[:, None, None, :]
        positions = self._positions[position_rows(np.arange(-length, length + 1))]
        x = self._norm(self._base["embeddings.word_embeddings.weight"][ids], "embeddings.LayerNorm")
        for index in range(self._layers):
            if index == MARKED_LAYER:
                x = x + functional.embedding(marks, self.tuning["marks.weight"]).to(HALF)
            x = self._layer(x, positions, padding, f"encoder.layer.{index}")
        pooled = functional.gelu(self._linear(x[:, 0], "pooler.dense"))
        return self._head(pooled.float(), "pair_head"), self._head(x.float(), "tagger")

    def _layer(self, x: Tensor, positions: Tensor, padding: Tensor, layer: str) -> Tensor:
        attended = self._attend(x, positions, padding, f"{layer}.attention.self")
        mixed = self._linear(attended, f"{layer}.attention.output.dense")
        x = self._norm(x + mixed, f"{layer}.attention.output.LayerNorm")
        wide = functional.gelu(self._linear(x, f"{layer}.intermediate.dense"))
        return self._norm(
            x + self._linear(wide, f"{layer}.output.dense"), f"{layer}.output.LayerNorm"
        )

    def _attend(self, x: Tensor, positions: Tensor, padding: Tensor, name: str) -> Tensor:
        """Heads come first, as (head, sequence, token, feature), so positions need no copies."""

        def heads(rows: Tensor, part: str) -> Tensor:
            projected = self._linear(rows, f"{name}.{part}_proj")
            return projected.unflatten(-1, (self._heads, -1)).movedim(-2, 0).contiguous()

        scale = attention_scale(self._width, self._heads)
        query, key, value = heads(x, "query") * scale, heads(x, "key"), heads(x, "value")
        scores = query @ key.mT + padding.transpose(0, 1)
        scores = scores + _by_offset(query, heads(positions.flip(0)[:-1], "key"))
        scores = scores + _by_offset(key, heads(positions[:-1], "query") * scale).mT
        return (scores.softmax(-1) @ value).movedim(0, -2).flatten(-2)

    def _linear(self, x: Tensor, name: str) -> Tensor:
        rows = x.flatten(0, -2)
        y = functional.linear(rows, self._base[f"{name}.weight"], self._base[f"{name}.bias"])
        if f"{name}.up" in self.tuning:
            down, up = (self.tuning[f"{name}.{part}"].to(HALF) for part in ("down", "up"))
            y = y.addmm_(rows @ down.T, up.T)
        return y.unflatten(0, x.shape[:-1])

    def _norm(self, x: Tensor, name: str) -> Tensor:
        scale, bias = self._base[f"{name}.weight"], self._base[f"{name}.bias"]
        return functional.layer_norm(x, [self._width], scale, bias, self._epsilon)

    def _head(self, x: Tensor, name: str) -> Tensor:
        return functional.linear(x, self.tuning[f"{name}.weight"], self.tuning[f"{name}.bias"])


def _by_offset(content: Tensor, table: Tensor) -> Tensor:
    heads, batch, n, _ = content.shape
    flat = (content.flatten(1, 2) @ table.mT).view(heads, batch, 2 * n * n)
    return flat[..., n : n + n * (2 * n - 1)].unflatten(-1, (n, 2 * n - 1))[..., :n]
