"""How worlds and their values are laid out.

In scratch memory the same element of several worlds lies side by side: the lanes of a vector on a
CPU, and the threads of a warp on a GPU. A varying boolean is a word of all ones or all zeros, as
the vector compare instructions give it.
"""

from dataclasses import dataclass

import numpy as np

ALIGNMENT = 64  # Scratch memory starts at a multiple of this many bytes.


@dataclass(frozen=True)
class Layout:
    lanes: int  # A vector holds this many worlds.
    side_by_side: int  # The group that interleaves its scratch memory has this many worlds.
    space: str = ""  # All arrays are in this LLVM address space.
    staggers: bool = False  # Buffers are padded so as not to compete for the same cache sets.
    masks_stores: bool = False  # The processor has a masked store that is faster than blending.
    gathers: bool = False  # It has instructions that gather and scatter.
    prefetches: bool = False  # The loops prefetch the next group of worlds.

    @property
    def pointer(self) -> str:
        return f"ptr {self.space}".strip()


def stored_size(dtype: np.dtype) -> int:
    return max(dtype.itemsize, 4)


def scalar_type(dtype: np.dtype) -> str:
    if dtype.kind == "f":
        return "float" if dtype.itemsize == 4 else "double"
    return f"i{8 * stored_size(dtype)}"


def transfer_name(inward: bool, dtype: np.dtype, length: int) -> str:
    return f"@{'fetch' if inward else 'deliver'}_{dtype}_{length}"
