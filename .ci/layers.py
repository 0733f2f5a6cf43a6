"""Fails if a C file includes a header that the table of layers in docs/architecture.md does not allow it."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PUBLIC_HEADER = "opscope/opscope.h"


def read_layers() -> dict[str, list[str]]:
    """Each layer's folder, and the starts of the paths that it may include."""
    section = (ROOT / "docs" / "architecture.md").read_text().partition("## Layers")[2].partition("\n## ")[0]
    layers = {}
    for row in section.splitlines():
        cells = [re.findall(r"`([^`]+)`", cell) for cell in row.split("|")[1:-1]]
        for layer in cells[0] if cells else []:
            layers[layer] = [layer, PUBLIC_HEADER, *cells[1]]
    return layers


def faults_in(path: Path, layers: dict[str, list[str]]) -> list[str]:
    name = path.relative_to(ROOT)
    layer = name.parts[1] + "/"
    if layer not in layers:
        return [f"{name}: {layer} is not in the table of layers"]
    included = re.findall(r'^\s*#\s*include "([^"]+)"', path.read_text(), re.MULTILINE)
    forbidden = [header for header in included if ".." in header or not header.startswith(tuple(layers[layer]))]
    return [f"{name}: {layer} may not include {header}" for header in forbidden]


def main() -> int:
    layers = read_layers()
    faults = [fault for path in sorted(ROOT.glob("src/**/*.[ch]")) for fault in faults_in(path, layers)]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
