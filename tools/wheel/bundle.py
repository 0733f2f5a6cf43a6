"""Copies into the wheel the shared libraries that opscope needs, and their licences.

auditwheel does this for most wheels, but it does not see libraries that are loaded on first need, and it puts a Python
launcher in the command's place.
"""

import re
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

# src/base/library.c tries this prefix first. It keeps our copies apart from Python's and TensorFlow's own.
PREFIX = "opscope-"

# Every manylinux system has these.
SYSTEM_LIBRARY = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|resolv|util|gcc_s|stdc\+\+))\.so")


def output_of(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True)


def libraries_behind(file: Path) -> dict[str, Path]:
    """All that the loader maps for the file, by the name that it is asked for."""
    found = re.findall(r"^\s*(\S+) => (/.*) \(", output_of("ldd", file), re.MULTILINE)
    return {name: Path(path) for name, path in found if not SYSTEM_LIBRARY.match(name)}


def relink(file: Path, bundled: Iterable[str], folder: str) -> None:
    # Some versions of patchelf damage a file when asked for two kinds of change at once.
    for name in set(bundled).intersection(output_of("patchelf", "--print-needed", file).split()):
        output_of("patchelf", "--replace-needed", name, PREFIX + name, file)
    output_of("patchelf", "--set-rpath", folder, file)


def package_of(file: Path) -> str:
    """dpkg knows a file either under /usr/lib or under /lib, which are one folder."""
    real = str(file.resolve())
    answer = subprocess.run(
        ["dpkg-query", "--search", real, real.removeprefix("/usr")], capture_output=True, text=True, check=False
    )
    if not answer.stdout:
        raise SystemExit(f"{file} is in no Debian package, so its licence is not known")
    return answer.stdout.split(": ")[0]


def copy_licences(libraries: dict[str, Path], folder: Path) -> None:
    index = ["Each bundled library, and the Debian source package that it was built from:", ""]
    for name, path in sorted(libraries.items()):
        package = package_of(path)
        source = output_of("dpkg-query", "--show", "--showformat=${source:Package} ${source:Version}", package)
        index.append(f"{PREFIX}{name}: {source}")
        notice = Path("/usr/share/doc", package.split(":")[0], "copyright")
        shutil.copy(notice, folder / f"{source.split()[0]}.txt")
    (folder / "bundled.txt").write_text("\n".join(index) + "\n")
    # Debian's notices refer to these for the full texts.
    shutil.copytree("/usr/share/common-licenses", folder / "common-licenses")


def bundle_libraries(command: Path, folder: Path, loaded_on_need: list[Path], licences: Path) -> None:
    """`folder` holds libopscope.so, and is installed as ../libexec/opscope from the command."""
    library = folder / "libopscope.so"
    needed = {output_of("patchelf", "--print-soname", file).strip(): file for file in loaded_on_need}
    for file in [command, library, *loaded_on_need]:
        needed |= libraries_behind(file)
    for name, path in needed.items():
        copy = folder / (PREFIX + name)
        shutil.copy(path, copy)
        output_of("patchelf", "--set-soname", copy.name, copy)
        relink(copy, needed, "$ORIGIN")
    relink(library, needed, "$ORIGIN")
    relink(command, needed, "$ORIGIN/../libexec/opscope")
    copy_licences(needed, licences)


def glibc_needed(files: list[Path]) -> int:
    """The N of the oldest glibc 2.N that has every symbol that the files use."""
    headers = output_of("objdump", "--private-headers", *files).replace("GLIBC_ABI_DT_RELR", "GLIBC_2.36")
    return max(map(int, re.findall(r"GLIBC_2\.(\d+)", headers)))
