"""The support model in torch: frozen bfloat16 weights, with low-rank changes to learn.

It computes what ragvigil.judges.local.deberta does, for padded batches.
"""

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from ragvigil.judges.local.checks import Mark
from ragvigil.judges.local.deberta import (
    ATTENTION_SCALE,
    HEADS,
    LAYERS,
    MARKED_LAYER,
    WIDTH,
    position_rows,
)
from ragvigil.judges.local.models import SUPPORT, download

RANK = 32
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
    def __init__(self) -> None:
        stored = load_file(download(SUPPORT, "model.safetensors"))
        base = {name.removeprefix("deberta."): value for name, value in stored.items()}
        self._base = {name: value.to(HALF) for name, value in base.items()}
        tuning = {name: value for name, value in base.items() if name.startswith(("pool", "class"))}
        tuning["marks.weight"] = torch.zeros(len(Mark), WIDTH)
        tuning["tagger.weight"] = torch.zeros(1, WIDTH)
        tuning["tagger.bias"] = torch.full([1], -2.0)
        for index in range(MARKED_LAYER, LAYERS):
            for linear in _TUNED_LINEARS:
                name = f"encoder.layer.{index}.{linear}"
                outputs, inputs = base[f"{name}.weight"].shape
                tuning[f"{name}.down"] = torch.randn(RANK, inputs) / inputs**0.5
                tuning[f"{name}.up"] = torch.zeros(outputs, RANK)
        self.tuning = {name: nn.Parameter(value.float()) for name, value in tuning.items()}
        self._positions = self._norm(
            self._base["encoder.rel_embeddings.weight"], "encoder.LayerNorm"
        )

    def __call__(self, ids: Tensor, kinds: Tensor) -> tuple[Tensor, Tensor]:
        """The logit of "unsupported" for each pair, and for each token. Id 0 is padding."""
        length = ids.shape[1]
        padding = torch.where(ids == 0, -1e4, 0.0).to(HALF)[:, None, None, :]
        positions = self._positions[position_rows(np.arange(-length, length + 1))]
        x = self._norm(self._base["embeddings.word_embeddings.weight"][ids], "embeddings.LayerNorm")
        for index in range(LAYERS):
            if index == MARKED_LAYER:
                x = x + functional.embedding(kinds, self.tuning["marks.weight"]).to(HALF)
            x = self._layer(x, positions, padding, f"encoder.layer.{index}")
        x = x.float()
        pair = self._head(functional.gelu(self._head(x[:, 0], "pooler.dense")), "classifier")
        return pair[:, 1] - pair[:, 0], self._head(x, "tagger")[..., 0]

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
            return projected.unflatten(-1, (HEADS, -1)).movedim(-2, 0).contiguous()

        query, key, value = heads(x, "query") * ATTENTION_SCALE, heads(x, "key"), heads(x, "value")
        scores = query @ key.mT + padding.transpose(0, 1)
        scores = scores + _by_offset(query, heads(positions.flip(0)[:-1], "key"))
        scores = scores + _by_offset(key, heads(positions[:-1], "query") * ATTENTION_SCALE).mT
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
        return functional.layer_norm(x, [WIDTH], scale, bias, 1e-7)

    def _head(self, x: Tensor, name: str) -> Tensor:
        return functional.linear(x, self.tuning[f"{name}.weight"], self.tuning[f"{name}.bias"])


def _by_offset(content: Tensor, table: Tensor) -> Tensor:
    heads, batch, n, _ = content.shape
    flat = (content.flatten(1, 2) @ table.mT).view(heads, batch, 2 * n * n)
    return flat[..., n : n + n * (2 * n - 1)].unflatten(-1, (n, 2 * n - 1))[..., :n]
