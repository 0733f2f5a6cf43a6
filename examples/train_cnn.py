"""Trains a small CNN to tell the direction of stripes in noisy pictures, which it draws itself.

It knows nothing of profiling. Try: opscope record -- python examples/train_cnn.py
"""

import keras
import numpy as np
from keras import layers

SIZE = 32
DIRECTIONS = 8


def draw_stripes(count):
    random = np.random.default_rng(0)
    labels = random.integers(DIRECTIONS, size=count)
    angles = (np.pi * labels / DIRECTIONS)[:, None, None]
    rows, columns = np.mgrid[:SIZE, :SIZE]
    phases = random.uniform(0, 2 * np.pi, (count, 1, 1))
    stripes = np.sin(rows * np.cos(angles) + columns * np.sin(angles) + phases)
    pictures = stripes[..., None] + random.normal(0, 1, (count, SIZE, SIZE, 3))
    return pictures.astype("float32"), labels


keras.utils.set_random_seed(0)
model = keras.Sequential(
    [
        keras.Input((SIZE, SIZE, 3)),
        layers.Conv2D(16, 3, padding="same", activation="relu", name="conv1"),
        layers.MaxPooling2D(name="pool1"),
        layers.Conv2D(32, 3, padding="same", activation="relu", name="conv2"),
        layers.MaxPooling2D(name="pool2"),
        layers.Flatten(),
        layers.Dense(64, activation="relu", name="hidden"),
        layers.Dense(DIRECTIONS, activation="softmax", name="direction"),
    ]
)
model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
pictures, labels = draw_stripes(2560)
model.fit(pictures, labels, batch_size=64, epochs=2, validation_split=0.2, verbose=2)
