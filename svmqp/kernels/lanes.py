"""The one loop that Numba cannot vectorise well, spelled out in LLVM's vector instructions."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 64  # in float32: four AVX-512 registers, or eight AVX2 ones


def _combine(
    typing: Any, out: Any, base: Any, plus: Any, lines: Any, which: Any, weights: Any, span: Any
) -> Any:
    """A weighted sum of lines of 64 numbers, held in registers until it is complete:

        out = base + plus + Σ weights[k]·lines[which[k]]    for k in range(*span)

    For compiled code only. `out`, `base` and `lines` are pairs (flat array, line number), and
    `which` counts from that line. `lines` is float32; the sum has the type of `weights`.
    """

    def emit(context: Any, code: Any, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(context.get_value_type(weights.dtype), LANES)

        def address(kind: Any, array: Any, index: Any) -> Any:
            return code.gep(context.make_array(kind)(context, code, array).data, [index])

        def line(argument: int, further: Any = None) -> Any:
            array, number = cgutils.unpack_tuple(code, arguments[argument])
            number = number if further is None else code.add(number, further)
            start = address(
                signature.args[argument][0], array, code.mul(number, number.type(LANES))
            )
            return code.bitcast(start, ir.VectorType(start.type.pointee, LANES).as_pointer())

        def in_every_lane(value: Any) -> Any:
            first = code.insert_element(vector(None), value, ir.IntType(32)(0))
            return code.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

        start = code.fadd(code.load(line(1), align=4), in_every_lane(arguments[2]))
        total = cgutils.alloca_once_value(code, start)
        first, last = cgutils.unpack_tuple(code, arguments[6])
        with cgutils.for_range(code, last, start=first) as loop:
            number = code.zext(code.load(address(which, arguments[4], loop.index)), first.type)
            term = code.fpext(code.load(line(3, number), align=4), vector)
            weight = in_every_lane(code.load(address(weights, arguments[5], loop.index)))
            term = code.fmul(weight, term, flags=["contract"])
            code.store(code.fadd(code.load(total), term, flags=["contract"]), total)
        code.store(code.load(total), line(0), align=4)

    return types.void(out, base, weights.dtype, lines, which, weights, span), emit


combine: Any = intrinsic(_combine)  # called without the first argument
