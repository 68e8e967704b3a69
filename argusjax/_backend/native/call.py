"""Calling a kernel from a JAX function: find or compile it, register it, and tell XLA to run it."""

import math
import threading
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np

from argusjax._backend import store
from argusjax._backend.native import cpu, cuda, llvm
from argusjax._backend.native.layout import ALIGNMENT
from argusjax._backend.native.llvm import Compiled
from argusjax._backend.program import Program

# Each registered kernel maps to the bytes of scratch memory that a group of worlds needs.
_registered: dict[str, int] = {}
_registering = threading.Lock()  # XLA refuses a second handler under one name.


def on_cpu(program: Program, *operands: Any) -> list[Any]:
    worlds = len(operands[-1])
    itemsize = max((a.dtype.itemsize for a in program.inputs if a.is_float), default=4)
    lanes = cpu.lane_count(worlds, itemsize)
    make = partial(cpu.compile_kernel, program, lanes, llvm.host())
    name = _register("cpu", store.key_of(program.key, llvm.host(), lanes), make, cpu.load_handler)
    size = sum(math.prod(a.shape) * a.dtype.itemsize for a in operands[program.shared :])
    return _call(name, program, operands, cpu.thread_count(-(-worlds // lanes), size))


def on_cuda(program: Program, *operands: Any) -> list[Any]:
    make = partial(cuda.compile_kernel, program)
    load = partial(cuda.load_handler, inputs=len(program.inputs), outputs=len(program.outputs))
    name = _register("CUDA", store.key_of(program.key, cuda.PROCESSOR), make, load)
    return _call(name, program, operands, cuda.warp_count(len(operands[-1]), _registered[name]))


def _register(
    platform: str, key: str, make: Callable[[], Compiled], load: Callable[[bytes], Any]
) -> str:
    """Return the name that XLA knows the kernel by."""
    with _registering:
        if (name := f"argusjax_{key}") not in _registered:
            code, scratch = Compiled.unpacked(store.remembered(key, lambda: make().packed()))
            jax.ffi.register_ffi_target(name, jax.ffi.pycapsule(load(code)), platform=platform)
            _registered[name] = scratch
    return name


def _call(name: str, program: Program, operands: Any, rows: int) -> list[Any]:
    """Call a kernel. An extra result is its scratch memory, with a row for each thread or warp."""
    worlds, size = len(operands[-1]), _registered[name]
    results = [jax.ShapeDtypeStruct((worlds, *a.shape), a.dtype) for a in program.outputs]
    results.append(jax.ShapeDtypeStruct((rows, size + ALIGNMENT), np.uint8))
    # Updating in place spares XLA a copy of the state in each iteration of a loop.
    in_place = {operand: result for result, operand in enumerate(program.updated)}
    return list(jax.ffi.ffi_call(name, results, input_output_aliases=in_place)(*operands)[:-1])
