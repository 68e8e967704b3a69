"""The processor's name and vector instructions, on which the targets over MuJoCo depend."""

import platform
import re
from pathlib import Path


def detect() -> tuple[str, str]:
    """The name, and the widest vector instructions: AVX-512, AVX2, NEON or unknown."""
    path = Path("/proc/cpuinfo")
    text = path.read_text() if path.exists() else ""
    fields = dict(re.findall(r"^(\w[\w ]*?)\s*: (.*)$", text, re.M))
    name = fields.get("model name") or platform.processor() or platform.machine()
    if "cpu family" in fields and "model" in fields:  # a virtual machine's name says little
        name += f" (family {fields['cpu family']}, model {fields['model']})"
    flags = fields.get("flags", "").split()
    if "avx512f" in flags:
        return name, "AVX-512"
    if "avx2" in flags:
        return name, "AVX2"
    return name, "NEON" if platform.machine().lower() in ("arm64", "aarch64") else "unknown"


def share(vectors: str) -> float:
    """How much of a target over MuJoCo applies with these vector instructions."""
    return 0.75 if vectors in ("AVX2", "NEON") else 1.0


def describe(name: str, vectors: str) -> str:
    lowered = "; goals over MuJoCo are three quarters of those for AVX-512"
    return f"Processor: {name}, vectors {vectors}{lowered * (share(vectors) < 1)}."
