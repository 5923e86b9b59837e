"""Package the built program with its shared libraries and their licences.

package.py install PREFIX    into PREFIX/bin, PREFIX/lib/graveyard and PREFIX/share
package.py dist DIRECTORY    the same, as an archive in DIRECTORY
package.py wheel DIRECTORY   the program, libraries and licences, without symbolic links
"""

from __future__ import annotations

import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from setup import CONDA_TOOLS, ROOT, ensure_conda_package, ensure_libtorch

PROGRAM = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "release/graveyard"
COMPLETIONS = {
    "bash": "bash-completion/completions/graveyard",
    "fish": "fish/vendor_completions.d/graveyard.fish",
    "zsh": "zsh/site-functions/_graveyard",
}


def capture_output(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True, cwd=ROOT)


def copy_file(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    # Unlinking first lets a running process keep the old file.
    target.unlink(missing_ok=True)
    shutil.copy(source, target)


def copy_libraries(directory: Path, source: Path) -> None:
    """Copy the program's shared libraries from `source`, under every name that refers to them."""
    # ldd lists a library once, but OpenBLAS is loaded under several names.
    copied_names: dict[Path, str] = {}
    visited_names, pending_files = set(), [PROGRAM]
    while pending_files:
        for name in re.findall(
            r"NEEDED\s+(\S+)", capture_output("objdump", "-p", pending_files.pop())
        ):
            library = (source / name).resolve()
            if name in visited_names or not library.is_file():
                continue
            visited_names.add(name)
            if library in copied_names:
                (directory / name).unlink(missing_ok=True)
                (directory / name).symlink_to(copied_names[library])
            else:
                copy_file(library, directory / name)
                copied_names[library] = name
                pending_files.append(library)


def copy_licences(directory: Path, prefix: Path) -> None:
    copy_file(ROOT / "LICENSE", directory / "graveyard/LICENSE")
    if (prefix / "licences").is_dir():
        shutil.copytree(prefix / "licences", directory, dirs_exist_ok=True)
    else:
        print(f"{prefix} has no licence files; add them before redistributing", file=sys.stderr)
    host = capture_output("rustc", "--print", "host-tuple").strip()
    metadata = capture_output("cargo", "metadata", "--format-version=1", "--filter-platform", host)
    for crate in json.loads(metadata)["packages"]:
        for file in Path(crate["manifest_path"]).parent.iterdir():
            if file.is_file() and re.match("LICEN[SC]E|COPYING|NOTICE", file.name.upper()):
                copy_file(file, directory / "crates" / crate["name"] / file.name)


def copy_program(target: Path) -> None:
    prefix = ensure_libtorch()
    copy_file(PROGRAM, target / "bin/graveyard")
    copy_libraries(target / "lib/graveyard", prefix / "lib")
    copy_licences(target / "share/graveyard/licences", prefix)


def remove_symbolic_links(target: Path) -> None:
    """Make every file refer to a library by the name of its copy, since a wheel holds no links."""
    patchelf = ensure_conda_package("patchelf", CONDA_TOOLS["patchelf"]) / "bin/patchelf"
    program, libraries = target / "bin/graveyard", target / "lib/graveyard"
    links = {path.name: os.readlink(path) for path in libraries.iterdir() if path.is_symlink()}
    for name in links:
        (libraries / name).unlink()
    for file in [program, *libraries.iterdir()]:
        for name in links.keys() & capture_output(patchelf, "--print-needed", file).split():
            capture_output(patchelf, "--replace-needed", name, links[name], file)
    # This also drops the path of the build machine's libtorch.
    capture_output(patchelf, "--set-rpath", "$ORIGIN/../lib/graveyard", program)


def install_program(target: Path) -> None:
    copy_program(target)
    copy_file(ROOT / "README.md", target / "share/graveyard/README.md")
    shutil.copytree(ROOT / "docs", target / "share/graveyard/docs", dirs_exist_ok=True)
    for shell, name in COMPLETIONS.items():
        script = target / "share" / name
        script.parent.mkdir(parents=True, exist_ok=True)
        script.write_text(capture_output(PROGRAM, "completions", shell))


def build_archive(directory: Path) -> str:
    name = "-".join([*capture_output(PROGRAM, "--version").split(), "linux", platform.machine()])
    with tempfile.TemporaryDirectory() as temporary_directory:
        install_program(Path(temporary_directory) / name)
        return shutil.make_archive(str(directory / name), "gztar", temporary_directory, name)


def main() -> None:
    action, directory = sys.argv[1], Path(sys.argv[2]).expanduser().resolve()
    if action == "dist":
        print(f"Wrote {build_archive(directory)}")
    elif action == "wheel":
        copy_program(directory)
        remove_symbolic_links(directory)
    else:
        install_program(directory)
        print(f"Installed {directory / 'bin/graveyard'}")


if __name__ == "__main__":
    main()
