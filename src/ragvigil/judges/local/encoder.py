"""Runs a prepared model: loaded once per process, on every core, each distinct input once."""

import threading
from collections import OrderedDict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import joblib
import numpy as np
import onnxruntime
from numpy.typing import NDArray

from ragvigil.errors import RunError
from ragvigil.judges.local.models import Model, locate
from ragvigil.judges.local.tokens import Tokenizer, Tokens

Outputs = list[NDArray[np.float32]]

_REMEMBERED = 10_000


class Encoder:
    """Each input is one single-threaded call, and cores take inputs from a shared queue.

    That is quicker than padded batches, and a result cannot depend on what else is being judged.
    """

    def __init__(self, folder: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_mem_pattern = False
        options.log_severity_level = 3
        try:
            self.tokenizer = Tokenizer(folder / "tokenizer.json")
            # Mapped, so that only the rows of words in use take memory.
            self._words = np.load(folder / "words.npy", mmap_mode="r")
            self.width: int = self._words.shape[1]
            self._session = onnxruntime.InferenceSession(
                folder / "model.onnx",
                options,
                providers=["CPUExecutionProvider"],
                # The fused kernel takes eight times as long as the two that it replaces.
                disabled_optimizers=["SkipLayerNormFusion"],
            )
        except Exception as error:  # Neither library has a base class for its errors.
            raise RunError(
                f"Cannot load the model in {folder} ({type(error).__name__}); delete that folder "
                "and run again, or fill it again with `ragvigil download-models`."
            ) from None
        self._recent: OrderedDict[Tokens, Outputs] = OrderedDict()
        self._lock = threading.Lock()

    def run(self, inputs: Sequence[Tokens], threads: int | None = None) -> list[Outputs]:
        with self._lock:
            known = {each: self._recent[each] for each in inputs if each in self._recent}
        new = sorted(set(inputs) - known.keys(), key=lambda each: -len(each.ids))
        with ThreadPoolExecutor(threads or _cores()) as pool:
            known.update(zip(new, pool.map(self._run_one, new), strict=True))
        self._remember(known)
        return [known[each] for each in inputs]

    def _run_one(self, tokens: Tokens) -> Outputs:
        words = self._words[np.array([tokens.ids])].astype(np.float32)
        feed = {"words": words, "marks": np.array([tokens.marks], np.int64)}
        return [output.squeeze(0) for output in self._session.run(None, feed)]

    def _remember(self, results: dict[Tokens, Outputs]) -> None:
        with self._lock:
            for tokens, outputs in results.items():
                self._recent[tokens] = outputs
                self._recent.move_to_end(tokens)
            while len(self._recent) > _REMEMBERED:
                self._recent.popitem(last=False)


@cache
def _cores() -> int:
    """Within a container's CPU limit. Each thread costs memory, and Python cannot feed over 16."""
    return min(int(joblib.cpu_count()), 16)


_loaded: dict[tuple[Model, str | None], Encoder] = {}
_loading = threading.Lock()


def load(model: Model, models_dir: str | None) -> Encoder:
    with _loading:
        if (model, models_dir) not in _loaded:
            onnxruntime.disable_telemetry_events()
            _loaded[model, models_dir] = Encoder(locate(model, models_dir))
        return _loaded[model, models_dir]
