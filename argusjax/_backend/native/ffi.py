"""XLA's foreign function interface, in LLVM IR, so that users need no C compiler.

The types follow `xla/ffi/api/c_api.h`, which comes with jaxlib. A test checks them against it.
"""

# Each function that we call has this index in the table at the end of `XLA_FFI_Api`.
API = {"Error_Create": 0, "Error_Destroy": 2, "Stream_Get": 4, "ThreadPool_Schedule": 11}

_TYPES = """
%Version = type { i64, ptr, i32, i32 }
%Api = type { i64, ptr, %Version, ptr, [0 x ptr] }
%List = type { i64, ptr, i64, ptr, ptr }
%Frame = type { i64, ptr, ptr, ptr, i32, %List, %List }
%Buffer = type { i64, ptr, i32, ptr, i64, ptr }
%Extension = type { i64, i32, ptr, ptr }
%Metadata = type { i64, %Version, i32 }
"""


def handler(inputs: int, *, traits: int = 0) -> str:
    """Return the IR of the handler that XLA calls, which calls `@execute(frame)`, and of helpers.

    `@data(frame, n)` points to the address of array n, and `@length(frame, n)` to the length of its
    first axis. Results are numbered after the inputs. `@api(frame, n, size, a, b)` calls XLA's
    function n with the context and up to two pointers. It returns the error and the first pointer,
    which some of those functions overwrite with their result.
    """
    return f"""{_TYPES}
define ptr @handler(ptr %frame) {{
start:
    %extension.at = getelementptr %Frame, ptr %frame, i32 0, i32 1
    %extension = load ptr, ptr %extension.at
    %is_call = icmp eq ptr %extension, null
    br i1 %is_call, label %call, label %describe
call:
    %error = call ptr @execute(ptr %frame)
    ret ptr %error
describe:  ; XLA is asking which version of the interface this is written for.
    %metadata.at = getelementptr %Extension, ptr %extension, i32 0, i32 3
    %metadata = load ptr, ptr %metadata.at
    %version = getelementptr %Metadata, ptr %metadata, i32 0, i32 1, i32 2
    store <2 x i32> <i32 0, i32 1>, ptr %version, align 4
    %traits = getelementptr %Metadata, ptr %metadata, i32 0, i32 2
    store i32 {traits}, ptr %traits
    ret ptr null
}}

define private ptr @buffer(ptr %frame, i64 %number) {{
    %inputs = getelementptr %Frame, ptr %frame, i32 0, i32 5, i32 4
    %results = getelementptr %Frame, ptr %frame, i32 0, i32 6, i32 4
    %is_input = icmp ult i64 %number, {inputs}
    %among_results = sub i64 %number, {inputs}
    %place = select i1 %is_input, i64 %number, i64 %among_results
    %list.at = select i1 %is_input, ptr %inputs, ptr %results
    %list = load ptr, ptr %list.at
    %buffer.at = getelementptr ptr, ptr %list, i64 %place
    %buffer = load ptr, ptr %buffer.at
    ret ptr %buffer
}}

define private ptr @data(ptr %frame, i64 %number) {{
    %buffer = call ptr @buffer(ptr %frame, i64 %number)
    %data = getelementptr %Buffer, ptr %buffer, i32 0, i32 3
    ret ptr %data
}}

define private ptr @length(ptr %frame, i64 %number) {{
    %buffer = call ptr @buffer(ptr %frame, i64 %number)
    %shape.at = getelementptr %Buffer, ptr %buffer, i32 0, i32 5
    %shape = load ptr, ptr %shape.at
    ret ptr %shape
}}

define private ptr @function(ptr %frame, i64 %number) {{
    %api.at = getelementptr %Frame, ptr %frame, i32 0, i32 2
    %api = load ptr, ptr %api.at
    %function.at = getelementptr %Api, ptr %api, i32 0, i32 4, i64 %number
    %function = load ptr, ptr %function.at
    ret ptr %function
}}

define private {{ ptr, ptr }} @api(ptr %frame, i64 %number, i64 %size, ptr %first, ptr %second) {{
    %context.at = getelementptr %Frame, ptr %frame, i32 0, i32 3
    %context = load ptr, ptr %context.at
    %sized = insertvalue {{ i64, ptr, ptr, ptr, ptr }} zeroinitializer, i64 %size, 0
    %placed = insertvalue {{ i64, ptr, ptr, ptr, ptr }} %sized, ptr %context, 2
    %begun = insertvalue {{ i64, ptr, ptr, ptr, ptr }} %placed, ptr %first, 3
    %whole = insertvalue {{ i64, ptr, ptr, ptr, ptr }} %begun, ptr %second, 4
    %arguments = alloca {{ i64, ptr, ptr, ptr, ptr }}
    store {{ i64, ptr, ptr, ptr, ptr }} %whole, ptr %arguments
    %function = call ptr @function(ptr %frame, i64 %number)
    %error = call ptr %function(ptr %arguments)
    %result.at = getelementptr ptr, ptr %arguments, i32 3
    %result = load ptr, ptr %result.at
    %half = insertvalue {{ ptr, ptr }} poison, ptr %error, 0
    %both = insertvalue {{ ptr, ptr }} %half, ptr %result, 1
    ret {{ ptr, ptr }} %both
}}
"""
