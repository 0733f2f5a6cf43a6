"""Two networks that train in turn, after other loops that are not the training."""

import json
import multiprocessing
import sys
import time

import tensorflow as tf


def work_elsewhere():
    square = tf.function(tf.square)
    for _ in range(30):
        square(tf.ones(4))


helper = multiprocessing.get_context("fork").Process(target=work_elsewhere)
helper.start()
helper.join()

dataset = tf.data.Dataset.from_tensors(tf.ones([32, 64])).repeat(14)
scale = tf.function(lambda batch: batch / 2)
batches = [scale(batch) for batch in dataset]
maker, judge = tf.Variable(tf.ones([64, 128])), tf.Variable(tf.ones([128, 16]))


def descend(batch, weights):
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(weights)
        made = tf.matmul(batch, maker, name="make")
        loss = tf.reduce_sum(tf.tanh(tf.matmul(made, judge, name="judge")))
    weights.assign_sub(1e-3 * tape.gradient(loss, weights))


@tf.function(input_signature=[tf.TensorSpec([None, 64])])
def train_judge(batch):
    descend(batch, judge)


@tf.function(input_signature=[tf.TensorSpec([None, 64])])
def train_maker(batch):
    descend(batch, maker)


for batch in batches:
    time.sleep(0.05)
    train_judge(batch)
    train_maker(batch)
print(json.dumps({"helper": helper.exitcode, "arguments": sys.argv[1:]}))
sys.exit(7)
