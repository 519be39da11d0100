"""ONNX graphs for BERT and DeBERTa encoders, built from their weights with no need of torch.

A graph reads one sequence, so there is no padding, no mask, and no way for one trace to change
the quantization of another. Matrix products are in int8.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors import safe_open

# Seven bits: without VNNI, x86 sums two products in 16 bits, which full int8 weights overflow.
_WEIGHT_LIMIT = 63
_OUTLIERS = 16
_LEAST_MAGNITUDE = np.array(0.5, np.float32)


def quantized(values: NDArray[Any], axis: int | None = None) -> tuple[NDArray[Any], NDArray[Any]]:
    """Integers, and the step that they count in."""
    step = np.asarray(np.abs(values).max(axis=axis).clip(1e-9) / _WEIGHT_LIMIT, np.float32)
    return np.round(values / step).astype(np.int8), step


class Weights:
    """A hub model's tensors, read one at a time, with a tuning folded in.

    A tuning holds whole tensors, and pairs `.up` and `.down` whose product is a change.
    """

    def __init__(self, path: Path, tuning: Mapping[str, NDArray[Any]]) -> None:
        self._path, self._tuning = path, tuning

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name in self._tuning:
            return self._tuning[name]
        with safe_open(self._path, "numpy") as stored:
            key = next(key for key in stored.keys() if key.removeprefix("deberta.") == name)  # noqa: SIM118
            tensor: NDArray[Any] = stored.get_tensor(key)
        up, down = (self._tuning.get(name.replace(".weight", part)) for part in (".up", ".down"))
        if up is None or down is None:
            return tensor
        # In float64 the order of a sum, which varies with the number of cores, does not show.
        return np.asarray(tensor + up.astype(np.float64) @ down.astype(np.float64))


class Graph:
    """Nodes and constants, gathered in order. Values are referred to by name."""

    def __init__(self, weights: Weights, configuration: Mapping[str, Any]) -> None:
        self._weights = weights
        self.epsilon: float = configuration["layer_norm_eps"]
        self.width: int = configuration["hidden_size"]
        self.heads: int = configuration["num_attention_heads"]
        self.layers: int = configuration["num_hidden_layers"]
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []

    def op(self, kind: str, *inputs: str | NDArray[Any] | list[int], **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        output = f"{kind}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def fused(self, kind: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        return self.op(kind, *inputs, domain="com.microsoft", **attributes)

    def _constant(self, value: NDArray[Any] | list[int]) -> str:
        name = f"constant_{len(self._constants)}"
        array = np.array(value, np.int64) if isinstance(value, list) else value
        self._constants.append(numpy_helper.from_array(array, name))
        return name

    def tensor(self, name: str) -> NDArray[np.float32]:
        return self._weights[name].astype(np.float32)

    def lookup(self, table: str, indices: str) -> str:
        return self.op("Gather", self.tensor(f"{table}.weight"), indices)

    def linear(self, x: str, name: str) -> str:
        weight, step = quantized(self.tensor(f"{name}.weight").T, axis=0)
        return self.fused("DynamicQuantizeMatMul", x, weight, step, "", self.tensor(f"{name}.bias"))

    def _product_by_token(self, x: str, magnitudes: str, weight: NDArray[np.float32]) -> str:
        """Each token is scaled alone, or a few huge ones would round the others to 0."""
        largest = self.op("Max", self.op("ReduceMax", magnitudes, axes=[-1]), _LEAST_MAGNITUDE)
        scaled = self.op("Mul", x, self.op("Reciprocal", largest))
        product = self.fused("DynamicQuantizeMatMul", scaled, *quantized(weight, axis=0))
        return self.op("Mul", product, largest)

    def _feed_forward(self, x: str, layer: str) -> str:
        up, down = f"{layer}.intermediate.dense", f"{layer}.output.dense"
        wide = self._product_by_token(x, self.op("Abs", x), self.tensor(f"{up}.weight").T)
        wide = self.fused("FastGelu", wide, self.tensor(f"{up}.bias"))
        # A few neurons have weights hundreds of times the others', so they stay in floats.
        weight = self.tensor(f"{down}.weight").T
        outliers = np.argsort(np.abs(weight).max(axis=1), kind="stable")[-_OUTLIERS:]
        exact = self.op("MatMul", self.op("Gather", wide, outliers, axis=2), weight[outliers])
        weight[outliers] = 0
        narrow = self.op("Add", self._product_by_token(wide, wide, weight), exact)
        return self.op("Add", narrow, self.tensor(f"{down}.bias"))

    def exact_linear(self, x: str, name: str) -> str:
        product = self.op("MatMul", x, self.tensor(f"{name}.weight").T)
        return self.op("Add", product, self.tensor(f"{name}.bias"))

    def norm(self, x: str, name: str) -> str:
        scale, bias = self.tensor(f"{name}.weight"), self.tensor(f"{name}.bias")
        return self.op("LayerNormalization", x, scale, bias, epsilon=self.epsilon)

    def rest_of_layer(self, x: str, attended: str, layer: str) -> str:
        """All that follows attention, which is the same in BERT and DeBERTa."""
        mixed = self.linear(attended, f"{layer}.attention.output.dense")
        x = self.norm(self.op("Add", x, mixed), f"{layer}.attention.output.LayerNorm")
        return self.norm(
            self.op("Add", x, self._feed_forward(x, layer)), f"{layer}.output.LayerNorm"
        )

    def first_token(self, x: str) -> str:
        return self.op("Slice", x, [0], [1], [1])

    def model(self, outputs: Mapping[str, str]) -> bytes:
        """The graph. It takes the tokens' vectors, so that their large table can stay on disk."""
        named = [helper.make_node("Identity", [value], [name]) for name, value in outputs.items()]
        graph = helper.make_graph(
            self._nodes + named,
            "encoder",
            [
                helper.make_tensor_value_info("words", TensorProto.FLOAT, [1, "n", self.width]),
                helper.make_tensor_value_info("marks", TensorProto.INT64, [1, "n"]),
            ],
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
            self._constants,
        )
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=8)
        return bytes(model.SerializeToString())


def embedder_graph(graph: Graph) -> bytes:
    """BERT, and the mean of its tokens."""
    length = graph.op("Shape", "marks", start=1)
    places = graph.op("Slice", graph.tensor("embeddings.position_embeddings.weight"), [0], length)
    x = graph.op("Add", "words", places)
    x = graph.op("Add", x, graph.lookup("embeddings.token_type_embeddings", "marks"))
    x = graph.norm(x, "embeddings.LayerNorm")
    for index in range(graph.layers):
        layer = f"encoder.layer.{index}"
        parts = [f"{layer}.attention.self.{part}" for part in ("query", "key", "value")]
        projections = (graph.linear(x, part) for part in parts)
        attended = graph.fused("MultiHeadAttention", *projections, num_heads=graph.heads)
        x = graph.rest_of_layer(x, attended, layer)
    return graph.model({"vector": graph.op("ReduceMean", x, axes=[1], keepdims=0)})
