"""Type aliases shared by all layers."""

import os

lazy import numpy as np
lazy from numpy.typing import NDArray

type FloatArray = NDArray[np.float64]
type IndexArray = NDArray[np.intp]
type BoolArray = NDArray[np.bool_]
type PathLike = str | os.PathLike[str]
type Seed = int | np.random.RandomState | np.random.Generator | None
