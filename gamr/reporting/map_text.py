"""Text about a selection map, for its summary and its HTML page."""

import pandas as pd


def list_outlier_notes(table: pd.DataFrame) -> list[str]:
    """Return a sentence about the cluster of outliers in ``table``, if it has one."""
    return [
        f"Cluster {cluster} holds the outliers, which resemble few or no other methods."
        for cluster in table.loc[table["outlier"], "cluster"].unique()
    ]
