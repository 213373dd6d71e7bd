"""The FRED-MD database of monthly economic series."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from gamr._utils.typing import PathLike
from gamr.errors import InputError

TRANSFORMATIONS_BY_CODE: dict[int, Callable[[pd.Series], pd.Series]] = {
    1: lambda x: x,
    2: lambda x: x.diff(),
    3: lambda x: x.diff().diff(),
    4: np.log,
    5: lambda x: np.log(x).diff(),
    6: lambda x: np.log(x).diff().diff(),
    7: lambda x: (x / x.shift() - 1).diff(),
}
LOGARITHMIC_CODES = (4, 5, 6)


def read_fred_md(path: PathLike, transform: bool = True) -> pd.DataFrame:
    """Read a monthly file of FRED-MD, the database of McCracken and Ng, in its published format.

    Parameters
    ----------
    path : str or path
        A local CSV file, whose second line has a transformation code for each series.
    transform : bool, default=True
        Whether to apply the codes: 1 level, 2 difference, 3 second difference, 4 log, 5 log
        difference, 6 second log difference, 7 difference of the growth rate.

    Returns
    -------
    DataFrame
        One row per month, indexed by ``date``, and one column per series. Missing values remain
        NaN, and no outlier is removed.

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> lines = ["sasdate,UNRATE", "Transform:,2", "1/1/2020,3.5", "2/1/2020,4.0"]
    >>> with TemporaryDirectory() as directory:
    ...     with open(path := Path(directory, "current.csv"), "w") as file:
    ...         for line in lines:
    ...             print(line, file=file)
    ...     table = read_fred_md(path)
    >>> table["UNRATE"].tolist()
    [nan, 0.5]
    """
    try:
        with Path(path).expanduser().open("rb") as file:
            table = pd.read_csv(file, index_col=0).dropna(how="all").astype(float)
        if not (len(table) and str(table.index[0]).casefold().startswith("transform")):
            raise ValueError("its second line does not start with 'Transform:'")
        codes, series = table.iloc[0], table.iloc[1:]
        series.index = pd.to_datetime(series.index, format="%m/%d/%Y").rename("date")
        if (np.diff(series.index.year * 12 + series.index.month) != 1).any():
            raise ValueError("its months are not consecutive")
    except ValueError as error:
        raise InputError(
            f"{path} is not a monthly FRED-MD file: {error}. Use the file as published."
        ) from error
    if not transform:
        return series
    for name, code in codes.items():
        if code not in TRANSFORMATIONS_BY_CODE:
            raise InputError(f"Series {name!r} has the code {code:g}. Use a code from 1 to 7.")
        if code in LOGARITHMIC_CODES and (series[name] <= 0).any():
            raise InputError(
                f"Series {name!r} has non-positive values, but its code {code:g} takes logs. "
                "Use another code, or read the file with transform=False."
            )
    return pd.DataFrame(
        {name: TRANSFORMATIONS_BY_CODE[code](series[name]) for name, code in codes.items()}
    )
