"""What each metric needs, and its scale. Ragas is imported only for a metric of the user's own."""

from ragvigil.catalogue.built_in import BUILT_IN, RAG_METRICS, UNAVAILABLE, criterion, is_rag_metric
from ragvigil.catalogue.custom import describe, describe_path, model_name
from ragvigil.catalogue.entry import CatalogueEntry, Scale

__all__ = [
    "BUILT_IN",
    "RAG_METRICS",
    "UNAVAILABLE",
    "CatalogueEntry",
    "Scale",
    "criterion",
    "describe",
    "describe_path",
    "is_rag_metric",
    "model_name",
]
