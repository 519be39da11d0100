"""The pretrained models: where they come from, and the prepared copies that the judge runs."""

import json
import logging
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from hashlib import blake2b
from pathlib import Path
from typing import Any

from ragvigil.errors import RunError, UsageError

FITTED = Path(__file__).parent / "fitted"
TUNING = FITTED / "tuning.safetensors"
GRAPH_VERSION = 2
"""Raise it with any change to graphs.py or deberta.py, so that prepared copies are made again."""


@dataclass(frozen=True)
class Model:
    role: str
    repository: str
    revision: str

    @property
    def folder_name(self) -> str:
        tuning = _tuning_digest() if self == SUPPORT else ""
        identity = f"{self.revision} {GRAPH_VERSION} {tuning}".encode()
        return f"{self.role}-{blake2b(identity, digest_size=6).hexdigest()}"


SUPPORT = Model(
    "support",
    "MoritzLaurer/deberta-v3-xsmall-zeroshot-v1.1-all-33",
    "262ae02f29173eec1c250f90804dc7edc677dcff",
)
RANKER = Model(
    "ranker", "cross-encoder/ms-marco-MiniLM-L6-v2", "233902d25c440f23af6f7d6e94d2946bac0bee0a"
)
EMBEDDER = Model(
    "embedder", "sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
)
ANSWERING = Model(
    "answering", "cross-encoder/qnli-distilroberta-base", "7dd04ee0a6040c06fb381ad7edcb8585f4d937fd"
)
MODELS = (SUPPORT, RANKER, ANSWERING, EMBEDDER)


@cache
def _tuning_digest() -> str:
    return blake2b(TUNING.read_bytes()).hexdigest()


def locate(model: Model, models_dir: str | None) -> Path:
    """The folder of the prepared model. Only the first call with no `models_dir` connects."""
    if models_dir is None:
        from huggingface_hub.constants import HF_ASSETS_CACHE

        return prepare(model, Path(HF_ASSETS_CACHE) / "ragvigil")
    folder = Path(models_dir).expanduser() / model.folder_name
    if not folder.is_dir():
        raise UsageError(
            f"judge.models_dir has no {model.folder_name}, which this version needs; "
            f"fill it with `ragvigil download-models {models_dir}`."
        )
    return folder


def prepare(model: Model, parent: Path) -> Path:
    """Downloads and converts the model, if need be. Its folder appears whole or not at all."""
    folder = parent / model.folder_name
    if folder.is_dir():
        return folder
    from filelock import FileLock

    try:
        parent.mkdir(parents=True, exist_ok=True)
        with FileLock(parent / f".{model.role}.lock"):
            if not folder.is_dir():
                with tempfile.TemporaryDirectory(dir=parent, prefix=".") as scratch:
                    _convert(model, Path(scratch) / "model").rename(folder)
    except OSError as error:
        raise RunError(
            f"Cannot write models to {parent} ({error.strerror}); make room there, or set "
            "judge.models_dir to a folder that `ragvigil download-models` has filled."
        ) from None
    return folder


def download(model: Model, filename: str) -> Path:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.utils import logging as hub_logging

    # The client logs every retry. It shows its progress bars only on a terminal.
    verbosity = hub_logging.get_verbosity()
    hub_logging.set_verbosity(logging.ERROR)
    try:
        return Path(hf_hub_download(model.repository, filename, revision=model.revision))
    except Exception as error:  # The hub's client lets its HTTP library's own errors through.
        raise RunError(
            f"Cannot download {model.repository} ({type(error).__name__}); check the network and "
            "the disk, or run `ragvigil download-models FOLDER` elsewhere and set judge.models_dir."
        ) from None
    finally:
        hub_logging.set_verbosity(verbosity)


def _convert(model: Model, folder: Path) -> Path:
    from safetensors.numpy import load_file

    logging.getLogger(__name__).info("Preparing %s. This happens once.", model.repository)
    tokenizer = json.loads(download(model, "tokenizer.json").read_bytes())
    graph = _graph_builder(model)(load_file(download(model, "model.safetensors")))
    folder.mkdir()
    plain = tokenizer | {"padding": None, "truncation": None}
    (folder / "tokenizer.json").write_text(json.dumps(plain), encoding="utf-8")
    (folder / "model.onnx").write_bytes(graph)
    return folder


def _graph_builder(model: Model) -> Callable[[dict[str, Any]], bytes]:
    from safetensors.numpy import load_file

    from ragvigil.judges.local import deberta, graphs

    if model == SUPPORT:
        return lambda base: deberta.support_graph(deberta.with_tuning(base, load_file(TUNING)))
    return {
        RANKER: graphs.ranker_graph,
        ANSWERING: graphs.answering_graph,
        EMBEDDER: graphs.embedder_graph,
    }[model]
