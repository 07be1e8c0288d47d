"""A small vocabulary for writing vector code as Numba intrinsics."""

import inspect
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

I8, I16, I32, I64 = (ir.IntType(bits) for bits in (8, 16, 32, 64))
F32 = ir.FloatType()
F64 = ir.DoubleType()
Value = Any  # an LLVM value, which llvmlite does not type


class Emitter:
    """An LLVM builder, with the few idioms that the tiles share."""

    def __init__(self, builder: Any) -> None:
        self.ir = builder

    def at(self, pointer: Value, *offsets: Value) -> Value:
        for offset in offsets:
            pointer = self.ir.gep(pointer, [I64(offset) if isinstance(offset, int) else offset])
        return pointer

    def opaque(self, pointer: Value) -> Value:
        """Hide where a pointer came from, so that it keeps a register of its own in a loop."""
        return self.ir.asm(
            ir.FunctionType(pointer.type, [pointer.type]), "", "=r,0", [pointer], False
        )

    def load(self, pointer: Value, kind: Any) -> Value:
        return self.ir.load(self.ir.bitcast(pointer, kind.as_pointer()), align=1)

    def store(self, value: Value, pointer: Value) -> None:
        self.ir.store(value, self.ir.bitcast(pointer, value.type.as_pointer()), align=1)

    def pick(self, vector: Value, lanes: list[int]) -> Value:
        return self.ir.shuffle_vector(vector, vector, ir.VectorType(I32, len(lanes))(lanes))

    def join(self, low: Value, high: Value) -> Value:
        lanes = list(range(2 * low.type.count))
        return self.ir.shuffle_vector(low, high, ir.VectorType(I32, len(lanes))(lanes))

    def splat(self, value: Value, lanes: int) -> Value:
        single = self.ir.insert_element(ir.VectorType(value.type, 1)(None), value, I32(0))
        return self.pick(single, [0] * lanes)

    def total(self, vector: Value, add: Callable[[Value, Value], Value]) -> Value:
        """Add the upper half of the lanes to the lower, until one is left."""
        while (half := vector.type.count // 2) > 0:
            lanes = list(range(2 * half))
            vector = add(self.pick(vector, lanes[:half]), self.pick(vector, lanes[half:]))
        return self.ir.extract_element(vector, I32(0))

    def call(self, name: str, result: Any, *arguments: Value) -> Value:
        kind = ir.FunctionType(result, [argument.type for argument in arguments])
        return self.ir.call(cgutils.get_or_insert_function(self.ir.module, kind, name), arguments)

    def fused(self, a: Value, b: Value, c: Value) -> Value:
        """a * b + c for vectors of floats, rounded once where the processor can."""
        name = f"llvm.fmuladd.v{a.type.count}{a.type.element.intrinsic_name}"
        return self.call(name, a.type, a, b, c)

    def repeat(
        self, values: list[Value], body: Callable[[list[Value]], tuple[Value, list[Value]]]
    ) -> list[Value]:
        """Carry `values` in registers through `body`, which also says whether to go round again."""
        before = self.ir.block
        inside = self.ir.append_basic_block()
        self.ir.branch(inside)
        self.ir.position_at_end(inside)
        carried = [self.ir.phi(first.type) for first in values]
        again, nexts = body(carried)
        for variable, first, following in zip(carried, values, nexts, strict=True):
            variable.add_incoming(first, before)
            variable.add_incoming(following, self.ir.block)
        after = self.ir.append_basic_block()
        self.ir.cbranch(again, inside, after)
        self.ir.position_at_end(after)
        return nexts

    def loop(
        self, count: Value, values: list[Value], body: Callable[[Value, list[Value]], list[Value]]
    ) -> list[Value]:
        """Carry `values` in registers through `body`, `count` times but at least once."""

        def counted(carried: list[Value]) -> tuple[Value, list[Value]]:
            nexts = [self.ir.add(carried[0], I64(1)), *body(carried[0], carried[1:])]
            return self.ir.icmp_signed("<", nexts[0], count), nexts

        return self.repeat([I64(0), *values], counted)[1:]

    def either(
        self, test: Value, body: Callable[[bool], Value], likely: bool | None = None
    ) -> Value:
        """Emit `body` for both outcomes of a test, and give any value of the one that runs."""
        outcomes = []
        with self.ir.if_else(test, likely) as branches:
            for branch, outcome in zip(branches, (True, False), strict=True):
                with branch:
                    outcomes.append((body(outcome), self.ir.block))
        if outcomes[0][0] is None:
            return None
        chosen = self.ir.phi(outcomes[0][0].type)
        for value, block in outcomes:
            chosen.add_incoming(value, block)
        return chosen

    def first_where(self, start: Value, stop: Value, test: Callable[[Value], Value]) -> Value:
        """The first number from `start` that passes `test`, or else `stop`."""
        before = self.ir.block
        head, body, after = (self.ir.append_basic_block() for _ in range(3))
        self.ir.branch(head)
        self.ir.position_at_end(head)
        number = self.ir.phi(I64)
        number.add_incoming(start, before)
        self.ir.cbranch(self.ir.icmp_signed("<", number, stop), body, after)
        self.ir.position_at_end(body)
        passed = test(number)
        number.add_incoming(self.ir.add(number, I64(1)), self.ir.block)
        self.ir.cbranch(passed, after, head)
        self.ir.position_at_end(after)
        return number


def _as_emitted(context: Any, builder: Any, kind: Any, value: Value) -> Value:
    if isinstance(kind, types.Array):
        return context.make_array(kind)(context, builder, value).data
    if isinstance(kind, types.Integer):
        return context.cast(builder, value, kind, types.int64)
    if isinstance(kind, types.BaseTuple):
        items = zip(kind, cgutils.unpack_tuple(builder, value, len(kind)), strict=True)
        return [_as_emitted(context, builder, *item) for item in items]
    return value


def emitted(result: Any) -> Callable[[Callable[..., Value]], Callable[..., Any]]:
    """Turn `emit(emitter, *arguments)` into a function that kernels can call.

    An array arrives as a pointer to its first item, a whole number as 64 bits, and a tuple as a
    list of its items.
    """

    def decorate(emit: Callable[..., Value]) -> Callable[..., Any]:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Value:
            given = zip(signature.args, values, strict=True)
            value = emit(Emitter(builder), *(_as_emitted(context, builder, *one) for one in given))
            return context.get_dummy_value() if value is None else value

        def resolve(typing_context: Any, *kinds: Any) -> Any:
            return result(*kinds), generate

        resolve.__name__ = emit.__name__
        resolve.__signature__ = inspect.signature(emit)  # type: ignore[attr-defined]
        callable_from_kernels: Callable[..., Any] = intrinsic(resolve)
        return callable_from_kernels

    return decorate


def _chooser(beats: Callable[[Any, Any], bool]) -> Callable[..., Any]:
    """Make a `min` or `max` of two numbers. Numba's own are compiled anew for each type."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Value:
        compare = context.get_function(beats, types.boolean(*signature.args))
        return builder.select(compare(builder, values[::-1]), values[1], values[0])

    def choose(typing_context: Any, first: Any, second: Any) -> Any:
        kind = typing_context.unify_types(types.unliteral(first), types.unliteral(second))
        return kind(kind, kind), generate

    callable_from_kernels: Callable[..., Any] = intrinsic(choose)
    return callable_from_kernels


smaller = _chooser(operator.lt)
larger = _chooser(operator.gt)


@emitted(types.int64)
def lowest_bit(emit: Emitter, bits: Value) -> Value:
    return emit.ir.cttz(bits, ir.IntType(1)(0))


@emitted(types.void)
def prefetch(emit: Emitter, array: Value, place: Value) -> None:
    address = emit.ir.bitcast(emit.at(array, place), I8.as_pointer())
    emit.call("llvm.prefetch.p0", ir.VoidType(), address, I32(0), I32(3), I32(1))


@emitted(types.void)
def never_inlined(emit: Emitter) -> None:
    """Keep the calling function apart, so that its loops have all the registers to themselves."""
    emit.ir.function.attributes.add("noinline")


@emitted(types.int64)
def fetch_add(emit: Emitter, counter: Value, amount: Value) -> Value:
    return emit.ir.atomic_rmw("add", counter, amount, "monotonic")


@emitted(types.boolean)
def try_lock(emit: Emitter, locks: Value, place: Value) -> Value:
    held = emit.ir.atomic_rmw("xchg", emit.at(locks, place), I32(1), "acquire")
    return emit.ir.icmp_signed("==", held, I32(0))


@emitted(types.void)
def unlock(emit: Emitter, locks: Value, place: Value) -> None:
    emit.ir.store_atomic(I32(0), emit.at(locks, place), "release", 4)
