"""Eight floats that numba treats as one number.

A searchlight solves the same tiny problem at every voxel. Loops that short do not vectorize, but
eight spheres side by side do. LLVM maps the type onto whatever vector registers the CPU has.

An array of lanes is a C-contiguous float64 array with one more axis, of length `WIDTH`. `get` and
`put` give lanes on such an array and plain floats on one without that axis, and the arithmetic
takes both. So one function serves eight small problems at once, or a single large one.

A float32 array holds sixteen lanes in the same 64 bytes. Those can be read, written and used in
arithmetic, but not compared.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import impl_ret_borrowed
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model
from numba.np.arrayobj import populate_array

from nipype_decoding.core.kernels.compiler import kernel

WIDTH = 8
Lanes = Any
"""Eight floats or one, in annotations."""
SUMS_IN_REGISTERS = 8 if binding.get_host_cpu_features().get("avx512f") else 4
"""How many running sums of lanes a loop can keep before they spill to memory."""


class _Vector(types.Type):
    def __init__(self, element: Any, ir_element: Any, count: int) -> None:
        self.element = element
        self.ir_type = ir.VectorType(ir_element, count)
        super().__init__(name=f"Lanes({element})")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        super().__init__(manager, vector, vector.ir_type)


_FLOATS = _Vector(types.float64, ir.DoubleType(), WIDTH)
_SINGLES = _Vector(types.float32, ir.FloatType(), 2 * WIDTH)
_FLAGS = _Vector(types.boolean, ir.IntType(1), WIDTH)
_LANES_OF = {types.float64: _FLOATS, types.float32: _SINGLES}


def _primitive(name: str, result: Callable[..., Any], emit: Callable[..., Any]) -> Any:
    """Make a function for compiled code: `result` gives its type and `emit` its instructions."""

    def stub(*arguments: Any) -> Any:
        raise NotImplementedError(f"{name} exists in compiled code only")

    stub.__name__ = stub.__qualname__ = name
    _declare(stub, result)
    lower_builtin(stub, types.VarArg(types.Any))(emit)
    return stub


def _declare(function: Any, result: Callable[..., Any]) -> None:
    class Template(AbstractTemplate):
        key = staticmethod(function)

        def generic(self, arguments: Any, keywords: Any) -> Any:
            arguments = [types.unliteral(argument) for argument in arguments]
            returned = result(*arguments)
            return returned(*arguments) if returned else None

    infer_global(function, types.Function(Template))


def _widest(*arguments: Any) -> Any:
    """The type of a result: lanes if any argument is, and otherwise a plain float."""
    if _SINGLES in arguments:
        return _SINGLES
    return _FLOATS if _FLOATS in arguments or _FLAGS in arguments else types.float64


def _convert(context: Any, builder: Any, value: Any, source: Any, target: Any) -> Any:
    if source == target:
        return value
    if not isinstance(target, _Vector):
        return context.cast(builder, value, source, target)
    # LLVM spells a broadcast as: put the value in lane 0, then copy lane 0 to every lane.
    value = context.cast(builder, value, source, target.element)
    first = builder.insert_element(target.ir_type(ir.Undefined), value, ir.IntType(32)(0))
    all_zero = ir.VectorType(ir.IntType(32), target.ir_type.count)(None)
    return builder.shuffle_vector(first, first, all_zero)


def _elementwise(instruction: Callable[..., Any]) -> Callable[..., Any]:
    """Emit `instruction` on operands widened to lanes where any of them is."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        target = _widest(*signature.args)
        operands = [
            value
            if source in (_FLAGS, types.boolean)
            else _convert(context, builder, value, source, target)
            for value, source in zip(values, signature.args, strict=True)
        ]
        return instruction(builder, *operands)

    return emit


def _operator(function: Any, instruction: Callable[..., Any], gives_flags: bool = False) -> None:
    """Teach a Python operator to take lanes. On plain floats it stays numba's."""

    def result(*arguments: Any) -> Any:
        widest = _widest(*arguments)
        if not isinstance(widest, _Vector):
            return None
        return _FLAGS if gives_flags else widest

    _declare(function, result)
    for operands in ((_Vector, _Vector), (_Vector, types.Number), (types.Number, _Vector)):
        lower_builtin(function, *operands)(_elementwise(instruction))


def _arithmetic(name: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, name)(a, b, flags=("contract",))


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(symbol, a, b)


for _name, _code in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _operator(getattr(operator, _name), _arithmetic(_code))
    _operator(getattr(operator, f"i{_name}"), _arithmetic(_code))
for _name, _code in {"lt": "<", "le": "<=", "gt": ">", "ge": ">="}.items():
    _operator(getattr(operator, _name), _comparison(_code), gives_flags=True)
_operator(operator.and_, ir.IRBuilder.and_, gives_flags=True)
_operator(operator.or_, ir.IRBuilder.or_, gives_flags=True)


def _address(context: Any, builder: Any, kinds: Any, values: Any, element: Any) -> Any:
    """Point at ``values[0][values[1:]]``: one number, or the lanes on the last axis."""
    array = context.make_array(kinds[0])(context, builder, values[0])
    shape = cgutils.unpack_tuple(builder, array.shape)
    # Counting in whole vectors keeps their width out of the arithmetic.
    offset = context.get_constant(types.intp, 0)
    for length, value, kind in zip(shape, values[1:], kinds[1:], strict=False):
        position = context.cast(builder, value, kind, types.intp)
        offset = builder.add(builder.mul(offset, length), position)
    first = builder.bitcast(array.data, context.get_value_type(element).as_pointer())
    return builder.gep(first, [offset], source_etype=context.get_value_type(element))


def _element(array: Any, *index: Any) -> Any:
    if array.layout != "C":
        return None
    return _LANES_OF[array.dtype] if array.ndim > len(index) else array.dtype


def _load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    pointer = _address(context, builder, signature.args, values, signature.return_type)
    return builder.load(pointer, align=4)


def _store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    *place, source = signature.args
    element = _element(*place)
    pointer = _address(context, builder, place, values[:-1], element)
    builder.store(_convert(context, builder, values[-1], source, element), pointer, align=4)
    return context.get_dummy_value()


def _root(builder: Any, value: Any) -> Any:
    name = f"llvm.sqrt.v{WIDTH}f64" if value.type == _FLOATS.ir_type else "llvm.sqrt.f64"
    kind = ir.FunctionType(value.type, [value.type])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [value])


def _pick(symbol: str) -> Callable[..., Any]:
    return _elementwise(lambda b, x, y: b.select(b.fcmp_ordered(symbol, x, y), x, y))


def _bits(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.zext(builder.bitcast(values[0], ir.IntType(WIDTH)), ir.IntType(64))


def _total(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    zero = ir.DoubleType()(0)
    kind = ir.FunctionType(zero.type, [zero.type, _FLOATS.ir_type])
    name = f"llvm.vector.reduce.fadd.v{WIDTH}f64"
    function = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(function, [zero, values[0]], fastmath=("reassoc", "nsz"))


def _count_lanes(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return context.get_constant(types.intp, _LANES_OF[signature.args[0].dtype].ir_type.count)


def _shaped_type(array: Any, shape: Any) -> Any:
    return array.copy(ndim=len(shape))


def _with_shape(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    source = context.make_array(signature.args[0])(context, builder, values[0])
    view = context.make_array(signature.return_type)(context, builder)
    shape = cgutils.unpack_tuple(builder, values[1])
    strides = [source.itemsize]
    for length in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], length))
    populate_array(view, source.data, shape, strides, source.itemsize, source.meminfo)
    return impl_ret_borrowed(context, builder, signature.return_type, view._getvalue())


get = _primitive("get", _element, _load)
"""``get(array, i, j)`` reads the lanes, or the float, at an index."""
put = _primitive("put", lambda *arguments: types.none, _store)
"""``put(array, i, j, value)`` writes them."""
like = _primitive("like", _widest, _elementwise(lambda builder, model, value: value))
"""``like(model, value)`` is the number `value` in as many lanes as `model` has."""
where = _primitive("where", _widest, _elementwise(ir.IRBuilder.select))
sqrt = _primitive("sqrt", _widest, _elementwise(_root))
maximum = _primitive("maximum", _widest, _pick(">"))
minimum = _primitive("minimum", _widest, _pick("<"))
bits = _primitive("bits", lambda flags: types.int64, _bits)
"""``bits(flags)`` packs a comparison into an integer; lane 0 is the lowest bit."""
sum_of_lanes = _primitive("sum_of_lanes", lambda lanes: types.float64, _total)
width_of = _primitive("width_of", lambda array: types.intp, _count_lanes)
"""``width_of(array)`` is its number of lanes, as a constant that the compiler can divide by."""
shaped = _primitive("shaped", _shaped_type, _with_shape)
"""``shaped(array, shape)`` is an unchecked reshape, whose constant lengths the compiler can see."""
ALL_LANES = 2**WIDTH - 1


@kernel
def aligned_zeros(rows: int, columns: int) -> np.ndarray:
    """A matrix of lanes that starts on a cache line; loads across two lines cost double."""
    size = rows * columns * WIDTH
    buffer = np.zeros(size + WIDTH)
    skip = -np.int64(buffer.ctypes.data // 8) % WIDTH
    return buffer[skip : skip + size].reshape(rows, columns, WIDTH)


large_zeros = aligned_zeros.py_func
"""The same outside a kernel. NumPy asks for large pages, which cost far less to touch first."""
