"""Small graphs, replayed in NumPy.

One call into TensorFlow costs more than a small policy's whole arithmetic. Instead of writing each network twice, this
walks the traced graph and picks NumPy's function for each operation. A graph with any other operation runs as it is.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tfrl.runtime.backend import tf
from tfrl.runtime.graphs import Compiled, leaves_of

Function = Callable[..., Any]

_ZERO = np.float32(0)
_PLAIN: dict[str, Function] = {
    "AddV2": np.add,
    "BiasAdd": np.add,
    "ConcatV2": lambda *parts: np.concatenate(parts[:-1], int(parts[-1])),
    "Exp": np.exp,
    "ExpandDims": lambda array, axis: np.expand_dims(array, int(axis)),
    "Greater": np.greater,
    "Less": np.less,
    "Maximum": np.maximum,
    "Minimum": np.minimum,
    "Mul": np.multiply,
    "RealDiv": np.divide,
    "Relu": lambda array: np.maximum(array, _ZERO),
    "Round": np.rint,
    "SelectV2": np.where,
    "Sigmoid": lambda array: (np.tanh(array / 2) + 1) / 2,
    "Sqrt": np.sqrt,
    "Square": np.square,
    "Sub": np.subtract,
    "Tanh": np.tanh,
    "ZerosLike": np.zeros_like,
}
_PASSING = ("Identity", "ReadVariableOp", "StopGradient")
_PASSING_IF_ALIKE = ("Cast", "ConcatV2", "PadV2", "Reshape")  # those that leave shape and type as they were do nothing


class UnknownOperationError(Exception):
    pass


class NumpyFunction:
    """Like `Compiled`, for a function that returns a tuple and changes nothing. It sees variables as of `refresh`."""

    def __init__(self, function: Function) -> None:
        self._function = function
        self._compiled = Compiled(function, xla=True)
        self._programs: dict[tuple[Any, ...], _Program | None] = {}

    def refresh(self) -> None:
        for program in filter(None, self._programs.values()):
            program.refresh()

    def __call__(self, *arguments: Any) -> tuple[np.ndarray, ...]:
        leaves = leaves_of(arguments)
        shapes = tuple([leaf.shape for leaf in leaves])
        if shapes not in self._programs:
            try:
                self._programs[shapes] = _Program(self._compiled.trace(arguments))
            except UnknownOperationError:
                self._programs[shapes] = None
        program = self._programs[shapes]
        if program is None or tf.config.functions_run_eagerly():
            return self._compiled(*arguments)
        return program.run(leaves)


class _Program:
    """A list of values, and steps that each compute one from earlier ones. Those that need no input run only once."""

    def __init__(self, graph: Any) -> None:
        self._values: list[Any] = [None] * len(graph.inputs)
        self._input_count = len(graph.inputs) - len(graph.captured_inputs)
        variables = {id(variable.handle): variable for variable in graph.variables}
        self._sources = [variables.get(id(tensor), tensor) for tensor in graph.captured_inputs]
        self._fixed_steps: list[tuple[Function, list[int], int]] = []
        self._steps: list[tuple[Function, list[int], int]] = []

        places = {tensor.name: place for place, tensor in enumerate(graph.inputs)}
        varying = set(range(self._input_count))

        def place_of(tensor: tf.Tensor) -> int:
            if tensor.name not in places:
                sources = [place_of(each) for each in tensor.op.inputs]
                if _does_nothing(tensor):
                    return sources[0]
                places[tensor.name] = place = len(self._values)
                self._values.append(None)
                varying.update([place] if varying.intersection(sources) else [])
                (self._steps if place in varying else self._fixed_steps).append((_translate(tensor), sources, place))
            return places[tensor.name]

        self._outputs = [place_of(tensor) for tensor in graph.outputs]
        self.refresh()

    def refresh(self) -> None:
        self._values[self._input_count : self._input_count + len(self._sources)] = [s.numpy() for s in self._sources]
        self._take(self._fixed_steps)

    def run(self, inputs: Sequence[np.ndarray]) -> tuple[np.ndarray, ...]:
        self._values[: self._input_count] = inputs
        self._take(self._steps)
        return tuple([self._values[place].copy() for place in self._outputs])

    def _take(self, steps: Sequence[tuple[Function, list[int], int]]) -> None:
        values, value = self._values, self._values.__getitem__
        for function, sources, place in steps:
            values[place] = function(*map(value, sources))


def _does_nothing(tensor: tf.Tensor) -> bool:
    kind, inputs = tensor.op.type, tensor.op.inputs
    is_alike = kind in _PASSING_IF_ALIKE and (inputs[0].shape, inputs[0].dtype) == (tensor.shape, tensor.dtype)
    return kind in _PASSING or is_alike


def _translate(tensor: tf.Tensor) -> Function:
    """NumPy's way to compute a tensor from the inputs of its operation."""
    operation, shape, dtype = tensor.op, tuple(tensor.shape), tensor.dtype.as_numpy_dtype
    attribute = operation.get_attr
    match operation.type:
        case "Const":
            return functools.partial(np.asarray, tf.make_ndarray(attribute("value")))
        case "MatMul" if not attribute("transpose_a") and not attribute("transpose_b"):
            return np.dot
        case "Reshape":
            return lambda array, _: array.reshape(shape)
        case "Cast":
            return lambda array: array.astype(dtype)
        case "ArgMax":
            return lambda array, axis: array.argmax(int(axis)).astype(dtype)
        case "Sum":
            return lambda array, axes: array.sum(tuple(axes.flat)).reshape(shape)
        case "LeakyRelu" if 0 <= (slope := np.float32(attribute("alpha"))) <= 1:
            return lambda array: np.maximum(array, slope * array)
        case "OneHot" if attribute("axis") == -1:
            return lambda indices, depth, on, off: np.where(indices[..., None] == np.arange(depth), on, off)
        case "GatherV2" if not attribute("batch_dims"):
            return lambda table, indices, axis: table.take(indices, int(axis))
        case "Pack":
            axis = attribute("axis")
            return lambda *parts: parts[0].reshape(shape) if len(parts) == 1 else np.stack(parts, axis)
        case "Split" | "SplitV":
            return _part(tensor)
        case kind if kind in _PLAIN:
            return _PLAIN[kind]
    raise UnknownOperationError(operation.type)


def _part(tensor: tf.Tensor) -> Function:
    """One output of a split, whose array and axis come in an order that depends on the kind."""
    operation, is_even = tensor.op, tensor.op.type == "Split"
    axis = int(tf.get_static_value(operation.inputs[0 if is_even else 2])) % len(tensor.shape)
    start = sum(earlier.shape[axis] for earlier in operation.outputs[: tensor.value_index])
    index = (*[slice(None)] * axis, slice(start, start + tensor.shape[axis]))
    return lambda *inputs: inputs[1 if is_even else 0][index]
