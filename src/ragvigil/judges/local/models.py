"""The pretrained models: where they come from, and the prepared copies that the judge runs."""

import json
import logging
import tempfile
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from pathlib import Path
from typing import Any

from ragvigil.errors import RunError, UsageError

FITTED = Path(__file__).parent / "fitted"
GRAPH_VERSION = 7
"""Raise it with any change to graphs.py or deberta.py, so that prepared copies are made again."""


@dataclass(frozen=True)
class Model:
    name: str
    repository: str
    revision: str

    @property
    def tuning(self) -> Path:
        """The low-rank changes and the heads that ship with the package. Embedders have none."""
        return FITTED / f"{self.name}.safetensors"

    @cached_property
    def folder_name(self) -> str:
        identity = blake2b(f"{self.revision} {GRAPH_VERSION}".encode(), digest_size=6)
        if self in NETWORKS:
            identity.update(self.tuning.read_bytes())
        return f"{self.name}-{identity.hexdigest()}"


SMALL = Model(
    "small",
    "MoritzLaurer/deberta-v3-xsmall-zeroshot-v1.1-all-33",
    "262ae02f29173eec1c250f90804dc7edc677dcff",
)
BASE = Model(
    "base", "MoritzLaurer/deberta-v3-base-zeroshot-v2.0", "8e7e5af5983a0ddb1a5b45a38b129ab69e2258e8"
)
MULTILINGUAL = Model(
    "multilingual",
    "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7",
    "b5113eb38ab63efdd7f280f8c144ea8b13f978ce",
)
EMBEDDER = Model(
    "embedder", "sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
)
MULTILINGUAL_EMBEDDER = Model(
    "multilingual-embedder",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
)
NETWORKS = (SMALL, BASE, MULTILINGUAL)
MODELS = (*NETWORKS, EMBEDDER, MULTILINGUAL_EMBEDDER)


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
        with FileLock(parent / f".{model.name}.lock"):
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


def configuration(model: Model) -> dict[str, Any]:
    return dict(json.loads(download(model, "config.json").read_bytes()))


def _convert(model: Model, folder: Path) -> Path:
    import numpy as np
    from safetensors.numpy import load_file

    from ragvigil.judges.local import deberta, graphs

    logging.getLogger(__name__).info("Preparing %s. This happens once.", model.repository)
    tokenizer = json.loads(download(model, "tokenizer.json").read_bytes())
    folder.mkdir()
    plain = tokenizer | {"padding": None, "truncation": None}
    (folder / "tokenizer.json").write_text(json.dumps(plain), encoding="utf-8")

    tuning = load_file(model.tuning) if model in NETWORKS else {}
    weights = graphs.Weights(download(model, "model.safetensors"), tuning)
    np.save(folder / "words.npy", weights["embeddings.word_embeddings.weight"].astype(np.float16))
    build = deberta.network_graph if tuning else graphs.embedder_graph
    (folder / "model.onnx").write_bytes(build(graphs.Graph(weights, configuration(model))))
    return folder
