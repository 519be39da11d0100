"""The default judge: small models on the CPU, with no key and no server."""

from ragvigil.judges.local.judge import EMBEDDING_MODEL, LocalJudge, embed, sentence_spans

__all__ = ["EMBEDDING_MODEL", "LocalJudge", "embed", "sentence_spans"]
