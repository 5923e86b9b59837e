"""Install conda-forge packages without conda: conda_install.py PREFIX SPEC..."""

from __future__ import annotations

import asyncio
import json
import shutil
import sys
from pathlib import Path

import rattler


async def install_packages(prefix: Path, specs: list[str]) -> None:
    virtual_packages = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], specs, virtual_packages=virtual_packages)
    await rattler.install(records, prefix, show_progress=sys.stderr.isatty())


def copy_licences(prefix: Path) -> None:
    """Copy the packages' licences, which conda leaves in its download cache, into the prefix."""
    for file in (prefix / "conda-meta").glob("*.json"):
        record = json.loads(file.read_text())
        directory = prefix / "licences" / record["name"]
        directory.mkdir(parents=True, exist_ok=True)
        (directory / "ABOUT").write_text(f"{record['fn']}: {record.get('license')}\n")
        licence_directory = Path(record["extracted_package_dir"]) / "info/licenses"
        if licence_directory.is_dir():
            shutil.copytree(licence_directory, directory, dirs_exist_ok=True)


if __name__ == "__main__":
    asyncio.run(install_packages(Path(sys.argv[1]), sys.argv[2:]))
    copy_licences(Path(sys.argv[1]))
