"""ONNX graphs for BERT and DeBERTa encoders, built from their weights with no need of torch.

A graph reads one sequence, so there is no padding, no mask, and no way for one trace to change
the quantization of another. Matrix products are in int8.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Weights = Mapping[str, NDArray[Any]]

# Seven bits: without VNNI, x86 sums two products in 16 bits, which full int8 weights overflow.
_WEIGHT_LIMIT = 63


class Graph:
    """Nodes and constants, gathered in order. Values are referred to by name."""

    def __init__(self, weights: Weights, epsilon: float) -> None:
        self.weights = weights
        self._epsilon = epsilon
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
        return self.weights[name].astype(np.float32)

    def lookup(self, table: str, indices: str) -> str:
        rows = self.op("Gather", self.weights[f"{table}.weight"].astype(np.float16), indices)
        return self.op("Cast", rows, to=TensorProto.FLOAT)

    def linear(self, x: str, name: str) -> str:
        weight = self.tensor(f"{name}.weight").T
        scale = np.abs(weight).max(axis=0).clip(1e-9) / _WEIGHT_LIMIT
        quantized = np.round(weight / scale).astype(np.int8)
        bias = self.tensor(f"{name}.bias")
        return self.fused("DynamicQuantizeMatMul", x, quantized, scale, "", bias)

    def exact_linear(self, x: str, name: str) -> str:
        product = self.op("MatMul", x, self.tensor(f"{name}.weight").T)
        return self.op("Add", product, self.tensor(f"{name}.bias"))

    def norm(self, x: str, name: str) -> str:
        scale, bias = self.tensor(f"{name}.weight"), self.tensor(f"{name}.bias")
        return self.op("LayerNormalization", x, scale, bias, epsilon=self._epsilon)

    def rest_of_layer(self, x: str, attended: str, layer: str) -> str:
        """All that follows attention, which is the same in BERT and DeBERTa."""
        mixed = self.linear(attended, f"{layer}.attention.output.dense")
        x = self.norm(self.op("Add", x, mixed), f"{layer}.attention.output.LayerNorm")
        wide = self.fused("FastGelu", self.linear(x, f"{layer}.intermediate.dense"))
        narrow = self.linear(wide, f"{layer}.output.dense")
        return self.norm(self.op("Add", x, narrow), f"{layer}.output.LayerNorm")

    def first_token(self, x: str) -> str:
        return self.op("Slice", x, [0], [1], [1])

    def model(self, outputs: Mapping[str, str]) -> bytes:
        """The graph, with inputs `ids` and `kinds`, each of shape (1, tokens)."""
        named = [helper.make_node("Identity", [value], [name]) for name, value in outputs.items()]
        graph = helper.make_graph(
            self._nodes + named,
            "encoder",
            [
                helper.make_tensor_value_info(name, TensorProto.INT64, [1, "tokens"])
                for name in ("ids", "kinds")
            ],
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
            self._constants,
        )
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=8)
        return bytes(model.SerializeToString())


def ranker_graph(weights: Weights) -> bytes:
    graph = Graph({name.removeprefix("bert."): value for name, value in weights.items()}, 1e-12)
    pooled = graph.op("Tanh", graph.exact_linear(graph.first_token(_bert(graph)), "pooler.dense"))
    return graph.model({"logit": graph.exact_linear(pooled, "classifier")})


def answering_graph(weights: Weights) -> bytes:
    """RoBERTa is BERT with one kind of token, and positions that start at 2."""
    tensors = {name.removeprefix("roberta."): value for name, value in weights.items()}
    places, kinds = (f"embeddings.{part}_embeddings.weight" for part in ("position", "token_type"))
    tensors[places], tensors[kinds] = tensors[places][2:], tensors[kinds].repeat(2, axis=0)
    graph = Graph(tensors, 1e-5)
    first = graph.first_token(_bert(graph))
    pooled = graph.op("Tanh", graph.exact_linear(first, "classifier.dense"))
    return graph.model({"logit": graph.exact_linear(pooled, "classifier.out_proj")})


def embedder_graph(weights: Weights) -> bytes:
    graph = Graph(weights, 1e-12)
    return graph.model({"vector": graph.op("ReduceMean", _bert(graph), axes=[1], keepdims=0)})


def _bert(graph: Graph) -> str:
    """Six layers of twelve heads, as all three of the small models have."""
    length = graph.op("Shape", "ids", start=1)
    places = graph.op("Slice", graph.tensor("embeddings.position_embeddings.weight"), [0], length)
    x = graph.op("Add", graph.lookup("embeddings.word_embeddings", "ids"), places)
    x = graph.op("Add", x, graph.lookup("embeddings.token_type_embeddings", "kinds"))
    x = graph.norm(x, "embeddings.LayerNorm")
    for index in range(6):
        layer = f"encoder.layer.{index}"
        parts = [f"{layer}.attention.self.{part}" for part in ("query", "key", "value")]
        projections = (graph.linear(x, part) for part in parts)
        attended = graph.fused("MultiHeadAttention", *projections, num_heads=12)
        x = graph.rest_of_layer(x, attended, layer)
    return x
