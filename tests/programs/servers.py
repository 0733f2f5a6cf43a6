"""Starts a worker with a profiler server on each port, all from one import of TensorFlow. They end with the input.

A worker trains, except while the file FOLDER/idle exists, and profiles itself while FOLDER/busy does.
usage: servers.py FOLDER PORT...
"""

import os
import select
import sys
from pathlib import Path

import tensorflow as tf


def work(folder, port):
    tf.profiler.experimental.server.start(port)
    weights = tf.Variable(tf.ones([64, 64]))
    step = tf.function(lambda: tf.matmul(weights, weights, name=f"product_{port}"))
    state = None
    while not select.select([sys.stdin], [], [], 0.02)[0]:
        wanted = next((name for name in ("idle", "busy") if (folder / name).exists()), "working")
        if wanted != "idle":
            step()
        if wanted != state:
            if state == "busy":
                tf.profiler.experimental.stop(save=False)
            if wanted == "busy":
                tf.profiler.experimental.start(str(folder))
            state = wanted
            os.write(1, f"{state}\n".encode())


for port in sys.argv[2:]:
    if os.fork() == 0:
        work(Path(sys.argv[1]), int(port))
        os._exit(0)
for _ in sys.argv[2:]:
    os.wait()
