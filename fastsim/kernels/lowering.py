"""From a kernel's Python to LLVM's code, by the shortest way that Numba allows.

Compiling takes as long as that code is. Numba copies a whole array to the stack to index it, and
clears each variable after its last use. Here the commonest operations are written out directly,
with Numba's meaning, and all others are left to it.
"""

from typing import Any

from numba import types
from numba.core import cgutils, config, typed_passes, untyped_passes
from numba.core.compiler_machinery import PassManager, register_pass
from numba.core.lowering import Lower

from fastsim.kernels.llvm import I64, Value

_LAST = I64(2**63 - 1)


def _is_plain_array(kind: Any) -> bool:
    if not isinstance(kind, types.Array) or config.BOUNDSCHECK:
        return False
    return bool(kind.layout == "C" and kind.aligned and isinstance(kind.dtype, types.Number))


def _parts(index: Any) -> list[Any]:
    return list(index) if isinstance(index, types.BaseTuple) else [index]


def _indexes_plainly(array: Any, index: Any) -> bool:
    """Whether it is a contiguous array of numbers, with whole numbers and perhaps a last slice."""
    *leading, last = _parts(index) or [None]
    whole = all(isinstance(kind, types.Integer) for kind in leading)
    simple = isinstance(last, types.Integer) or last == types.slice2_type
    return _is_plain_array(array) and whole and simple


class _Lower(Lower):  # type: ignore[misc]
    def init(self) -> None:
        super().init()
        self._counting: dict[int, list[Value]] = {}  # the ends of each range whose step is 1

    def lower_expr(self, resty: Any, expr: Any) -> Value:
        if expr.op == "getattr" and expr.attr == "shape":
            if _is_plain_array(self.typeof(expr.value.name)):
                return self._field(expr.value, "shape")
        elif expr.op == "call" and not (expr.vararg or expr.kws):
            function = getattr(self.typeof(expr.func.name), "typing_key", None)
            if function is len and _is_plain_array(self.typeof(expr.args[0].name)):
                return self._field(expr.args[0], "shape", 0)
            if function is slice and resty == types.slice2_type and len(expr.args) == 2:
                return self._built(resty, *map(self._whole_or, expr.args, (I64(0), _LAST)), I64(1))
            if function is range and resty == types.range_state64_type and len(expr.args) < 3:
                ends = [I64(0), *(self._cast_var(end, types.int64) for end in expr.args)][-2:]
                counted = self._built(resty, *ends, I64(1))
                self._counting[id(counted)] = ends
                return counted
        elif expr.op == "getiter" and resty == types.range_iter64_type:
            if known := self._counting.get(id(self.loadvar(expr.value.name))):
                return self._start_counting(resty, *known)
        elif expr.op == "iternext" and self.typeof(expr.value.name) == types.range_iter64_type:
            return self._count_on(resty, self.loadvar(expr.value.name))
        return super().lower_expr(resty, expr)

    def lower_getitem(self, resty: Any, expr: Any, value: Any, index: Any, signature: Any) -> Value:
        kind = self.typeof(value.name)
        place = self.typeof(index.name)
        result = signature.return_type
        if isinstance(kind, types.BaseTuple) and isinstance(place, types.IntegerLiteral):
            position = range(len(kind))[place.literal_value]
            item = self.builder.extract_value(self.loadvar(value.name), position)
        elif not _indexes_plainly(kind, place):
            return super().lower_getitem(resty, expr, value, index, signature)
        elif isinstance(result, types.Array):
            item = self._view(value, result, *self._locate(value, index))
        else:
            item = self.builder.load(self._locate(value, index)[0])
        return self.context.cast(self.builder, item, result, resty)

    def lower_setitem(self, target: Any, index: Any, value: Any, signature: Any) -> Any:
        kind = self.typeof(target.name)
        place = self.typeof(index.name)
        places = _parts(place)
        one = _indexes_plainly(kind, place) and types.slice2_type not in places
        if not one or len(places) < kind.ndim:
            return super().lower_setitem(target, index, value, signature)
        item = self._cast_var(value, signature.args[2])
        item = self.context.cast(self.builder, item, signature.args[2], kind.dtype)
        return self.builder.store(item, self._locate(target, index)[0])

    def _field(self, array: Any, name: str, *within: int) -> Value:
        position = self.context.data_model_manager[self.typeof(array.name)].get_field_position(name)
        return self.builder.extract_value(self.loadvar(array.name), [position, *within])

    def _whole_or(self, variable: Any, default: Value) -> Value:
        given = self.typeof(variable.name) != types.none
        return self._cast_var(variable, types.intp) if given else default

    def _built(self, kind: Any, *fields: Value) -> Value:
        value = self.context.get_constant_null(kind)
        for position, field in enumerate(fields):
            value = self.builder.insert_value(value, field, position)
        return value

    def _start_counting(self, kind: Any, start: Value, stop: Value) -> Value:
        build = self.builder
        current, left = (cgutils.alloca_once(build, I64) for _ in range(2))
        build.store(start, current)
        build.store(build.sub(stop, start), left)
        return self._built(kind, current, stop, I64(1), left)

    def _count_on(self, kind: Any, iterator: Value) -> Value:
        """Give a range's next number, and whether it has one."""
        build = self.builder
        current, step, left = (build.extract_value(iterator, field) for field in (0, 2, 3))
        number = build.load(current)
        count = build.load(left)
        build.store(build.add(number, step), current)
        build.store(build.sub(count, I64(1), flags=["nsw"]), left)
        return self._built(kind, number, build.icmp_signed(">", count, I64(0)))

    def _from_end(self, place: Value, size: Value) -> Value:
        build = self.builder
        return build.select(build.icmp_signed("<", place, I64(0)), build.add(place, size), place)

    def _clipped(self, place: Value, low: Value, high: Value) -> Value:
        build = self.builder
        place = build.select(build.icmp_signed("<", place, high), place, high)
        return build.select(build.icmp_signed("<", place, low), low, place)

    def _locate(self, array: Any, index: Any) -> tuple[Value, list[Value]]:
        """Give the address of the first item that an index selects, and the selection's shape."""
        build = self.builder
        kinds = self.typeof(index.name)
        places = self.loadvar(index.name)
        if isinstance(kinds, types.BaseTuple):
            places = [build.extract_value(places, axis) for axis in range(len(kinds))]
        else:
            kinds = [kinds]
            places = [places]
        sizes = self._field(array, "shape")
        shape = []
        offset = None
        for axis in range(self.typeof(array.name).ndim):
            size = build.extract_value(sizes, axis)
            if axis >= len(kinds):
                place = I64(0)
                shape.append(size)
            elif kinds[axis] == types.slice2_type:
                start, stop = (
                    self._from_end(build.extract_value(places[axis], end), size) for end in (0, 1)
                )
                place = self._clipped(start, I64(0), size)
                shape.append(build.sub(self._clipped(stop, place, size), place))
            else:
                place = self.context.cast(build, places[axis], kinds[axis], types.intp)
                if kinds[axis].signed and getattr(kinds[axis], "literal_value", -1) < 0:
                    place = self._from_end(place, size)
            offset = place if offset is None else build.add(build.mul(offset, size), place)
        return build.gep(self._field(array, "data"), [offset]), shape

    def _view(self, array: Any, kind: Any, data: Value, shape: list[Value]) -> Value:
        build = self.builder
        position = self.context.data_model_manager[kind].get_field_position
        item_size = self._field(array, "itemsize")
        view = self.context.get_constant_null(kind)
        items = I64(1)
        for axis in reversed(range(len(shape))):
            view = build.insert_value(view, shape[axis], [position("shape"), axis])
            view = build.insert_value(
                view, build.mul(items, item_size), [position("strides"), axis]
            )
            items = build.mul(items, shape[axis])
        for name, value in ("nitems", items), ("itemsize", item_size), ("data", data):
            view = build.insert_value(view, value, position(name))
        return view


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):  # type: ignore[misc]
    _name = "fastsim_lowering"
    lowering_class = _Lower


def kernel_passes() -> Any:
    """List Numba's passes, less those for closures, exceptions and references, which none has."""
    passes = PassManager("kernel")
    for step in (
        untyped_passes.TranslateByteCode,
        untyped_passes.FixupArgs,
        untyped_passes.IRProcessing,
        untyped_passes.ReconstructSSA,
        typed_passes.NopythonTypeInference,
        typed_passes.PreLowerStripPhis,
        _Lowering,
        typed_passes.NoPythonBackend,
    ):
        passes.add_pass(step)
    passes.finalize()
    return passes
