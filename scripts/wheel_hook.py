"""The build hook that compiles the engine, and adds it and its libraries to the wheel."""

from __future__ import annotations

import os
import platform
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class EngineBuildHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.staging_directory = tempfile.TemporaryDirectory()
        scripts, engine = Path(self.root) / "scripts", self.staging_directory.name
        # pip isolates the build through these, which would hide the setup script's own tools.
        isolation_variables = ("PYTHONPATH", "PYTHONNOUSERSITE")
        environment = {k: v for k, v in os.environ.items() if k not in isolation_variables}
        for command in (
            [sys.executable, str(scripts / "setup.py")],
            ["cargo", "build", "--release", "--locked"],
            [sys.executable, str(scripts / "package.py"), "wheel", engine],
        ):
            subprocess.run(command, cwd=self.root, env=environment, check=True)
        build_data["force_include"][engine] = "graveyard/_engine"
        build_data["pure_python"] = False
        # Every library except glibc is bundled, and no code depends on Python's ABI.
        glibc_version = platform.libc_ver()[1].replace(".", "_")
        build_data["tag"] = f"py3-none-manylinux_{glibc_version}_{platform.machine()}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.staging_directory.cleanup()
