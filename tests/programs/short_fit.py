"""Keras 2 predicts for long, trains for three steps, and fails."""

import numpy as np
import tf_keras as keras

model = keras.Sequential([keras.Input((64,)), keras.layers.Dense(32, name="only")])
model.compile("sgd", "mse")
model.predict(np.ones((480, 64)), batch_size=16, verbose=0)
model.fit(np.ones((48, 64)), np.ones((48, 32)), batch_size=16, verbose=0)
raise ValueError("the program's own fault")
