"""The law of a compliant joint. `_dynamics.constraints.compliant` explains the terms."""

from typing import NamedTuple


class ComplianceInfo(NamedTuple):
    stiffness: float  # K, in 1/s²
    damping: float  # B, in 1/s
    # The impedance goes from the first value to the second as the gap opens to `width`, in m. It
    # follows two curves of this `power`, which meet at this share of the width.
    impedance: tuple[float, float]
    width: float = 1.0
    midpoint: float = 0.5
    power: float = 1.0
    lever: float = 0.0  # A turn of one radian counts as a gap of this many metres.
    # A model file fixes the inverse inertia and the inverse mass. Otherwise they follow the state.
    inverse_inertias: tuple[float, float] | None = None
