"""Copy a run's tables, figures and report to artifacts/published: publish.py RUN"""

from __future__ import annotations

import json
import shutil
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PUBLISHED = ROOT / "artifacts/published"


def main() -> None:
    run_directory = Path(sys.argv[1]).resolve()
    target = PUBLISHED / run_directory.name
    if target.exists():
        shutil.rmtree(target)
    for subdirectory in ("tables", "figures"):
        shutil.copytree(run_directory / subdirectory, target / subdirectory)
    # The report embeds the actuals, and only the bundled data may be redistributed.
    data_file = json.loads((run_directory / "study.json").read_text())["study"]["data"]["file"]
    if (ROOT / "studies/data" / data_file).is_file():
        shutil.copy(run_directory / "report.html", target)
    else:
        print(f"Omitted report.html, because it contains values from {data_file}")
    print(f"Published {target}")


if __name__ == "__main__":
    main()
