"""What a run measured, and the rule that compares argusjax with a peer."""

from dataclasses import dataclass, field

from benchmarks import processor, settings
from benchmarks.settings import UNSTABLE_ERROR, Plan, Setting


@dataclass
class Row:
    """A setting's figures at the largest size that it ran at; `worlds` is 0 if it never ran."""

    setting: Setting
    worlds: int = 0
    throughput: float = 0.0  # simulated world-seconds per second
    probe_throughput: float = 0.0
    error: float | None = None  # RMS over radians and the torso's metres; None if not finite
    compile_seconds: float = 0.0
    peak_bytes: int | None = None
    device: str = ""
    note: str = ""
    backend: str = ""
    faults: str = ""  # what went wrong in any world, at any tick

    @property
    def stable(self) -> bool:
        return self.error is not None and self.error <= UNSTABLE_ERROR


@dataclass
class Latency:
    """A time beside its target; `seconds` is None if the job gave no result."""

    name: str
    target: float
    seconds: float | None = None
    note: str = ""


@dataclass
class Results:
    model: str
    worlds: int
    core: int | None
    versions: dict[str, str]
    processor: str = ""
    vectors: str = ""
    reference_change: float = 0.0  # RMS, on halving the step to the reference's
    limit_share: float = 0.0  # of the joints in all worlds, those that reach a limit
    limit_tick_share: float = 0.0  # of the compared ticks, those that end with a joint at a limit
    floor_share: float = 0.0  # of the compared ticks, those in which the floor is touched
    rows: list[Row] = field(default_factory=list)
    latencies: list[Latency] = field(default_factory=list)

    @property
    def plan(self) -> Plan:
        return settings.plan(self.model, self.worlds)

    @property
    def speed_targets(self) -> dict[str, float]:
        """The least ratio over each peer, on this processor."""
        targets = self.plan.speed_targets
        return targets | {"mujoco": targets["mujoco"] * processor.share(self.vectors)}

    def stable(self, engine: str) -> list[Row]:
        return [row for row in self.rows if row.setting.engine == engine and row.stable]

    def speed(self, row: Row) -> float:
        """Throughput at full size: measured, or else scaled as the engine's other settings were.

        MJX more than doubles its speed between the probe and 4,096 worlds, and Brax nearly
        halves it, so a probe alone cannot be ranked against a full-size run.
        """
        if row.worlds == self.worlds:
            return row.throughput
        timed = [other for other in self.stable(row.setting.engine) if other.worlds == self.worlds]
        timed = [other for other in timed if other.probe_throughput]
        alike = [other for other in timed if other.setting.variant == row.setting.variant]
        gains = [other.throughput / other.probe_throughput for other in alike or timed]
        return row.throughput * max(gains, default=1.0)

    def match(self, peer: Row) -> Row | None:
        """The fastest argusjax setting whose error is no greater than the peer's."""
        rows = [row for row in self.stable("argusjax") if (row.error or 0) <= (peer.error or 0)]
        return max(rows, key=self.speed, default=None)

    def ratio(self, peer: Row) -> float:
        """The match's throughput over the peer's; 0 if argusjax is never as accurate."""
        match = self.match(peer)
        return self.speed(match) / self.speed(peer) if match else 0.0

    def worst(self, engine: str) -> Row | None:
        """The peer's stable setting against which argusjax does worst."""
        return min(self.stable(engine), key=self.ratio, default=None)

    def worst_matched(self, engine: str) -> Row | None:
        """Likewise, of the settings that argusjax can be as accurate as."""
        return min(filter(self.match, self.stable(engine)), key=self.ratio, default=None)
