"""Predicts with Keras 3, and profiles two of the batches itself, just as the window is open."""

import sys

import keras
import numpy as np
import tensorflow as tf


class Profile(keras.callbacks.Callback):
    def on_predict_batch_begin(self, batch, logs=None):
        if batch == 7:
            tf.profiler.experimental.start(sys.argv[1])
        if batch == 9:
            tf.profiler.experimental.stop()


model = keras.Sequential([keras.Input((64,)), keras.layers.Dense(32)])
model.predict(np.ones((16 * 40, 64)), batch_size=16, verbose=0, callbacks=[Profile()])
