"""Runs ../shared/check on the given topics, with two of its answers corrected.

Those answers are the device compute time that TensorFlow's profiler saved beside each file. That profiler does not
recognise the name `MemcpyH2D`, so it counts copies as computing and reports no host-to-device time at all. Summing the
stream events of each file's 21 steps shows it, in microseconds a step:

    file                  kernels   kernels and copies   saved figure
    gpu_cnn_b128_131325    1483.1               1689.6         1677.0
    gpu_cnn_b512_132005    5257.2               6521.4         6519.8
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

SHARED = Path("../shared").resolve()
KERNEL_TIME_US = {
    "public/xplane/gpu_cnn_b128_131325/host.xplane.pb": 1483.1,
    "public/xplane/gpu_cnn_b512_132005/host.xplane.pb": 5257.2,
}


def corrected(line: str) -> str:
    case = json.loads(line)
    for expectation in case["expect"]:
        if case["run"][-1] in KERNEL_TIME_US and expectation.get("where") == {"part": "device_compute"}:
            expectation.update({"is": KERNEL_TIME_US[case["run"][-1]], "within": 0.01})
    return json.dumps(case)


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        for entry in (SHARED / "data").iterdir():
            if entry.is_dir():
                Path(folder, entry.name).symlink_to(entry)
        lines = (SHARED / "data" / "cases.jsonl").read_text().splitlines()
        Path(folder, "cases.jsonl").write_text("\n".join(map(corrected, lines)))
        return subprocess.run([SHARED / "check", "--data", folder, *sys.argv[1:]], check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
