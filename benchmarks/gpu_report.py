"""The rows of the GPU benchmark, and their text."""

from dataclasses import dataclass

from benchmarks.models import TICK
from benchmarks.report import table
from benchmarks.settings import Setting


@dataclass
class Row:
    """A job's figures; `speed` is None until it has given a result."""

    model: str
    worlds: int
    setting: Setting
    speed: float | None = None  # simulated world-seconds per second
    steps_a_second: float | None = None  # over all worlds, counting each substep
    error: float | None = None  # None if there is no reference, or the motion is not finite
    compile_seconds: float | None = None
    device: str = ""
    note: str = "not finished"

    def set_speed(self, speed: float) -> None:
        self.speed, self.steps_a_second = speed, speed / TICK * self.setting.substeps


def _figures(row: Row) -> list[str]:
    values = row.speed, row.steps_a_second, row.error, row.compile_seconds
    forms = ",.0f", ".3g", ".4f", ".0f"
    return ["" if v is None else format(v, form) for v, form in zip(values, forms, strict=True)]


def line(row: Row) -> str:
    forms = "{} world-s/s", "{} steps/s", "error {}", "compile {} s"
    parts = [form.format(cell) for form, cell in zip(forms, _figures(row), strict=True) if cell]
    text = ", ".join(filter(None, [*parts, row.note]))
    return f"{row.model}, {row.worlds:,}, {row.setting}: {text}"


def render(rows: list[Row]) -> str:
    def case(row: Row) -> tuple[str, int, int]:
        return row.model, row.worlds, row.setting.substeps

    native = {case(row): row.speed for row in rows if row.setting.variant == "native"}
    lines = []
    for row in rows:
        ours = native.get(case(row)) if row.setting.variant != "native" else None
        ratio = f"{ours / row.speed:.2f}" if ours and row.speed else ""
        lines.append(
            [f"{row.model} {row.setting}", f"{row.worlds:,}", *_figures(row), ratio, row.note[:60]]
        )
    header = ["setting", "worlds", "world-s/s", "steps/s", "error", "compile s", "ratio", "note"]
    return (
        f"{table(header, lines)}\n\nratio: argusjax native over that row, at the same step. "
        "compile: while other jobs compile too."
    )
