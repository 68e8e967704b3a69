"""Load a function while the only free pages lie gigabytes apart, and call it."""

import ctypes
import mmap

from argusjax._backend.native import llvm

TEXT = """
declare double @cbrt(double)
define double @f(double %x) {
  %y = fmul double %x, 13.5
  %z = call double @cbrt(double %y)
  ret double %z
}"""
code = llvm.compiled(TEXT, llvm.host())
llvm.load(code, "f")

libc = ctypes.CDLL(None)
libc.mmap.restype = ctypes.c_void_p
libc.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long]
libc.munmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t]


def reserve(size):
    return libc.mmap(None, size, 0, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS, -1, 0)


far = reserve(64 << 32)
while reserve(mmap.PAGESIZE) > far:
    pass
for hole in range(1, 64):
    libc.munmap(far + (hole << 32), mmap.PAGESIZE)

function = ctypes.cast(llvm.load(code, "f"), ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double))
print(function(2.0))
