"""Tunes the support model on statements, each beside the evidence that the judge would find."""

import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from ragvigil.judges.local.checks import make_check
from ragvigil.judges.local.models import SUPPORT, download
from ragvigil.judges.local.passages import Contexts
from ragvigil.judges.local.statements import read_answer
from ragvigil.judges.local.tokens import Tokenizer, Tokens
from training.cases import Case, ragtruth_cases, wice_cases
from training.edited import copied_sentences, spoiled_answers
from training.generated import generated_cases
from training.network import Network
from training.written import written_cases

SEEDS = (1, 2, 3)
"""One pass for each. Their mean learns less of the labels' noise than further passes do."""
STRENGTH = 0.75
"""How much of the change is kept. Less than all transfers better to other kinds of text."""
BATCH_TOKENS = 1600
LEARNING_RATE = 5e-4
_PADDING_STEP = 8


@dataclass(frozen=True)
class Example:
    tokens: Tokens
    unsupported: bool
    token_labels: list[int]
    """1 inside an unsupported span, 0 elsewhere in the statement, -1 outside it."""


def examples(cases: Iterable[Case], tokenizer: Tokenizer) -> Iterator[Example]:
    for case in cases:
        contexts = Contexts(case.contexts)
        for statement in read_answer(case.answer, case.question).statements:
            check = make_check(statement, contexts, case.question)
            # Quotations never reach the model, but they balance the edits made from them.
            if not check.needs_model and case.source != "edited":
                continue
            wrong = [
                any(start < word.span[1] and word.span[0] < end for start, end in case.unsupported)
                for word in statement.words
            ]
            tokens, owners = tokenizer.marked_pair(check.premise, check.hypothesis)
            labels = [int(wrong[owner]) if owner >= 0 else -1 for owner in owners]
            yield Example(tokens, any(wrong), labels)


def training_cases(rng: random.Random) -> list[Case]:
    """People's labels are the same for each member. What programs make is made afresh."""
    answers = [case for case in ragtruth_cases() if not case.held_out]
    made = [
        *spoiled_answers(answers, 2400, rng),
        *copied_sentences(answers, 400, rng),
        *copied_sentences(wice_cases(), 1000, rng),
        *generated_cases(900, rng),
    ]
    written = [case for _ in range(2) for case in written_cases(rng) if not case.held_out]
    return answers + made + written


def batches(pool: list[Example], rng: random.Random) -> list[list[Example]]:
    """Batches of like length, in random order."""
    rng.shuffle(pool)
    found: list[list[Example]] = [[]]
    for example in sorted(pool, key=_padded_length):
        if (len(found[-1]) + 1) * _padded_length(example) > BATCH_TOKENS:
            found.append([])
        found[-1].append(example)
    rng.shuffle(found)
    return found


def _padded_length(example: Example) -> int:
    return -(-len(example.tokens.ids) // _PADDING_STEP) * _PADDING_STEP


def tensors(batch: list[Example]) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    length = max(map(_padded_length, batch))

    def padded(rows: Iterable[Iterable[int]], filler: int) -> torch.Tensor:
        return torch.tensor([[*row, *[filler] * length][:length] for row in rows])

    return (
        padded((example.tokens.ids for example in batch), 0),
        padded((example.tokens.kinds for example in batch), 0),
        padded((example.token_labels for example in batch), -1),
    )


def loss_of(network: Network, batch: list[Example]) -> torch.Tensor:
    ids, kinds, labels = tensors(batch)
    pairs, words = network(ids, kinds)
    truth = torch.tensor([float(example.unsupported) for example in batch])
    judged = labels >= 0
    per_token = cross_entropy(words, labels.clamp(0).float(), reduction="none") * judged
    word_loss = (per_token.sum(1) / judged.sum(1).clamp(1)).sum()
    return (cross_entropy(pairs, truth, reduction="sum") + word_loss) / 16


def optimizer_for(network: Network) -> torch.optim.Optimizer:
    def rate(name: str) -> float:
        if name.startswith(("pooler", "classifier")):
            return LEARNING_RATE / 5
        return LEARNING_RATE * (6 if name.startswith("marks") else 1)

    groups = [{"params": [value], "lr": rate(name)} for name, value in network.tuning.items()]
    return torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0.01, fused=True)


def train_member(seed: int) -> dict[str, torch.Tensor]:
    rng = random.Random(seed)
    torch.manual_seed(seed)
    tokenizer = Tokenizer(download(SUPPORT, "tokenizer.json"))
    steps = batches(list(examples(training_cases(rng), tokenizer)), rng)
    network = Network()
    optimizer = optimizer_for(network)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / 60, 1 - step / len(steps))
    )
    recent = 0.0
    for step, batch in enumerate(steps, start=1):
        loss = loss_of(network, batch)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.tuning.values(), 2.0)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
        recent += loss.item() / 100
        if step % 100 == 0:
            print(f"member {seed}, step {step} of {len(steps)}: loss {recent:.3f}", flush=True)
            recent = 0.0
    return {name: value.detach() for name, value in network.tuning.items()}


def blend(members: list[dict[str, torch.Tensor]], strength: float) -> dict[str, torch.Tensor]:
    """The mean of the members' changes. Low-rank factors set side by side add their products."""
    blended = {}
    for name in members[0]:
        values = [member[name].float() for member in members]
        if name.endswith(".up"):
            blended[name] = torch.cat(values, dim=1) * strength / len(members)
        elif name.endswith(".down"):
            blended[name] = torch.cat(values, dim=0)
        else:
            blended[name] = torch.stack(values).mean(dim=0)
    return {name: value.half() for name, value in blended.items()}


def tune(destination: Path) -> None:
    save_file(blend([train_member(seed) for seed in SEEDS], STRENGTH), destination)
