"""The exceptions and warnings that gamr raises."""

import warnings
from pathlib import Path


class InputError(ValueError):
    """The data or a parameter is invalid. The message gives the cause and the remedy.

    Examples
    --------
    >>> from gamr.datasets import make_scorecard
    >>> try:
    ...     make_scorecard(n_features=1)
    ... except InputError as error:
    ...     print(error)
    n_features must be an integer of at least 7, not 1.
    """


class RError(RuntimeError):
    """R raised an error.

    Examples
    --------
    >>> from gamr import GAMRegressor
    >>> from gamr.datasets import make_concurvity
    >>> X, y = make_concurvity(100, random_state=0)
    >>> try:
    ...     model = GAMRegressor("s(X1)").fit(X, y)
    ... except RError as error:
    ...     print("mgcv failed:", error)
    """


class RUnavailableError(RError):
    """R could not be started, or a required R package could not be loaded.

    Examples
    --------
    >>> from gamr import GAMRegressor
    >>> from gamr.datasets import make_concurvity
    >>> X, y = make_concurvity(100, random_state=0)
    >>> try:
    ...     model = GAMRegressor("s(X1)").fit(X, y)
    ... except RUnavailableError:
    ...     print("Run gamr doctor for the cause.")
    """


class GamrWarning(UserWarning):
    """A condition that affects the interpretation of a result.

    Examples
    --------
    >>> import warnings
    >>> from gamr import gam
    >>> from gamr.datasets import make_concurvity
    >>> X, y = make_concurvity(100, random_state=0)
    >>> with warnings.catch_warnings(record=True, action="always") as caught:
    ...     model = gam("y ~ s(X1)", X.assign(y=y.shift()))  # The first row is incomplete.
    >>> caught[0].category is GamrWarning
    True
    """


class RWarning(GamrWarning):
    """A warning that R raised.

    Examples
    --------
    >>> import warnings
    >>> from gamr import GAMRegressor
    >>> from gamr.datasets import make_concurvity
    >>> X, y = make_concurvity(100, random_state=0)
    >>> with warnings.catch_warnings(action="ignore", category=RWarning):
    ...     model = GAMRegressor("s(X1)").fit(X, y)
    """


def warn(message: str, category: type[UserWarning] = GamrWarning) -> None:
    """Emit ``message`` as a ``category`` warning, attributed to the first caller outside gamr."""
    warnings.warn(message, category, skip_file_prefixes=(str(Path(__file__).parent),))
