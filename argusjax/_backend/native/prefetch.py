"""Bringing the next group of worlds into the cache while this one is stepped.

A large batch's state lies beyond the core's own caches, in more arrays than the processor's
prefetcher can follow. Asking for all of a group at once would stall until it has come. So the
arrays are cut into *chunks*, and each turn of a long loop asks for the next few of them. What came
too early would be evicted again, so the *cursor* starts below zero, by as many turns as the last
group had to spare.
"""

from argusjax._backend.native import ir

_LINE, _CHUNK = 64, 256  # These are the bytes of a cache line and of a chunk.
# Memory delivers a chunk in about the time that this many instructions take.
_INSTRUCTIONS = 128

NEXT_CHUNK = "call void @prefetch(ptr %cursor, ptr %arrays, i64 %world)"


def chunks_in(loop: ir.Loop) -> int:
    """Return how many chunks each turn of this loop asks for."""
    return round(len(loop.body) / _INSTRUCTIONS)


def prefetch_function(program: ir.Block, lanes: int) -> str:
    """Return the function that `NEXT_CHUNK` calls, and `@rewind`, which comes before each group.

    A cursor is two words, which begin as zeros: the next chunk, and where the group started.
    """
    chunks = []
    for each in ir.walk(program):
        if isinstance(each, ir.Transfer) and each.inward:
            row = each.buffer.size * each.buffer.dtype.itemsize
            starts = range(lanes * row, 2 * lanes * row, _CHUNK)
            chunks += [f"%Chunk {{ i32 {each.operand}, i32 {row}, i32 {at} }}" for at in starts]
    lines = "\n".join(
        f"""%line{at} = getelementptr i8, ptr %first, i32 {at}
        call void @llvm.prefetch.p0(ptr %line{at}, i32 0, i32 2, i32 1)"""
        for at in range(0, _CHUNK, _LINE)
    )
    return f"""
; The operand, the bytes of each of its rows, and the chunk's distance from the group's first row.
%Chunk = type {{ i32, i32, i32 }}
@chunks = private constant [{len(chunks)} x %Chunk] [{", ".join(chunks)}]

define private void @rewind(ptr %cursor) {{
    %start.at = getelementptr i64, ptr %cursor, i32 1
    %end = load i64, ptr %cursor
    %old = load i64, ptr %start.at
    %early = sub i64 %old, %end
    %spare = add i64 %early, {len(chunks) * 3 // 2}
    %waits = icmp slt i64 %spare, 0
    %start = select i1 %waits, i64 %spare, i64 0
    store i64 %start, ptr %cursor
    store i64 %start, ptr %start.at
    ret void
}}

define private void @prefetch(ptr %cursor, ptr %arrays, i64 %world) alwaysinline #0 {{
    %number = load volatile i64, ptr %cursor
    %next = add i64 %number, 1
    store volatile i64 %next, ptr %cursor
    %any = icmp ult i64 %number, {len(chunks)}
    br i1 %any, label %ask, label %end
ask:
    %chunk.at = getelementptr %Chunk, ptr @chunks, i64 %number
    %chunk = load %Chunk, ptr %chunk.at
    %operand = extractvalue %Chunk %chunk, 0
    %row = extractvalue %Chunk %chunk, 1
    %distance = extractvalue %Chunk %chunk, 2
    %array = call ptr @operand(ptr %arrays, i32 %operand)
    %bytes = zext i32 %row to i64
    %skipped = mul i64 %world, %bytes
    %group = getelementptr i8, ptr %array, i64 %skipped
    %first = getelementptr i8, ptr %group, i32 %distance
    {lines}
    br label %end
end:
    ret void
}}"""
