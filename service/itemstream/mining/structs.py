"""Mutable state that kernels share, and whose arrays they can grow.

Numba counts references atomically, which took half the time of kernels that call each other. So a
kernel gets a struct as a plain pointer, and its arrays as borrowed views. Hence two rules: read an
array from its struct again after anything that may grow it, and copy it before giving it to Python.
"""

import zlib
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from numba import extending, typeof, types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.experimental import structref

from itemstream.mining.jit import kernel

Array = TypeVar("Array", bound=np.ndarray[Any, Any])
_extending, _cgutils, _structref = (cast(Any, each) for each in (extending, cgutils, structref))


class Struct:
    """A subclass declares its fields by example. They start empty or 0, and only kernels can
    use them. Assigning a borrowed array to a field leaves the field as it is."""

    def __init__(self) -> None:
        struct: type = type(self)
        self._numba_type_ = _pointer_type(struct)
        self._owner, self.address = _allocate(self._numba_type_.owner)


def records(**fields: str) -> Any:
    """Declare an array of records, with fields such as `count="i8"`."""
    return np.zeros(0, np.dtype(list(fields.items()), align=True))


@kernel
def grown(array: Array, needed: int) -> Array:
    """Give the array, or a longer copy that ends in zeros."""
    if needed <= len(array):
        return array
    longer = np.zeros(needed + needed // 2, array.dtype)
    for place in range(len(array)):
        longer[place] = array[place]
    return longer  # type: ignore[return-value]


class _Owner(types.StructRef):
    """Holds a struct's memory, and frees its arrays with it."""


class _Pointer(types.Type):
    def __init__(self, name: str, owner: Any) -> None:
        super().__init__(name)
        self.owner = owner


_structref.register(_Owner)
_structref.define_boxing(_Owner, structref.StructRefProxy)
_extending.register_model(_Pointer)(_extending.models.OpaqueModel)


@cache
def _pointer_type(struct: type) -> _Pointer:
    """Numba's cache misses edits to a callee in another file, but not a change of type. So the
    name has a checksum of the files whose kernels take structs."""
    folder = Path(__file__).parent
    files = [folder / name for name in ("bitmaps.py", "counting.py", "jit.py", "structs.py")]
    files += sorted([*folder.glob("prefut/*.py"), *folder.glob("setcheck/*.py")])
    checksum = zlib.crc32(b"".join(file.read_bytes() for file in files))
    examples = ((name, value) for name, value in vars(struct).items() if name[0] != "_")
    fields = [(name, cast(Any, typeof)(value)) for name, value in examples]
    return _Pointer(f"{struct.__name__}{checksum}", cast(Any, _Owner)(fields))


def _address_of(_typing_context: Any, owner: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        meminfo = context.make_helper(builder, owner, arguments[0]).meminfo
        return builder.ptrtoint(context.nrt.meminfo_data(builder, meminfo), cgutils.intp_t)

    return types.intp(owner), emit


_address = _extending.intrinsic(_address_of)


@kernel
def _allocate(owner_type: Any) -> tuple[Any, int]:
    owner = _structref.new(owner_type)
    return owner, _address(owner)


def _unbox(_kind: Any, struct: Any, unboxing: Any) -> Any:
    address = unboxing.pyapi.object_getattr_string(struct, "address")
    pointer = unboxing.pyapi.long_as_voidptr(address)
    unboxing.pyapi.decref(address)
    return _extending.NativeValue(pointer)


class _FieldTypes(AttributeTemplate):
    key = _Pointer

    def generic_resolve(self, kind: _Pointer, name: str) -> Any:  # type: ignore[override]
        return kind.owner.field_dict.get(name)


def _fields(context: Any, builder: Any, kind: _Pointer, pointer: Any) -> Any:
    payload = kind.owner.get_data_type()
    typed = builder.bitcast(pointer, context.get_value_type(payload).as_pointer())
    return context.make_helper(builder, payload, ref=typed)


def _get(context: Any, builder: Any, kind: _Pointer, pointer: Any, name: str) -> Any:
    value, field = (
        getattr(_fields(context, builder, kind, pointer), name),
        kind.owner.field_dict[name],
    )
    for owning in ("meminfo", "parent") if isinstance(field, types.Array) else ():
        place = context.data_model_manager[field].get_field_position(owning)
        value = builder.insert_value(value, value.type.elements[place](None), place)
    return value


def _set(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    kind, given = signature.args
    fields, field = _fields(context, builder, kind, arguments[0]), kind.owner.field_dict[name]
    value, is_owned = context.cast(builder, arguments[1], given, field), cgutils.true_bit
    if isinstance(field, types.Array):
        is_owned = _cgutils.is_not_null(builder, context.make_helper(builder, field, value).meminfo)
    with builder.if_then(is_owned):
        context.nrt.incref(builder, field, value)
        context.nrt.decref(builder, field, getattr(fields, name))
        setattr(fields, name, value)


_extending.unbox(_Pointer)(_unbox)
_extending.infer_getattr(_FieldTypes)
_extending.lower_getattr_generic(_Pointer)(_get)
_extending.lower_setattr_generic(_Pointer)(_set)
