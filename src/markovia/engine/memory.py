"""Typed pointers for compiled code: `p[i]` reads or writes an element, and `p + i` points i elements on.

Kernels take pointers, not arrays, so that they compile quickly and can be called by address. Nothing is
bounds-checked: sizes are settled in Python, and observations are checked before they index anything.
"""

import operator
from typing import Annotated, Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

from markovia.engine.lanes import DOUBLES, LANES, LaneType, pair, shuffle, vector


class PointerType(types.Type):  # type: ignore[misc]
    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(f"markovia.Pointer({element})")


@register_model(PointerType)
class _PointerModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, manager.lookup(kind.element).get_value_type().as_pointer())


Rows = Annotated[Any, PointerType(vector)]
Floats = Annotated[Any, PointerType(types.float64)]
Ints = Annotated[Any, PointerType(types.int64)]
Bytes = Annotated[Any, PointerType(types.uint8)]

# Entry points take arrays of these types, and write through pointers.
FloatArray = Annotated[NDArray[np.float64], types.Array(types.float64, 1, "C", readonly=True)]
IntArray = Annotated[NDArray[np.int64], types.Array(types.int64, 1, "C", readonly=True)]
ByteArray = Annotated[NDArray[np.uint8], types.Array(types.uint8, 1, "C", readonly=True)]


def _is_indexed(target: Any, index: Any) -> bool:
    return isinstance(target, PointerType) and isinstance(index, types.Integer)


def _element(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    index = context.cast(builder, values[1], signature.args[1], types.int64)
    return builder.gep(values[0], [index], inbounds=True)


def _alignment(pointer_type: Any) -> int:
    return 8 if isinstance(pointer_type.element, LaneType) else pointer_type.element.bitwidth // 8


def _read(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.load(_element(context, builder, signature, values), align=_alignment(signature.args[0]))


def _write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    value = context.cast(builder, values[2], signature.args[2], signature.args[0].element)
    builder.store(value, _element(context, builder, signature, values), align=_alignment(signature.args[0]))
    return context.get_dummy_value()


type_callable(operator.add)(lambda _context: lambda p, i: p if _is_indexed(p, i) else None)
type_callable(operator.getitem)(lambda _context: lambda p, i: p.element if _is_indexed(p, i) else None)
type_callable(operator.setitem)(lambda _context: lambda p, i, v: types.none if _is_indexed(p, i) else None)
lower_builtin(operator.add, PointerType, types.Integer)(_element)
lower_builtin(operator.getitem, PointerType, types.Integer)(_read)
lower_builtin(operator.setitem, PointerType, types.Integer, types.Any)(_write)


def _reinterpreter(element: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(values[0], context.get_value_type(signature.return_type))

    return intrinsic(lambda _context, p: (PointerType(element)(p), build))


as_rows = _reinterpreter(vector)  # need not be aligned
as_pairs = _reinterpreter(pair)
as_floats = _reinterpreter(types.float64)
as_ints = _reinterpreter(types.int64)


@intrinsic  # type: ignore[untyped-decorator]
def pointer(_context: Any, array: Any) -> Any:
    """The first element of an array, which the caller keeps alive."""

    def build(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return context.make_array(array)(context, builder, values[0]).data

    return PointerType(array.dtype)(array), build


@intrinsic  # type: ignore[untyped-decorator]
def read_record(_context: Any, fields: Any, record: Any) -> Any:
    """A NamedTuple of integers from memory. As an argument it would take microseconds to unbox."""
    result = types.NamedUniTuple(types.int64, len(record.instance_class._fields), record.instance_class)

    def build(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.load(builder.bitcast(values[0], context.get_value_type(result).as_pointer()))

    return result(fields, record), build


def _gathered(builder: Any, table: Any, indices: list[Any]) -> Any:
    result = DOUBLES(ir.Undefined)
    for lane, index in enumerate(indices):
        value = builder.load(builder.gep(table, [index], inbounds=True))
        result = builder.insert_element(result, value, ir.IntType(32)(lane))
    return result


@intrinsic  # type: ignore[untyped-decorator]
def gather(_context: Any, table: Any, positions: Any) -> Any:
    """`table[positions[lane]]` in each lane. Positions are whole numbers under 2^31."""

    def build(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        indices = builder.fptosi(values[1], ir.VectorType(ir.IntType(32), LANES))
        lanes = map(ir.IntType(32), range(LANES))
        return _gathered(builder, values[0], [builder.extract_element(indices, lane) for lane in lanes])

    return vector(table, positions), build


@intrinsic  # type: ignore[untyped-decorator]
def gather_at(_context: Any, table: Any, positions: Any) -> Any:
    """Like `gather`, for a pointer to eight integers."""

    def build(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        lanes = map(ir.IntType(32), range(LANES))
        return _gathered(builder, values[0], [builder.load(builder.gep(values[1], [lane])) for lane in lanes])

    return vector(table, positions), build


@intrinsic  # type: ignore[untyped-decorator]
def whole_numbers(_context: Any, integers: Any) -> Any:
    """The eight integers at a pointer, each under 2^31, as a vector."""

    def build(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        wide, narrow = (ir.VectorType(ir.IntType(bits), LANES) for bits in (64, 32))
        loaded = builder.load(builder.bitcast(values[0], wide.as_pointer()), align=8)
        return builder.sitofp(builder.trunc(loaded, narrow), DOUBLES)

    return vector(integers), build


@intrinsic  # type: ignore[untyped-decorator]
def transpose(_context: Any, source: Any, source_step: Any, target: Any, target_step: Any) -> Any:
    """Copy an 8 x 8 tile of floats, transposed. The steps are the distances between its rows."""

    def build(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        def row(start: Any, step: Any, k: int) -> Any:
            return builder.bitcast(
                builder.gep(start, [builder.mul(step, step.type(k))]), DOUBLES.as_pointer()
            )

        tile = [builder.load(row(values[0], values[1], k), align=8) for k in range(LANES)]
        for bit in (1, 2, 4):  # exchange this bit of the row's number with that of the column's
            low = [LANES + c - bit if c & bit else c for c in range(LANES)]
            high = [LANES + c if c & bit else c + bit for c in range(LANES)]
            tile = [
                shuffle(builder, tile[k & ~bit], tile[k | bit], high if k & bit else low) for k in range(8)
            ]
        for k in range(LANES):
            builder.store(tile[k], row(values[2], values[3], k), align=8)

    return types.none(source, types.int64, target, types.int64), build


@intrinsic  # type: ignore[untyped-decorator]
def fetch_add(_context: Any, counter: Any, amount: Any) -> Any:
    """Add to an integer that threads share, and return its value from before."""

    def build(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.atomic_rmw("add", values[0], values[1], "monotonic")

    return types.int64(counter, types.int64), build
