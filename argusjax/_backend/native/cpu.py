"""Kernels for the host: a world in each lane of a vector, and groups of worlds on every core."""

import os
import sys
from functools import cache
from typing import Any

from argusjax._backend.native import ffi, kernel, llvm, prefetch
from argusjax._backend.native.emit import Emitter
from argusjax._backend.native.layout import ALIGNMENT, Layout
from argusjax._backend.native.llvm import Compiled, Processor
from argusjax._backend.native.passes.divergence import mark_varying
from argusjax._backend.native.passes.scheduling import hoist_stores, sink_loads
from argusjax._backend.native.passes.waterfalls import add_waterfalls
from argusjax._backend.program import Program

# Waking another thread costs about as much as stepping worlds with this many bytes of state.
_WORTH_A_THREAD = 64 * 1024


def is_supported() -> bool:
    return sys.platform != "win32" and llvm.host().triple.startswith(("x86_64", "aarch64", "arm64"))


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def lane_count(worlds: int, itemsize: int) -> int:
    """Return the host's vector width, or one for a single world, which runs faster as scalars."""
    features = llvm.host().features.split(",")
    width = 64 if "+avx512f" in features else 32 if "+avx2" in features else 16
    return 1 if worlds == 1 else max(width // itemsize, 4)


def has_masks(processor: Processor) -> bool:
    """Tell whether masked stores, gathers and scatters are instructions that are worth using."""
    return "+avx512f" in processor.features


def thread_count(groups: int, state_bytes: int) -> int:
    return max(1, min(core_count(), groups, state_bytes // _WORTH_A_THREAD))


def compile_kernel(program: Program, lanes: int, processor: Processor) -> Compiled:
    text, scratch = module_text(program, lanes, processor)
    return Compiled(llvm.compiled(text, processor), scratch)


def load_handler(code: bytes) -> Any:
    return llvm.load(code, "handler")


def module_text(program: Program, lanes: int, processor: Processor) -> tuple[str, int]:
    """Return the kernel and its handler as LLVM IR, and the bytes of scratch for one thread."""
    block = kernel.build(program)
    is_wide = has_masks(processor)
    layout = Layout(
        lanes, lanes, staggers=True, masks_stores=is_wide, gathers=is_wide, prefetches=lanes > 1
    )
    masked = mark_varying(block) if lanes > 1 else set()
    hoist_stores(block)
    sink_loads(block)
    if is_wide and lanes > 1:
        add_waterfalls(block, masked)
    emitter = Emitter(block, masked, layout, lambda k: f"call ptr @operand(ptr %arrays, i32 {k})")
    inputs, scratch = len(program.inputs), emitter.scratch
    body = "\n".join([*emitter.variables, *emitter.lines])
    text = f"""{llvm.preamble(emitter, layout)}
{prefetch.prefetch_function(block, lanes)}

define private ptr @operand(ptr %arrays, i32 %number) alwaysinline #0 {{
    %at = getelementptr ptr, ptr %arrays, i32 %number
    %array = load ptr, ptr %at
    ret ptr %array
}}

define void @group(
    ptr %arrays, ptr noalias %scratch4, ptr noalias %cursor, i64 %world, i64 %last
) alignstack(64) #0 {{
%scratch8 = getelementptr i8, ptr %scratch4, i32 0
{body}
ret void
}}

attributes #0 = {{ nounwind "min-legal-vector-width"="512" "prefer-vector-width"="512" }}
{ffi.handler(inputs)}
{_flush_control(processor.triple)}
{_job(inputs, len(program.outputs), lanes, scratch)}"""
    return text, scratch


@cache
def _flush_control(triple: str) -> str:
    """Return IR that flushes subnormals to zero, as XLA does, on any thread that steps worlds."""
    if triple.startswith("x86_64"):
        return """
declare void @llvm.x86.sse.stmxcsr(ptr)
declare void @llvm.x86.sse.ldmxcsr(ptr)
define private void @set_float_mode(i64 %mode) {
    %at = alloca i64
    store i64 %mode, ptr %at
    call void @llvm.x86.sse.ldmxcsr(ptr %at)
    ret void
}
define private i64 @flush_subnormals() {
    %at = alloca i64
    store i64 0, ptr %at
    call void @llvm.x86.sse.stmxcsr(ptr %at)
    %old = load i64, ptr %at
    %new = or i64 %old, u0x8040
    call void @set_float_mode(i64 %new)
    ret i64 %old
}"""
    return """
declare i64 @llvm.aarch64.get.fpcr()
declare void @llvm.aarch64.set.fpcr(i64)
define private void @set_float_mode(i64 %mode) {
    call void @llvm.aarch64.set.fpcr(i64 %mode)
    ret void
}
define private i64 @flush_subnormals() {
    %old = call i64 @llvm.aarch64.get.fpcr()
    %new = or i64 %old, u0x1000000
    call void @set_float_mode(i64 %new)
    ret i64 %old
}"""


def _job(inputs: int, outputs: int, lanes: int, scratch: int) -> str:
    """Return IR that shares the groups of worlds among the caller and helpers from XLA's pool.

    Each thread takes the next few groups until none are left. The caller waits for the groups, not
    for the helpers, so a busy pool delays nothing. A helper that starts too late touches only the
    job's counters, which the last thread to leave frees. The last array is the scratch memory, with
    a row for each thread.
    """
    arrays = inputs + outputs
    return f"""
; The users, the next world, the worlds done, the next scratch row, the worlds, a turn, the arrays.
%Job = type {{ i64, i64, i64, i64, i64, i64, [{arrays + 1} x ptr] }}
declare ptr @calloc(i64, i64)
declare void @free(ptr)
declare i32 @sched_yield()

define private ptr @execute(ptr %frame) {{
start:
    %size = getelementptr %Job, ptr null, i32 1
    %bytes = ptrtoint ptr %size to i64
    %job = call ptr @calloc(i64 1, i64 %bytes)
    %worlds.from = call ptr @length(ptr %frame, i64 {inputs})
    %worlds = load i64, ptr %worlds.from
    %threads.from = call ptr @length(ptr %frame, i64 {arrays})
    %threads = load i64, ptr %threads.from
    store i64 %threads, ptr %job
    %worlds.at = getelementptr %Job, ptr %job, i32 0, i32 4
    store i64 %worlds, ptr %worlds.at
    %turns = mul i64 %threads, {32 * lanes}
    %fewer = udiv i64 %worlds, %turns
    %groups = add i64 %fewer, 1
    %turn = mul i64 %groups, {lanes}
    %turn.at = getelementptr %Job, ptr %job, i32 0, i32 5
    store i64 %turn, ptr %turn.at
    br label %note
note:
    %number = phi i64 [0, %start], [%next_number, %note]
    %array.from = call ptr @data(ptr %frame, i64 %number)
    %array = load ptr, ptr %array.from
    %array.at = getelementptr %Job, ptr %job, i32 0, i32 6, i64 %number
    store ptr %array, ptr %array.at
    %next_number = add i64 %number, 1
    %noted = icmp eq i64 %number, {arrays}
    br i1 %noted, label %count, label %note
count:
    %started = phi i64 [1, %note], [%next_started, %ask], [%next_started, %refused]
    %next_started = add i64 %started, 1
    %enough = icmp eq i64 %started, %threads
    br i1 %enough, label %work, label %ask
ask:
    %answer = call {{ ptr, ptr }} @api(
        ptr %frame, i64 {ffi.API["ThreadPool_Schedule"]}, i64 40, ptr @help, ptr %job)
    %error = extractvalue {{ ptr, ptr }} %answer, 0
    %accepted = icmp eq ptr %error, null
    br i1 %accepted, label %count, label %refused
refused:  ; There is no pool.
    call void @discard(ptr %frame, ptr %error)
    call void @leave(ptr %job)
    br label %count
work:
    call void @work(ptr %job)
    %done.at = getelementptr %Job, ptr %job, i32 0, i32 2
    br label %check
check:
    %done = load atomic i64, ptr %done.at acquire, align 8
    %finished = icmp eq i64 %done, %worlds
    br i1 %finished, label %end, label %wait
wait:
    call i32 @sched_yield()
    br label %check
end:
    call void @leave(ptr %job)
    ret ptr null
}}

define private void @discard(ptr %frame, ptr %error) {{
    %arguments = alloca {{ i64, ptr, ptr }}
    %whole = insertvalue {{ i64, ptr, ptr }} {{ i64 24, ptr null, ptr null }}, ptr %error, 2
    store {{ i64, ptr, ptr }} %whole, ptr %arguments
    %destroy = call ptr @function(ptr %frame, i64 {ffi.API["Error_Destroy"]})
    call void %destroy(ptr %arguments)
    ret void
}}

define private void @help(ptr %job) {{
    call void @work(ptr %job)
    call void @leave(ptr %job)
    ret void
}}

define private void @leave(ptr %job) {{
    %users = atomicrmw sub ptr %job, i64 1 acq_rel
    %is_last = icmp eq i64 %users, 1
    %unused = select i1 %is_last, ptr %job, ptr null
    call void @free(ptr %unused)
    ret void
}}

define private void @work(ptr %job) {{
start:
    %cursor = alloca [2 x i64]
    store [2 x i64] zeroinitializer, ptr %cursor
    %mode = call i64 @flush_subnormals()
    %next.at = getelementptr %Job, ptr %job, i32 0, i32 1
    %done.at = getelementptr %Job, ptr %job, i32 0, i32 2
    %row.at = getelementptr %Job, ptr %job, i32 0, i32 3
    %worlds.at = getelementptr %Job, ptr %job, i32 0, i32 4
    %turn.at = getelementptr %Job, ptr %job, i32 0, i32 5
    %arrays = getelementptr %Job, ptr %job, i32 0, i32 6
    %rows.at = getelementptr ptr, ptr %arrays, i32 {arrays}
    %worlds = load i64, ptr %worlds.at
    %last = sub i64 %worlds, 1
    %turn = load i64, ptr %turn.at
    %rows = load i64, ptr %rows.at
    %row = atomicrmw add ptr %row.at, i64 1 monotonic
    %skipped = mul i64 %row, {scratch + ALIGNMENT}
    %own = add i64 %rows, %skipped
    %beyond = add i64 %own, {ALIGNMENT - 1}
    %aligned = and i64 %beyond, {-ALIGNMENT}
    %scratch = inttoptr i64 %aligned to ptr
    br label %take
take:
    %first = atomicrmw add ptr %next.at, i64 %turn monotonic
    %full = add i64 %first, %turn
    %fits = icmp ult i64 %full, %worlds
    %stop = select i1 %fits, i64 %full, i64 %worlds
    %any = icmp ult i64 %first, %worlds
    br i1 %any, label %step, label %end
step:
    %world = phi i64 [%first, %take], [%next, %step]
    call void @rewind(ptr %cursor)
    call void @group(ptr %arrays, ptr %scratch, ptr %cursor, i64 %world, i64 %last)
    %next = add i64 %world, {lanes}
    %more = icmp ult i64 %next, %stop
    br i1 %more, label %step, label %report
report:
    %stepped = sub i64 %stop, %first
    atomicrmw add ptr %done.at, i64 %stepped release
    br label %take
end:
    call void @set_float_mode(i64 %mode)
    ret void
}}
"""
