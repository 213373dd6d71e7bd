"""Seeds for the code that takes no numpy Generator: R, and users of numpy's global generator."""

from collections.abc import Iterator
from contextlib import contextmanager

lazy import numpy as np

# R's set.seed takes a signed 32-bit integer.
MAX_SEED = 2**31 - 1


@contextmanager
def seed_global_generator(seed: int) -> Iterator[None]:
    """Set numpy's global generator to ``seed`` within the block, and then restore its state."""
    state = np.random.get_state()  # noqa: NPY002
    np.random.seed(seed)  # noqa: NPY002
    try:
        yield
    finally:
        np.random.set_state(state)  # noqa: NPY002
