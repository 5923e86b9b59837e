"""Measure commands, and format the results as Markdown."""

from __future__ import annotations

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PEERS = ROOT / "benches/peers"
GRAVEYARD = ROOT / "target/release/graveyard"
FRED_MD = ROOT / "studies/data/fred-md-2026-08.csv"
CORE_COUNT = len(os.sched_getaffinity(0))
NAIVE_MODELS = "naive,drift,rolling_mean,seasonal_naive"


@dataclass
class Measurement:
    wall_seconds: float
    cpu_seconds: float
    peak_mb: float
    stdout: str


def measure_command(
    *command: object, stdin: Path | None = None, thread_count: int = 1
) -> Measurement:
    """Run a command with `thread_count` BLAS threads and automatic kernel selection."""
    environment = {k: v for k, v in os.environ.items() if not k.startswith("OPENBLAS_")}
    environment.update(
        {f"{pool}_NUM_THREADS": str(thread_count) for pool in ("OMP", "OPENBLAS", "MKL")}
    )
    arguments = [str(argument) for argument in command]
    print("$", *arguments, file=sys.stderr)
    # A child inherits its parent's peak memory, so a minimal process launches the command.
    launcher = [sys.executable, "-S", __file__, *arguments]
    with open(stdin or os.devnull) as source:
        result = subprocess.run(
            launcher, stdin=source, capture_output=True, text=True, env=environment
        )
    if result.returncode != 0:
        sys.exit(result.stderr)
    wall_seconds, cpu_seconds, peak_mb = map(float, result.stderr.splitlines()[-1].split())
    return Measurement(wall_seconds, cpu_seconds, peak_mb, result.stdout)


def format_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """Return a Markdown table."""
    lines = [header, ["---"] * len(header), *rows]
    return "".join("| " + " | ".join(map(str, line)) + " |\n" for line in lines)


def format_number(number: float) -> str:
    """Return a number to three significant digits."""
    return f"{number:,.0f}" if number >= 100 else f"{number:#.3g}"


def _run_and_print_usage(command: list[str]) -> None:
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
    wall_seconds, cpu_seconds = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    print(f"\n{wall_seconds} {cpu_seconds} {usage.ru_maxrss * 1024 / 1e6}", file=sys.stderr)
    sys.exit(os.waitstatus_to_exitcode(status))


if __name__ == "__main__":
    _run_and_print_usage(sys.argv[1:])
