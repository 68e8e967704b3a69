"""Calling a kernel from a JAX function: find or compile it, register it, and tell XLA to run it."""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import jax
import numpy as np

from argusjax._backend import store
from argusjax._backend.native import cpu, cuda, llvm
from argusjax._backend.native.emit import ALIGNMENT
from argusjax._backend.native.llvm import Compiled
from argusjax._backend.program import Program
from argusjax._backend.progress import at_work


def on_cpu(program: Program, *operands: Any) -> list[Any]:
    worlds = len(operands[-1])
    itemsize = max((a.dtype.itemsize for a in program.inputs if a.dtype.kind == "f"), default=4)
    lanes = cpu.lane_count(worlds, itemsize)
    name, scratch = _cpu_target(program, lanes)
    size = sum(math.prod(a.shape) * a.dtype.itemsize for a in operands[program.shared :])
    return _call(name, program, operands, (cpu.thread_count(-(-worlds // lanes), size), scratch))


def on_cuda(program: Program, *operands: Any) -> list[Any]:
    name, scratch = _cuda_target(program)
    return _call(name, program, operands, (cuda.warp_count(len(operands[-1]), scratch), scratch))


@cache
def _cpu_target(program: Program, lanes: int) -> tuple[str, int]:
    make = partial(cpu.compile_kernel, program, lanes, llvm.host())
    return _target("cpu", store.key_of(program.key, llvm.host(), lanes), make, cpu.load_handler)


@cache
def _cuda_target(program: Program) -> tuple[str, int]:
    load = partial(cuda.load_handler, inputs=len(program.inputs), outputs=len(program.outputs))
    key = store.key_of(program.key, cuda.PROCESSOR)
    return _target("CUDA", key, partial(cuda.compile_kernel, program), load)


def _target(
    platform: str, key: str, make: Callable[[], Compiled], load: Callable[[bytes], Any]
) -> tuple[str, int]:
    """The name that XLA knows the kernel by, and the bytes of scratch that it needs."""
    with at_work():
        code, scratch = Compiled.unpacked(store.remembered(key, lambda: make().packed()))
        handler = jax.ffi.pycapsule(load(code))
    jax.ffi.register_ffi_target(name := f"argusjax_{key}", handler, platform=platform)
    return name, scratch


def _call(name: str, program: Program, operands: Any, scratch: tuple[int, int]) -> list[Any]:
    worlds, (rows, size) = len(operands[-1]), scratch
    results = [jax.ShapeDtypeStruct((worlds, *a.shape), a.dtype) for a in program.outputs]
    results.append(jax.ShapeDtypeStruct((rows, size + ALIGNMENT), np.uint8))
    # Updating in place spares XLA a copy of the state in each turn of a loop.
    in_place = {operand: result for result, operand in enumerate(program.updated)}
    return list(jax.ffi.ffi_call(name, results, input_output_aliases=in_place)(*operands)[:-1])
