"""Tunes a network on examples, in stages."""

import random
from collections.abc import Iterable, Sequence

import torch
from safetensors.torch import save_file
from torch import Tensor
from torch.nn import functional

from ragvigil.judges.local.models import Model, download
from ragvigil.judges.local.tokens import Tokenizer, Tokens
from training.examples import UNKNOWN, Example
from training.network import Network

BATCH_TOKENS = 1600
LEARNING_RATE = 5e-4
_WARM_UP_STEPS = 40
_PADDING_STEP = 8
_TOKEN_LOSS_WEIGHTS = torch.tensor([1.0, 3.0, 0.5])

Batch = list[tuple[Tokens, Example]]


class Tuner:
    def __init__(self, model: Model) -> None:
        torch.manual_seed(0)
        self.model, self.network = model, Network(model)
        self._tokenizer = Tokenizer(download(model, "tokenizer.json"))
        self.doubts: dict[tuple[str, str], float] = {}
        """In the last pass: the chance that it gave each statement of being unsupported."""
        groups = [
            {"params": [value], "factor": _rate_factor(name)}
            for name, value in self.network.tuning.items()
        ]
        self.optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0.01, fused=True)

    def learn(self, examples: Sequence[Example], rates: tuple[float, float]) -> None:
        """One pass. The learning rate moves between the two shares of its highest value."""
        self.doubts = {}
        steps = self._batches(examples)
        recent = 0.0
        for step, batch in enumerate(steps, start=1):
            share = rates[0] + (rates[1] - rates[0]) * (step - 1) / len(steps)
            for group in self.optimizer.param_groups:
                group["lr"] = LEARNING_RATE * group["factor"] * min(share, step / _WARM_UP_STEPS)
            loss, doubts = _loss(self.network, batch)
            self.doubts.update(zip((each.wording for _, each in batch), doubts, strict=True))
            loss.backward()
            torch.nn.utils.clip_grad_norm_(self.network.tuning.values(), 2.0)
            self.optimizer.step()
            self.optimizer.zero_grad()
            recent += loss.item() / 100
            if step % 100 == 0:
                print(f"{self.model.name}, {step} of {len(steps)}: loss {recent:.3f}", flush=True)
                recent = 0.0

    def save(self) -> None:
        tuning = {name: value.detach().half() for name, value in self.network.tuning.items()}
        save_file(tuning, self.model.tuning)

    def _batches(self, examples: Sequence[Example]) -> list[Batch]:
        """Batches of like length, in random order."""
        rng = random.Random(len(examples))
        pool = [(self._tokenizer.pair(example.pair), example) for example in examples]
        pool.sort(key=lambda each: (_padded_length(each[0]), rng.random()))
        found: list[Batch] = [[]]
        for tokens, example in pool:
            if (len(found[-1]) + 1) * _padded_length(tokens) > BATCH_TOKENS:
                found.append([])
            found[-1].append((tokens, example))
        rng.shuffle(found)
        return found


def _rate_factor(name: str) -> float:
    return 6 if name.startswith("marks") else 2 if name.startswith(("pair_head", "tagger")) else 1


def _padded_length(tokens: Tokens) -> int:
    return -(-len(tokens.ids) // _PADDING_STEP) * _PADDING_STEP


def _loss(network: Network, batch: Batch) -> tuple[Tensor, list[float]]:
    length = max(_padded_length(tokens) for tokens, _ in batch)

    def padded(rows: Iterable[Sequence[object]], filler: object) -> Tensor:
        return torch.tensor([[*row, *[filler] * (length - len(row))] for row in rows])

    def target(name: str) -> Tensor:
        return torch.tensor([getattr(example, name) for _, example in batch])

    def choice(logits: Tensor, name: str) -> Tensor:
        return functional.cross_entropy(
            logits, target(name), ignore_index=UNKNOWN, reduction="none"
        )

    pairs, words = network(
        padded((tokens.ids for tokens, _ in batch), 0),
        padded((tokens.marks for tokens, _ in batch), 0),
    )
    labels = padded((_token_labels(*each) for each in batch), [UNKNOWN] * 3)
    per_head = _binary(words, labels).sum(1) / (labels != UNKNOWN).sum(1).clamp(1)
    losses = (
        _binary(pairs[:, 0], target("unsupported"))
        + 0.5 * choice(pairs[:, 1:4], "role")
        + choice(pairs[:, 4:7], "relevancy")
        + _binary(pairs[:, 7], target("answers"))
        + (per_head * _TOKEN_LOSS_WEIGHTS).sum(1)
    )
    return (losses * target("weight")).sum() / 16, pairs[:, 0].sigmoid().tolist()


def _binary(logits: Tensor, labels: Tensor) -> Tensor:
    truth = labels.clamp(0).float()
    losses = functional.binary_cross_entropy_with_logits(logits, truth, reduction="none")
    return losses * (labels != UNKNOWN)


def _token_labels(tokens: Tokens, example: Example) -> list[tuple[int, int, int]]:
    """A clause starts at the first token of its first word."""
    labels = []
    for before, owner in zip((-1, *tokens.owners), tokens.owners, strict=False):
        unsupported, starts, no_claim = example.words[owner] if owner >= 0 else (UNKNOWN,) * 3
        labels.append((unsupported, starts if owner != before else UNKNOWN, no_claim))
    return labels
