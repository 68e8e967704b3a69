"""Formats the results as text tables."""

from benchmarks import processor, settings
from benchmarks.models import MODELS, TICK, TICKS
from benchmarks.results import Latency, Results, Row


def table(header: list[str], rows: list[list[str]]) -> str:
    """Align the first and last columns left, and those between right."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = []
    for first, *middle, last in (header, ["-" * width for width in widths], *rows):
        cells = [first.ljust(widths[0]), *map(str.rjust, middle, widths[1:]), last]
        lines.append("  ".join(cells).rstrip())
    return "\n".join(lines)


def probed(results: Results, peer: Row) -> bool:
    """Whether either side of the peer's ratio was timed at another size than the one asked for."""
    return any(row and row.worlds != results.worlds for row in (peer, results.match(peer)))


def ratio(results: Results, peer: Row) -> str:
    if not results.match(peer):
        return "none as accurate"
    return f"{'~' if probed(results, peer) else ''}{results.ratio(peer):.2f}x"


def setting_cells(results: Results, row: Row) -> list[str]:
    if not row.worlds:
        return [str(row.setting), *[""] * 8, row.note]
    compared = row.stable and row.setting.engine != "argusjax" and results.stable("argusjax")
    match = results.match(row) if compared else None
    return [
        str(row.setting),
        str(row.worlds),
        f"{row.throughput:,.0f}",
        f"{row.probe_throughput:,.0f}" if row.probe_throughput else "",
        "not finite" if row.error is None else f"{row.error:.4f}",
        f"{row.compile_seconds:.1f}",
        f"{row.peak_bytes / 2**20:,.0f}" if row.peak_bytes else "",
        f"x{match.setting.substeps}" if match else "",
        ratio(results, row) if compared else "",
        ", ".join(filter(None, (row.note, row.faults))),
    ]


def speed_cells(results: Results, engine: str, target: float) -> list[str]:
    name, goal = f"speed over {engine}", f">= {target:g}x"
    worst = results.worst(engine)
    if worst is None or not results.stable("argusjax"):
        return [name, goal, "", "not measured"]
    verdict = "met" if results.ratio(worst) >= target else "MISSED"
    if results.match(worst) and probed(results, worst):
        verdict += " (estimate)"
    verdict += f"; worst against {worst.setting}"
    if (matched := results.worst_matched(engine)) and matched is not worst:
        verdict += f"; where as accurate, {ratio(results, matched)} against {matched.setting}"
    return [name, goal, ratio(results, worst), verdict]


def memory_cells(results: Results, target: int) -> list[str]:
    name, goal = "peak memory", f"< {target / 2**20:g} MiB"
    rows = [row for row in results.stable("argusjax") if row.worlds == results.worlds]
    most = max(rows, key=lambda row: row.peak_bytes or 0, default=None)
    if most is None or not most.peak_bytes:
        return [name, goal, "", "not measured"]
    verdict = "met" if most.peak_bytes < target else "MISSED"
    return [name, goal, f"{most.peak_bytes / 2**20:,.0f} MiB", f"{verdict}; most at {most.setting}"]


def latency_cells(latency: Latency) -> list[str]:
    scale, unit = (1e3, "ms") if latency.target < 1 else (1, "s")
    goal = f"< {latency.target * scale:g} {unit}"
    if latency.seconds is None:
        return [latency.name, goal, "", latency.note]
    verdict = "met" if latency.seconds < latency.target else "MISSED"
    return [latency.name, goal, f"{latency.seconds * scale:.3g} {unit}", verdict]


def reference_lines(results: Results) -> list[str]:
    model = MODELS[results.model]()
    unit = "" if model.torso else " rad"
    lines = [
        f"Reference: MuJoCo at {settings.REFERENCE_SUBSTEPS} substeps.",
        f"The last halving of its step changed it by {results.reference_change:.5f}{unit}.",
        f"{results.limit_share:.0%} of the joints reach a limit.",
    ]
    if model.torso:
        lines += [
            f"Error: RMS over the joints (rad) and torso (m) in the first {model.horizon} ticks.",
            f"Of those ticks, {results.floor_share:.0%} have floor contact and "
            f"{results.limit_tick_share:.0%} end with a joint at a limit.",
        ]
    return lines


def render(results: Results) -> str:
    plan = results.plan
    devices = sorted({row.device for row in results.rows if row.device})
    core = "not pinned" if results.core is None else f"pinned to core {results.core}"
    speed = ["world-s/s", f"at {settings.PROBE_WORLDS}"]
    error = "error" if MODELS[results.model]().torso else "error rad"
    header = ["setting", "worlds", *speed, error, "compile s", "peak MiB"]
    targets = [speed_cells(results, *target) for target in results.speed_targets.items()]
    if plan.memory_target:
        targets.append(memory_cells(results, plan.memory_target))
    backends = ", ".join(sorted({row.backend for row in results.rows if row.backend}))
    lines = [
        f"{results.model}, {TICKS} ticks of 1/{1 / TICK:.0f} s, on {', '.join(devices)}, {core}",
        ", ".join(f"{name} {version}" for name, version in results.versions.items()),
        processor.describe(results.processor, results.vectors),
        f"argusjax's back end: {backends or 'not run'}.",
        *reference_lines(results),
        "",
        table(
            [*header, "argusjax", "ratio", "note"],
            [setting_cells(results, row) for row in results.rows],
        ),
        "",
        "xN: substeps per tick. ratio: the fastest argusjax setting with no more error, over the",
        "peer. ~: scaled up from the small run. peak: the process's resident memory.",
        "",
        table(
            ["target", "goal", "measured", "verdict"],
            targets + [latency_cells(latency) for latency in results.latencies],
        ),
    ]
    if (results.model, results.worlds) != (plan.target_model, plan.worlds) or any(
        device != "cpu" for device in devices
    ):
        lines.append(
            f"\nThe goals are set for {plan.target_model} at {plan.worlds} worlds "
            "on a CPU, which this run is not."
        )
    return "\n".join(lines)
