"""The process's resident memory, mapped files included."""

from pathlib import Path


def resident_bytes(field: str) -> int:
    """VmRSS is the present figure, and VmHWM the peak."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return 1024 * next(int(line.split()[1]) for line in lines if line.startswith(f"{field}:"))


def restart_peak() -> int:
    """Returns the present figure, from which the peak starts again."""
    Path("/proc/self/clear_refs").write_text("5")
    return resident_bytes("VmRSS")
