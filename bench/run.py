"""The benchmark. Run it through `./dev bench [PART...]`, on an idle machine. Exits 1 if a target is missed."""

import sys

import advice
import chrome_json
import data
import diff
import latency
import model_memory
import models
import onnx_models
import record
import scale
import speed
import timeline
import vars as variables
from measure import WORK

import web

PARTS = {
    "speed": speed.measure,
    "gpu": speed.measure_gpu,
    "start": scale.measure_start,
    "growth": scale.measure_growth,
    "size": scale.measure_size,
    "json": chrome_json.measure,
    "advice": advice.measure,
    "models": models.measure,
    "join": models.measure_join,
    "data": data.measure,
    "memory": model_memory.measure,
    "onnx": onnx_models.measure,
    "latency": latency.measure,
    "vars": variables.measure,
    "record": record.measure,
    "timeline": timeline.measure,
    "web": web.measure,
    "diff": diff.measure,
}


def main() -> int:
    chosen = sys.argv[1:] or list(PARTS)
    if not set(chosen) <= set(PARTS):
        print("the parts are: " + " ".join(PARTS), file=sys.stderr)
        return 2
    WORK.mkdir(parents=True, exist_ok=True)
    results = []
    for part in chosen:
        print(f"\n## {part}\n", flush=True)
        results.append(PARTS[part]())
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
