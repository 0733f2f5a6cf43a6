"""Trains eagerly, and leaves by os._exit in the middle of the window."""

import os
import time

import tensorflow as tf

weights = tf.Variable(tf.ones([64, 64]))
for batch in tf.data.Dataset.from_tensors(tf.ones([32, 64])).repeat(42):
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(tf.matmul(batch, weights))
    weights.assign_sub(1e-3 * tape.gradient(loss, weights))
    time.sleep(0.02)
os._exit(5)
