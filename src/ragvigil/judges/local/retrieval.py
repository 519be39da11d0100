"""How good a retrieval was: which contexts served the answer, and if any answers the question."""

from collections.abc import Callable, Sequence
from operator import itemgetter

from ragvigil.judges.evidence import ContextRating, ContextVerdict, ContextVerdicts
from ragvigil.judges.local.heads import Features, fitted_head, probability
from ragvigil.judges.local.networks import Networks
from ragvigil.judges.local.pairs import Exchange, Pair, context_pair
from ragvigil.judges.local.passages import Contexts
from ragvigil.judges.local.statements import statements_of
from ragvigil.judges.local.words import content_terms

_PLAINLY_USED = 0.8
_USUAL_LOGIT = 3.0
_USE_WORDS = 65
"""Of a context, for precision. Fewer than for relevance, as precision is scored by default."""
_FEWEST_TELLING_TERMS = 3
_NEGATIONS = {"no", "not"}
"""A refusal shares them with an error page, and has not drawn on it."""
_MOST_COMPARISONS = 20_000
"""Of statements with contexts. Past it, evenly spaced statements stand for the answer."""
_SHORTLIST = 3
_FULLY, _PARTLY = 0.5, 0.25
"""The probabilities of an answer from which Ragas's ratings 2 and 1 are given."""


def verdicts(exchanges: Sequence[Exchange], networks: Networks) -> list[ContextVerdicts]:
    head = fitted_head(f"usefulness, {networks.first.name}")

    def is_open(row: Features) -> bool:
        could_move = _USUAL_LOGIT * head.weights["answers"]
        return row["drawn_on"] < _PLAINLY_USED and abs(head.logit(row)) < could_move

    def verdict(text: str, row: Features) -> ContextVerdict:
        strength = probability(head.logit(row)) if text.strip() else 0.0
        if row["drawn_on"] >= _PLAINLY_USED:
            strength = max(strength, round(row["drawn_on"], 4))
        return ContextVerdict(useful=strength >= 0.5, strength=strength)

    found = usefulness_features(exchanges, networks, is_open)
    return [
        ContextVerdicts(contexts=list(map(verdict, exchange.contexts, rows)))
        for exchange, rows in zip(exchanges, found, strict=True)
    ]


def usefulness_features(
    exchanges: Sequence[Exchange], networks: Networks, is_open: Callable[[Features], bool]
) -> list[list[dict[str, float]]]:
    """For each context. The network reads only those whose verdict the shared words leave open."""
    found = []
    undecided: list[tuple[dict[str, float], Pair]] = []
    for exchange in exchanges:
        shares = _shares_drawn_on(exchange)
        best = max(shares, default=0.0)
        rows = [{"answers": 0.0, "drawn_on": each, "behind_best": best - each} for each in shares]
        found.append(rows)
        for row, text in zip(rows, exchange.contexts, strict=True):
            if text.strip() and is_open(row):
                context = Contexts([text], networks.embed)
                undecided.append((row, context_pair(exchange.question, context, _USE_WORDS)))
    predictions = networks.predict(networks.first, [pair for _, pair in undecided])
    for (row, _), prediction in zip(undecided, predictions, strict=True):
        row["answers"] = prediction.answers
    return found


def _shares_drawn_on(exchange: Exchange) -> list[float]:
    """For each context, the largest share of any statement's new terms that a passage holds."""
    known = set(content_terms(exchange.question.in_full)) | _NEGATIONS
    statements = statements_of(exchange.answer)
    step = 1 + len(statements) * len(exchange.contexts) // _MOST_COMPARISONS
    told = [(each.text, set(content_terms(each.text)) - known) for each in statements[::step]]
    return [_drawn_on(told, Contexts([context])) for context in exchange.contexts]


def _drawn_on(told: list[tuple[str, set[str]]], context: Contexts) -> float:
    shares = [0.0]
    for text, terms in told:
        for passage, _ in context.ranked(text)[:1]:
            near = context.passages[max(passage.position - 1, 0) : passage.position + 2]
            held = terms.intersection(term for each in near for term in each.terms)
            shares.append(len(held) / max(len(terms), _FEWEST_TELLING_TERMS))
    return max(shares)


def ratings(exchanges: Sequence[Exchange], networks: Networks) -> list[ContextRating]:
    head = fitted_head(f"relevance, {networks.first.name}")
    found = []
    for rows in relevance_features(exchanges, networks):
        strength = max((probability(head.logit(row)) for row in rows), default=0.0)
        if strength >= _FULLY:
            found.append(ContextRating(rating=2, strength=strength))
        else:
            found.append(ContextRating(rating=1 if strength >= _PARTLY else 0, strength=strength))
    return found


def relevance_features(exchanges: Sequence[Exchange], networks: Networks) -> list[list[Features]]:
    """For the few contexts that the first network thinks likeliest to hold the answer."""
    embed = networks.embed
    pairs = [
        [context_pair(each.question, Contexts([t], embed)) for t in each.contexts if t.strip()]
        for each in exchanges
    ]
    first = iter(networks.predict(networks.first, [pair for each in pairs for pair in each]))
    ranked = [sorted(((next(first).answers, p) for p in each), key=itemgetter(0)) for each in pairs]
    shortlists = [
        [(pair, {"answers": logit}) for logit, pair in each[-_SHORTLIST:]] for each in ranked
    ]
    if networks.second:
        listed = [entry for each in shortlists for entry in each]
        second = networks.predict(networks.second, [pair for pair, _ in listed])
        for (_, row), prediction in zip(listed, second, strict=True):
            row["second_answers"] = prediction.answers
    return [[row for _, row in each] for each in shortlists]
