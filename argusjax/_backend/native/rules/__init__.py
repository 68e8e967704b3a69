"""The lowering of each supported primitive. Importing a file registers its rules."""

from argusjax._backend.native.rules import (
    control,
    elementwise,
    hashing,
    indexing,
    reductions,
    trigonometry,
    views,
)

__all__ = ["control", "elementwise", "hashing", "indexing", "reductions", "trigonometry", "views"]
