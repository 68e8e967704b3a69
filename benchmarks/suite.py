"""Decides what to run, in what order and at what size."""

import itertools
import sys
import tempfile
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from benchmarks import process, settings
from benchmarks.models import MODELS, TICK, TICKS, Array
from benchmarks.results import Latency, Results, Row
from benchmarks.settings import PROBE_WORLDS, Setting


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def rms(difference: Array) -> float:
    return float(np.sqrt(np.mean(np.square(difference))))


@dataclass
class Suite:
    """Fills `results`, one child process at a time."""

    results: Results
    timeout: float
    repeats: int
    exhaustive: bool
    reference: Array = field(init=False)

    def run(self, engines: list[str]) -> None:
        self.make_reference()
        plan = self.results.plan
        for engine in settings.ENGINES:
            if engine in engines:
                self.time_engine(engine, plan.settings(engine, self.exhaustive))
        if "argusjax" in engines:
            for model, target in plan.first_step_targets.items():
                with tempfile.TemporaryDirectory() as cache:
                    first = {"job": "latency.first_step", "model": model, "cache": cache}
                    self.time_latency(f"first step, {model}", target, **first)
                    self.time_latency("and again, from the cache", settings.CACHED_TARGET, **first)
            if plan.eager_target:
                self.time_latency(
                    "eager set_motor + step", plan.eager_target, "latency.eager_overhead"
                )

    def rollout(self, setting: Setting, worlds: int, repeats: int) -> dict[str, Any]:
        return process.run(
            "worker.rollout",
            self.timeout,
            model=self.results.model,
            setting=asdict(setting),
            worlds=worlds,
            repeats=repeats,
        )

    def make_reference(self) -> None:
        progress(f"reference: mujoco x{settings.REFERENCE_SUBSTEPS}")
        coarse, fine = (
            process.run(
                "reference.reference", self.timeout, model=self.results.model, substeps=substeps
            )
            for substeps in (settings.COARSE_SUBSTEPS, settings.REFERENCE_SUBSTEPS)
        )
        self.reference = np.array(fine["positions"])
        self.results.reference_change = rms(self.reference - np.array(coarse["positions"]))
        self.results.floor_share = fine["floor_share"]
        low, high = np.array(MODELS[self.results.model]().ranges).T
        angles = self.reference[..., : len(low)]
        at_limit = (angles < low + 1e-3) | (angles > high - 1e-3)
        self.results.limit_share = float(at_limit.any(axis=0).mean())
        self.results.limit_tick_share = float(at_limit.any(axis=2).mean())

    def time_engine(self, engine: str, candidates: list[Setting]) -> None:
        """Probe every setting, then time at full size those that the verdict rests on."""
        # With fewer worlds than a probe has, the probe gives the error but not the ranking.
        few = self.results.worlds < PROBE_WORLDS
        for setting in candidates:
            self.results.rows.append(row := Row(setting))
            # All of argusjax's settings are timed at full size, so one probe is enough.
            proven = engine == "argusjax" and self.results.stable(engine) and not few
            self.measure(row, self.results.worlds if proven else PROBE_WORLDS)
            if row.note.startswith("missing"):
                return
        rows = self.results.stable(engine)
        common = [row for row in rows if row.setting.substeps == settings.COMMON_SUBSTEPS]
        headline = max(common, key=lambda row: row.throughput, default=None)
        for row in rows:
            # A probe leaves an accelerator nearly idle, so it cannot rank settings there.
            every = self.exhaustive or few or engine == "argusjax" or row.device != "cpu"
            if every or row is headline:
                self.scale_up(row)
        if engine in self.results.speed_targets and self.results.stable("argusjax"):
            self.settle(engine)

    def settle(self, engine: str) -> None:
        """Time the worst ratio at full size, until the worst is one that has been.

        After two rounds, an estimate that already meets the target is left to stand.
        """
        for done in itertools.count():
            worst = self.results.worst_matched(engine)
            if worst is None:
                return
            if done >= 2 and self.results.ratio(worst) >= self.results.speed_targets[engine]:
                return
            if not self.scale_up(worst):
                return

    def scale_up(self, row: Row) -> bool:
        """Time a probed row at full size if that fits the limit; False if there is no news."""
        worlds = self.results.worlds
        if row.worlds == worlds or row.note:
            return False
        projected = row.compile_seconds + worlds * TICKS * TICK / self.results.speed(row)
        if projected > self.timeout and row.device == "cpu":
            row.note = f"{worlds} worlds would take {projected:.0f} s"
            return False
        self.measure(row, worlds)
        return True

    def measure(self, row: Row, worlds: int) -> None:
        label = f"{row.setting}, {worlds} worlds"
        try:
            result = self.rollout(row.setting, worlds, self.repeats)
        except process.JobError as failure:
            row.note = f"{failure} ({worlds} worlds)" if row.worlds else str(failure)
            progress(f"{label}: {failure}")
            return
        if worlds >= PROBE_WORLDS:
            error = rms(np.array(result["positions"])[: len(self.reference)] - self.reference)
            # A peer that blows up only after the horizon still counts, which is the harder test.
            row.error = error if np.isfinite(error) else None
        row.backend, row.faults = result["backend"], result["note"]
        row.worlds, row.device = worlds, result["device"]
        row.throughput = worlds * TICKS * TICK / result["seconds"]
        if worlds == PROBE_WORLDS:
            row.probe_throughput = row.throughput
        row.compile_seconds, row.peak_bytes = result["compile_seconds"], result["peak_bytes"]
        row.note = "" if row.stable else "unstable"
        shown = "not finite" if row.error is None else f"{row.error:.4f}"
        progress(f"{label}: {row.throughput:,.0f} world-s/s, error {shown}")

    def time_latency(self, name: str, target: float, job: str, **arguments: Any) -> None:
        progress(name)
        self.results.latencies.append(latency := Latency(name, target))
        try:
            result = process.run(job, self.timeout, worlds=self.results.worlds, **arguments)
            latency.seconds = result["seconds"]
        except process.JobError as failure:
            latency.note = str(failure)
