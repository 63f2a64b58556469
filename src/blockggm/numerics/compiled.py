"""How kernels are compiled, and the loops that several of them share."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from numba import extending, njit, types
from numba.core import cgutils, event, imputils

from blockggm.numerics.arrays import Floats, Ints
from blockggm.progress import announce

Function = TypeVar("Function", bound=Callable[..., Any])

# Reordering lets sums use SIMD. NaN and infinity keep their meaning, to expose a breakdown.
_ARITHMETIC = {"reassoc", "contract", "nsz", "arcp"}
_OPTIONS = {"fastmath": _ARITHMETIC, "error_model": "numpy", "no_cfunc_wrapper": True}

# A counter that starts from a plain 0 has each function that it is passed to compiled twice.
ZERO = cast(int, np.int64(0))


def kernel(function: Function) -> Function:
    """Compile on first use, keep the result on disk, and run without the interpreter lock."""
    dispatcher = njit(nogil=True, **_OPTIONS)(function)
    # With no folder to write to, Numba raises. Each process then compiles for itself.
    with suppress(RuntimeError):
        dispatcher.enable_caching()
        # Numba watches only the kernel's own file, so an upgrade of a callee would go unnoticed.
        dispatcher._cache._cache_file._source_stamp = _source_digest()
    return cast(Function, dispatcher)


@cache
def _source_digest() -> bytes:
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return sha256(b"\0".join(file.read_bytes() for file in files)).digest()


def allocating_kernel(function: Function) -> Function:
    """Compile a step that only kernels call, which spares it a wrapper for Python."""
    return cast(Function, njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def inner_kernel(function: Function) -> Function:
    """Compile a step that only kernels call, and that allocates nothing.

    It counts no references to its arrays, which would cost more than the work on a small block.
    """
    options = {"no_cpython_wrapper": True, "_nrt": False}
    return cast(Function, njit(**_OPTIONS, **options)(function))


def intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    """Make a function for kernels from one that returns a signature and a code generator."""
    return cast(Callable[..., Any], extending.intrinsic(definition))


@intrinsic
def keep_small(_: Any) -> Any:
    """Stop the calling kernel's loops from being unrolled, which halves its time to compile."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.function.attributes.add("optsize")

    return types.void(), generate


@intrinsic
def shaped(_: Any, array: Any, shape: Any) -> Any:
    """View the start of a contiguous array in this shape, unchecked.

    Numba's `reshape` calls a C function, which costs more than the work on a small block.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        source = context.make_array(array)(context, builder, arguments[0])
        view = context.make_array(signature.return_type)(context, builder)
        lengths, strides = cgutils.unpack_tuple(builder, arguments[1]), [source.itemsize]
        for length in lengths[:0:-1]:
            strides.insert(0, builder.mul(strides[0], length))
        memory = {name: getattr(source, name) for name in ("data", "itemsize", "meminfo")}
        context.populate_array(view, shape=lengths, strides=strides, **memory)
        return imputils.impl_ret_borrowed(context, builder, signature.return_type, view._getvalue())

    indices = types.UniTuple(types.intp, len(shape))
    return (array.copy(ndim=len(shape))(array, indices), generate) if array.layout == "C" else None


@cache
def _announce_compiling() -> None:
    announce("Compiling the solver for this machine. This happens once.")


class _CompileNotice(event.Listener):  # type: ignore[misc]
    def on_start(self, compiling: Any) -> None:
        # This hears every compilation in the process, and a generated function may have no module.
        if str(compiling.data["dispatcher"].py_func.__module__).startswith("blockggm."):
            _announce_compiling()

    def on_end(self, compiling: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())


@inner_kernel
def add_rows(total: Floats, matrix: Floats, rows: Ints, weights: Floats, count: int) -> None:
    """Add `weights[:count] @ matrix[rows[:count]]` to `total`."""
    # Four rows at a time, so that `total` is loaded and stored a quarter as often.
    for a in range(0, count - 3, 4):
        r0, r1, r2, r3 = rows[a], rows[a + 1], rows[a + 2], rows[a + 3]
        w0, w1, w2, w3 = weights[a], weights[a + 1], weights[a + 2], weights[a + 3]
        for i in range(len(total)):
            total[i] += (
                w0 * matrix[r0, i] + w1 * matrix[r1, i] + w2 * matrix[r2, i] + w3 * matrix[r3, i]
            )
    for a in range(count - count % 4, count):
        row, weight = rows[a], weights[a]
        for i in range(len(total)):
            total[i] += weight * matrix[row, i]


@kernel
def copy_entries(target: Floats, here: Ints, source: Floats, there: Ints) -> None:
    """Copy the rows and columns `there` of one matrix to those `here` of another."""
    for a in range(len(here)):
        row, source_row = here[a], there[a]
        for b in range(len(here)):
            target[row, np.uint64(here[b])] = source[source_row, np.uint64(there[b])]
