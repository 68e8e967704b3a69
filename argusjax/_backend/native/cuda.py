"""Kernels for NVIDIA GPUs: a world in each thread, and one launch on XLA's stream.

The kernel is PTX, which the driver assembles for the card. Its scratch memory is an array that XLA
owns, with a row for each warp. A thread's stack would instead be reserved for every thread that
the card can hold, for as long as the process lives.
"""

import ctypes
from contextlib import suppress
from functools import cache
from typing import Any

from argusjax._backend.native import ffi, kernel, llvm
from argusjax._backend.native.emit import Emitter
from argusjax._backend.native.layout import ALIGNMENT, Layout
from argusjax._backend.native.llvm import Compiled, Processor
from argusjax._backend.native.passes.scheduling import hoist_stores
from argusjax._backend.program import Program

WARP = 32
# PTX for an old card runs on every later one. Version 8.1 allows thousands of parameters.
PROCESSOR = Processor("nvptx64-nvidia-cuda", "sm_75", "+ptx81")
# Launching more warps than the largest cards hold at once would only take more scratch memory.
_MOST_WARPS, _MOST_SCRATCH = 4096, 2**31
_LAYOUT = Layout(1, WARP, "addrspace(1)")
_FAILURE = "the GPU did not start argusjax's kernel; try backend='portable'"
_COMMAND_BUFFER_COMPATIBLE = 1


def warp_count(worlds: int, scratch: int) -> int:
    """Return how many warps to launch. Each warp may step several groups of worlds in turn."""
    return max(1, min(-(-worlds // WARP), _MOST_WARPS, _MOST_SCRATCH // (scratch + ALIGNMENT)))


def compile_kernel(program: Program) -> Compiled:
    text, scratch = module_text(program)
    return Compiled(llvm.compiled(text, PROCESSOR, assembly=True), scratch)


def module_text(program: Program) -> tuple[str, int]:
    """Return the kernel as LLVM IR, and the bytes of scratch that a warp needs."""
    block, pointer = kernel.build(program), _LAYOUT.pointer
    hoist_stores(block)
    emitter = Emitter(block, set(), _LAYOUT, lambda k: f"bitcast {pointer} %array{k} to {pointer}")
    arrays = len(program.inputs) + len(program.outputs)
    parameters = ", ".join(f"{pointer} %array{k}" for k in range(arrays))
    variables, body = "\n".join(emitter.variables), "\n".join(emitter.lines)
    text = f"""{llvm.preamble(emitter, _LAYOUT)}
declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
declare i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
declare i32 @llvm.nvvm.read.ptx.sreg.nctaid.x()

define ptx_kernel void @argusjax({parameters}, {pointer} %rows, i64 %worlds) #0 {{
start:
    {variables}
    %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
    %warp = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
    %warps = call i32 @llvm.nvvm.read.ptx.sreg.nctaid.x()
    %row = getelementptr [{emitter.scratch} x i8], {pointer} %rows, i32 %warp
    %scratch4 = getelementptr i32, {pointer} %row, i32 %thread
    %scratch8 = getelementptr i64, {pointer} %row, i32 %thread
    %earlier = mul i32 %warp, {WARP}
    %own = add i32 %earlier, %thread
    %first = zext i32 %own to i64
    %threads = mul i32 %warps, {WARP}
    %stride = zext i32 %threads to i64
    %last = sub i64 %worlds, 1
    br label %take
take:
    %world = phi i64 [%first, %start], [%next, %stepped]
    %any = icmp ult i64 %world, %worlds
    br i1 %any, label %step, label %end
step:
{body}
    br label %stepped
stepped:
    %next = add i64 %world, %stride
    br label %take
end:
    ret void
}}

attributes #0 = {{ nounwind "denormal-fp-math-f32"="preserve-sign,preserve-sign" }}
"""
    return text, emitter.scratch


def load_handler(ptx: bytes, inputs: int, outputs: int) -> Any:
    """Without a driver, XLA can still compile a call of the handler, but running it is an error."""
    launch = function = 0
    if (driver := _driver()) is not None:
        launch = ctypes.cast(driver.cuLaunchKernel, ctypes.c_void_p).value or 0
        function = _loaded_kernel(driver, ptx)
    arrays = inputs + outputs + 1
    text = f"""{ffi.handler(inputs, traits=_COMMAND_BUFFER_COMPATIBLE)}
@message = private constant [{len(_FAILURE) + 1} x i8] c"{_FAILURE}\\00"

define private ptr @execute(ptr %frame) {{
start:
    %parameters = alloca [{arrays + 1} x ptr]
    %failure = alloca {{ i64, ptr, ptr, i32 }}
    br i1 {"true" if function else "false"}, label %note, label %fail
note:
    %number = phi i64 [0, %start], [%next, %note]
    %array = call ptr @data(ptr %frame, i64 %number)
    %array.at = getelementptr ptr, ptr %parameters, i64 %number
    store ptr %array, ptr %array.at
    %next = add i64 %number, 1
    %noted = icmp eq i64 %next, {arrays}
    br i1 %noted, label %launch, label %note
launch:
    %worlds = call ptr @length(ptr %frame, i64 {inputs})
    %worlds.at = getelementptr ptr, ptr %parameters, i64 {arrays}
    store ptr %worlds, ptr %worlds.at
    %warps.at = call ptr @length(ptr %frame, i64 {arrays - 1})
    %warps = load i32, ptr %warps.at
    %answer = call {{ ptr, ptr }} @api(
        ptr %frame, i64 {ffi.API["Stream_Get"]}, i64 32, ptr null, ptr null)
    %no_stream = extractvalue {{ ptr, ptr }} %answer, 0
    %has_stream = icmp eq ptr %no_stream, null
    br i1 %has_stream, label %enqueue, label %end
enqueue:
    %stream = extractvalue {{ ptr, ptr }} %answer, 1
    %status = call i32 inttoptr (i64 {launch} to ptr)(
        i64 {function}, i32 %warps, i32 1, i32 1, i32 {WARP}, i32 1, i32 1, i32 0,
        ptr %stream, ptr %parameters, ptr null)
    %launched = icmp eq i32 %status, 0
    br i1 %launched, label %end, label %fail
fail:
    store {{ i64, ptr, ptr, i32 }} {{ i64 28, ptr null, ptr @message, i32 13 }}, ptr %failure
    %create = call ptr @function(ptr %frame, i64 {ffi.API["Error_Create"]})
    %error = call ptr %create(ptr %failure)
    ret ptr %error
end:
    ret ptr %no_stream
}}
"""
    return llvm.load(llvm.compiled(text, llvm.host()), "handler")


@cache
def _driver() -> Any:
    with suppress(OSError):
        driver = ctypes.CDLL("libcuda.so.1")
        return driver if driver.cuInit(0) == 0 else None
    return None


def _loaded_kernel(driver: Any, ptx: bytes) -> int:
    """Return a kernel handle that is valid on every card, and assemble it for those JAX uses."""

    def call(name: str, *arguments: Any) -> None:
        if status := getattr(driver, name)(*arguments):
            reason = ctypes.c_char_p()
            driver.cuGetErrorString(status, ctypes.byref(reason))
            raise RuntimeError(f"{_FAILURE} ({name}: {(reason.value or b'').decode()})")

    library, handle, context, function = (ctypes.c_void_p() for _ in range(4))
    call("cuLibraryLoadData", ctypes.byref(library), ptx, None, None, 0, None, None, 0)
    call("cuLibraryGetKernel", ctypes.byref(handle), library, b"argusjax")
    count, flags, active = ctypes.c_int(), ctypes.c_uint(), ctypes.c_int()
    call("cuDeviceGetCount", ctypes.byref(count))
    for card in range(count.value):
        call("cuDevicePrimaryCtxGetState", card, ctypes.byref(flags), ctypes.byref(active))
        if active.value:
            call("cuDevicePrimaryCtxRetain", ctypes.byref(context), card)
            call("cuCtxPushCurrent_v2", context)
            try:
                call("cuKernelGetFunction", ctypes.byref(function), handle)
            finally:
                call("cuCtxPopCurrent_v2", ctypes.byref(context))
    return handle.value or 0
