"""The graph of the judge's networks: DeBERTa-v3, with heads for the pair and for each token."""

import numpy as np
from numpy.typing import NDArray

from ragvigil.judges.local.graphs import Graph, quantized
from ragvigil.judges.local.marks import Mark
from ragvigil.judges.local.tokens import MAX_TOKENS

MARKED_LAYER = 3
"""The first tuned layer. The marks of word matching are added to its input."""
_BUCKETS = 256


def position_rows(distances: NDArray[np.int64]) -> NDArray[np.int64]:
    """The row of the relative embeddings for each distance: exact when near, then logarithmic."""
    near = _BUCKETS // 2
    size = np.abs(distances).clip(near)
    far = np.ceil(np.log(size / near) / np.log((MAX_TOKENS - 1) / near) * (near - 1)) + near
    buckets = np.where(np.abs(distances) <= near, distances, np.sign(distances) * far)
    return (buckets.astype(np.int64) + _BUCKETS).clip(0, 2 * _BUCKETS - 1)


def attention_scale(width: int, heads: int) -> float:
    return float((3 * width // heads) ** -0.5)


def network_graph(graph: Graph) -> bytes:
    """`Prediction` says what the outputs mean."""
    attention = _Attention(graph)
    x = graph.norm("words", "embeddings.LayerNorm")
    for index in range(graph.layers):
        if index == MARKED_LAYER:
            x = graph.op("Add", x, graph.lookup("marks", "marks"))
        layer = f"encoder.layer.{index}"
        attended = attention.attend(x, f"{layer}.attention.self")
        if index == graph.layers - 1:
            x, attended = (_judged_tokens(graph, each) for each in (x, attended))
        x = graph.rest_of_layer(x, attended, layer)
    pooled = graph.fused("Gelu", graph.exact_linear(graph.first_token(x), "pooler.dense"))
    return graph.model(
        {"pair": graph.exact_linear(pooled, "pair_head"), "tokens": graph.exact_linear(x, "tagger")}
    )


def _judged_tokens(graph: Graph, x: str) -> str:
    """The first token and the statement's. No head reads the others after the last attention."""
    is_judged = graph.op("Greater", graph.op("Reshape", "marks", [-1]), [Mark.LEAD])
    return graph.op("Compress", x, is_judged, axis=1)


class _Attention:
    """Disentangled attention that touches only the 2n distances of an n-token sequence.

    The position projections do not depend on the input, so they are computed here, once.
    """

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._scale = attention_scale(graph.width, graph.heads)
        table = graph.tensor("encoder.rel_embeddings.weight").astype(np.float64)
        table = (table - table.mean(-1, keepdims=True)) / np.sqrt(
            table.var(-1, keepdims=True) + graph.epsilon
        )
        scale, bias = (graph.tensor(f"encoder.LayerNorm.{part}") for part in ("weight", "bias"))
        self._positions = table * scale + bias

        op = graph.op
        self._n = n = op("Shape", "marks", start=1)
        self._first, self._last = op("Sub", [MAX_TOKENS], n), op("Add", [MAX_TOKENS], n)
        row = op("Sub", op("Add", n, n), [1])
        self._skew_end = op("Add", op("Mul", n, row), n)
        self._skew_shape = op("Concat", [1, graph.heads], n, row, axis=0)

    def attend(self, x: str, name: str) -> str:
        graph = self._graph
        query, key, value = (
            graph.linear(x, f"{name}.{part}_proj") for part in ("query", "key", "value")
        )
        offsets = np.arange(-MAX_TOKENS, MAX_TOKENS)
        to_position = self._by_offset(query, f"{name}.key_proj", -offsets)
        from_position = self._by_offset(key, f"{name}.query_proj", offsets)
        bias = graph.op("Add", to_position, graph.op("Transpose", from_position, perm=[0, 1, 3, 2]))
        inputs = (query, key, value, "", "", bias)
        return graph.fused("MultiHeadAttention", *inputs, num_heads=graph.heads, scale=self._scale)

    def _by_offset(self, content: str, projection: str, distances: NDArray[np.int64]) -> str:
        """Element (i, j) is token i against the projected position for the offset j - i."""
        graph, op = self._graph, self._graph.op
        weight, bias = graph.tensor(f"{projection}.weight"), graph.tensor(f"{projection}.bias")
        table = (self._positions @ weight.T + bias)[position_rows(distances)] * self._scale
        table = table.reshape(len(distances), graph.heads, -1).transpose(1, 2, 0)
        integers, step = quantized(table)
        window = op("Slice", integers, self._first, self._last, [2])
        heads = op(
            "Transpose",
            op("Reshape", content, [-1, graph.heads, graph.width // graph.heads]),
            perm=[1, 0, 2],
        )
        # Reading rows of 2n as rows of 2n - 1 shifts each one place further than the last.
        flat = op(
            "Reshape", graph.fused("DynamicQuantizeMatMul", heads, window, step), [graph.heads, -1]
        )
        shifted = op("Reshape", op("Slice", flat, self._n, self._skew_end, [1]), self._skew_shape)
        return op("Slice", shifted, [0], self._n, [3])
