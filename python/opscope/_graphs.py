"""A traced TensorFlow function as a GraphDef that stands alone."""

from __future__ import annotations

import sys
from typing import Any


def make_variable(node: Any, variable: Any) -> None:
    node.op = "VarHandleOp"
    node.attr.clear()
    node.attr["dtype"].type = variable.dtype.as_datatype_enum
    node.attr["shape"].shape.CopyFrom(variable.shape.as_proto())


def make_constant(node: Any, tensor: Any) -> None:
    """Integers may be shapes or indices, so only their values are kept."""
    node.op = "Const"
    node.attr.clear()
    value = node.attr["value"].tensor
    if tensor.dtype.is_integer:
        value.CopyFrom(sys.modules["tensorflow"].make_tensor_proto(tensor.numpy()))
    node.attr["dtype"].type = value.dtype = tensor.dtype.as_datatype_enum
    value.tensor_shape.CopyFrom(tensor.shape.as_proto())


def serialize_graph(function: Any) -> bytes:
    """TensorFlow passes in what a function captures as placeholders, which would be taken for the model's inputs."""
    graph = function.graph.as_graph_def(add_shapes=True)
    nodes = {node.name: node for node in graph.node}
    variables = {id(variable.handle): variable for variable in function.variables}
    for captured, placeholder in function.graph.captures:
        node = nodes[placeholder.op.name]
        if id(captured) in variables:
            make_variable(node, variables[id(captured)])
        elif node.op == "Placeholder" and captured.dtype.is_numeric and hasattr(captured, "numpy"):
            make_constant(node, captured)
    return bytes(graph.SerializeToString())
