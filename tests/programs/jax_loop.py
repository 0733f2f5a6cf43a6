"""Trains with JAX. usage: jax_loop.py STEPS [STATEMENT], where the statement runs before each step."""

import sys

import jax
import jax.numpy as jnp


@jax.jit
def train_step(weights, inputs):
    return weights - 1e-6 * jax.grad(lambda w: jnp.tanh(inputs @ w).sum())(weights)


inputs, weights = jnp.ones((128, 256)), jnp.ones((256, 64))
for step in range(int(sys.argv[1])):  # noqa: B007
    exec("".join(sys.argv[2:]))
    weights = train_step(weights, inputs)
print("done", weights.shape)
