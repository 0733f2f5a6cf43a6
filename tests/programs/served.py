"""Saves a model whose batch size is open, and calls its signature."""

import sys

import tensorflow as tf

model = tf.Module()
model.weights = tf.Variable(tf.ones([64, 32]))
serve = tf.function(lambda x: {"y": x @ model.weights}, input_signature=[tf.TensorSpec([None, 64], name="x")])
tf.saved_model.save(model, sys.argv[1], signatures=serve)
loaded = tf.saved_model.load(sys.argv[1])
for _ in range(20):
    loaded.signatures["serving_default"](x=tf.ones([16, 64]))
