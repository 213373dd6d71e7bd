"""The simulation from Kovács's paper on feature selection under concurvity."""

import numpy as np
import pandas as pd

from gamr._utils.validation import check_integer, create_generator


def make_concurvity(
    n_samples: int = 1000, random_state: int | np.random.Generator | None = None
) -> tuple[pd.DataFrame, pd.Series]:
    """Simulate a regression in which some features are smooth functions of others.

    X1, X2 and X3 are uniform on [0, 1]. The other features have normal noise with standard
    deviation 0.05, and the target with 0.5::

        X4 = X2**3 + X3**2    X5 = X3**2    X6 = X2**2 + X4**3    X7 = X1 * X2
        Y = 2 * X1**2 + 2 * X5**3 + 2 * sin(X6)

    The target depends on X1, X5 and X6. The other four features are only correlated with it.

    Parameters
    ----------
    n_samples : int, default=1000
        The number of rows.
    random_state : int, numpy.random.Generator or None, default=None
        The seed. An int gives reproducible data.

    Returns
    -------
    X : DataFrame
        The columns ``X1`` to ``X7``.
    y : Series
        The target, named ``Y``.

    Examples
    --------
    >>> X, y = make_concurvity(200, random_state=0)
    >>> X.shape
    (200, 7)
    """
    check_integer("n_samples", n_samples, 1)
    rng = create_generator(random_state)
    x1, x2, x3 = rng.uniform(size=(3, n_samples))
    x4 = rng.normal(x2**3 + x3**2, 0.05)
    x5 = rng.normal(x3**2, 0.05)
    x6 = rng.normal(x2**2 + x4**3, 0.05)
    x7 = rng.normal(x1 * x2, 0.05)
    y = rng.normal(2 * x1**2 + 2 * x5**3 + 2 * np.sin(x6), 0.5)
    X = pd.DataFrame({"X1": x1, "X2": x2, "X3": x3, "X4": x4, "X5": x5, "X6": x6, "X7": x7})
    return X, pd.Series(y, name="Y")
