"""Tunes the support model on statements, each beside the evidence that the judge would find."""

import random
import time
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

EPOCHS = 2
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


def epoch_cases(rng: random.Random) -> list[Case]:
    """People's labels are the same in each epoch. What programs make is made afresh."""
    answers = [case for case in ragtruth_cases() if not case.held_out]
    made = [
        *spoiled_answers(answers, 3000, rng),
        *copied_sentences(answers, 700, rng),
        *copied_sentences(wice_cases(), 1500, rng),
        *generated_cases(1000, rng),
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


def tune(destination: Path) -> None:
    rng = random.Random(0)
    torch.manual_seed(0)
    tokenizer = Tokenizer(download(SUPPORT, "tokenizer.json"))
    pools = (list(examples(epoch_cases(rng), tokenizer)) for _ in range(EPOCHS))
    steps = [batch for pool in pools for batch in batches(pool, rng)]
    network = Network()
    optimizer = optimizer_for(network)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / 60, 1 - step / len(steps))
    )
    started, recent = time.monotonic(), 0.0
    for step, batch in enumerate(steps, start=1):
        loss = loss_of(network, batch)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.tuning.values(), 2.0)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
        recent += loss.item() / 100
        if step % 100 == 0:
            minutes = (time.monotonic() - started) / 60
            print(f"step {step} of {len(steps)}: loss {recent:.3f}, {minutes:.1f} min", flush=True)
            recent = 0.0
    save_file({name: value.detach().half() for name, value in network.tuning.items()}, destination)
