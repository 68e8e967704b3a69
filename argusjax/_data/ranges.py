"""The masses and sizes that the step can compute with.

Its guards against division by zero and overflow are sized for float32, in either precision.
"""

MASSES = 1e-12, 1e15  # kg
INERTIAS = 1e-15, 1e18  # kg·m², as the sum of the three moments
SIZES = 1e-9, 1e9  # m
LARGEST_DYNAMIC = 1e5  # m
# Any other mass or inertia that is not zero must be within these, which is all that float32 holds.
REPRESENTABLE = 1e-30, 1e36
