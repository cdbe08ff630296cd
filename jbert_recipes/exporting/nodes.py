"""Adding nodes and weights to an ONNX graph."""

from typing import Any

import numpy as np
from onnx import GraphProto, helper, numpy_helper


class Nodes:
    """Appends to a `graph`, and gives each new value a name that begins with `prefix`."""

    def __init__(self, graph: GraphProto, prefix: str) -> None:
        self._graph, self._prefix = graph, prefix

    def __call__(self, operator: str, *inputs: Any, output: str = "", **attributes: Any) -> str:
        """Add a node, and return the name of its output.

        Args:
            operator: Its type, such as `MatMul`.
            inputs: Names of values, or arrays and numbers, which become weights.
            output: The name of its output, if that is not to be a new one.
            attributes: Its attributes, and its `domain` if that is not ONNX's.
        """
        names = [value if isinstance(value, str) else self.weight(value) for value in inputs]
        output = output or f"{self._prefix}/{len(self._graph.node)}/{operator}"
        self._graph.node.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def weight(self, value: Any) -> str:
        """Add a constant `value`, and return its name. A Python float becomes a float32."""
        name = f"{self._prefix}/weight{len(self._graph.initializer)}"
        array = np.asarray(value, np.float32 if isinstance(value, float) else None)
        self._graph.initializer.append(numpy_helper.from_array(array, name))
        return name
