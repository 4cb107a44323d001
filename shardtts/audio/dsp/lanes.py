"""A numba type for eight floats that are computed on at once, since its compiler does not vectorise an FFT by itself.

The functions work in compiled code only, take one-dimensional arrays, and check no bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 8
_INDEX = ir.IntType(32)
_INTERLEAVED_HALVES = [
    ir.VectorType(_INDEX, LANES)([first + lane // 2 + lane % 2 * LANES for lane in range(LANES)])
    for first in (0, LANES // 2)
]


class Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _AsVector(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), LANES))


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [index])


@intrinsic
def gather(typing: Any, array: Any, start: Any, step: Any) -> Any:
    """`array[start::step]`; a step of 0 repeats one value."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values, index, distance = arguments
        vector = ir.Constant(context.get_value_type(signature.return_type), ir.Undefined)
        for lane in range(LANES):
            value = builder.load(_address(context, builder, array, values, index))
            vector, index = builder.insert_element(vector, value, _INDEX(lane)), builder.add(index, distance)
        return vector

    return Lanes(array.dtype)(array, types.intp, types.intp), emit


@intrinsic
def load(typing: Any, array: Any, start: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = context.get_value_type(signature.return_type).as_pointer()
        return builder.load(builder.bitcast(_address(context, builder, array, *arguments), pointer), align=1)

    return Lanes(array.dtype)(array, types.intp), emit


@intrinsic
def gather_several(typing: Any, array: Any, start: Any, step: Any) -> Any:
    """What `gather` gives from each of `LANES` starts in a row. Loading a square and transposing it is quicker."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values, index, distance = arguments
        pointer, rows = context.get_value_type(signature.return_type.dtype).as_pointer(), []
        for _ in range(LANES):
            address = _address(context, builder, array, values, index)
            rows.append(builder.load(builder.bitcast(address, pointer), align=1))
            index = builder.add(index, distance)
        for _ in range(LANES.bit_length() - 1):  # So many perfect shuffles transpose it.
            pairs = zip(rows[: LANES // 2], rows[LANES // 2 :], strict=True)
            rows = [builder.shuffle_vector(*pair, half) for pair in pairs for half in _INTERLEAVED_HALVES]
        return context.make_tuple(builder, signature.return_type, rows)

    return types.UniTuple(Lanes(array.dtype), LANES)(array, types.intp, types.intp), emit


@intrinsic
def store(typing: Any, array: Any, start: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        *place, vector = arguments
        address = _address(context, builder, array, *place)
        builder.store(vector, builder.bitcast(address, vector.type.as_pointer()), align=1)

    return types.void(array, types.intp, Lanes(array.dtype)), emit


@intrinsic
def sqrt(typing: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind, name = arguments[0].type, f"llvm.sqrt.v{LANES}f{lanes.dtype.bitwidth}"
        function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(kind, [kind]), name)
        return builder.call(function, arguments)

    return lanes(lanes), emit


def _define(operation: Callable[..., Any], instruction: str) -> None:
    @intrinsic
    def apply(typing: Any, left: Any, right: Any) -> Any:
        return left(left, left), lambda context, builder, _, arguments: getattr(builder, instruction)(*arguments)

    overload(operation)(
        lambda left, right: (lambda left, right: apply(left, right)) if isinstance(left, Lanes) else None
    )


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
