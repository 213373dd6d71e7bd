"""The information about time columns that encoding as days discards."""

from datetime import tzinfo

import pandas as pd
from pandas.api import types

from gamr.data.columns import infer_kind

type TimeMetadata = tzinfo | str
"""The time zone of a column, or `DURATION`."""

DURATION = "duration"


def extract_time_metadata(frame: pd.DataFrame) -> dict[str, TimeMetadata]:
    """Return the metadata of each column of ``frame`` that has a time zone or holds durations."""
    metadata: dict[str, TimeMetadata] = {}
    for name, series in frame.select_dtypes(exclude=["floating", "bool", "category"]).items():
        if infer_kind(series) == "time":
            if types.infer_dtype(series).startswith("timedelta"):
                metadata[name] = DURATION
            elif (zone := getattr(series.iloc[0], "tzinfo", None)) is not None:
                metadata[name] = zone
    return metadata


def restore_time_type(times: pd.Series, metadata: TimeMetadata) -> pd.Series:
    """Convert the naive UTC ``times`` to durations or to the time zone, as ``metadata`` says."""
    if metadata == DURATION:
        return times - pd.Timestamp(0)
    return times.dt.tz_localize("UTC").dt.tz_convert(metadata)
