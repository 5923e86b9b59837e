"""Benchmark graveyard and its peers, and write the tables to artifacts/bench (`make bench`)."""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path

import accuracy
import networks
import panels
import reading
import scale
import width
from harness import ROOT

import models

PARTS = {
    "accuracy": accuracy.run_benchmark,
    "models": models.run_benchmark,
    "networks": networks.run_benchmark,
    "panels": panels.run_benchmark,
    "reading": reading.run_benchmark,
    "scale": scale.run_benchmark,
    "width": width.run_benchmark,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
    results_directory = ROOT / "artifacts/bench"
    results_directory.mkdir(parents=True, exist_ok=True)
    for part in parser.parse_args().parts or PARTS:
        with tempfile.TemporaryDirectory(dir=results_directory) as work_directory:
            report = PARTS[part](Path(work_directory))
        (results_directory / f"{part}.md").write_text(report)
        print(report, flush=True)


if __name__ == "__main__":
    main()
