"""The precomputed tables that plots and pages render.

Callers fit, search and compute; these records carry the results. Importing this module loads
neither matplotlib, jinja2 nor the search engine, so `SearchReport` is defined beside its page.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import pandas as pd

from gamr._utils.typing import FloatArray
from gamr.model.families import Family
from gamr.model.inspection.residual_checks.checks import ResidualChecks
from gamr.model.inspection.summary import Summary
from gamr.model.metrics import Calibration

# The kinds of term whose plots show the training rows, as a rug or as points.
KINDS_WITH_TRAINING_ROWS = ("curve", "curves", "surface")
ADJUSTMENT_LABEL = "adjustment only"
PLOTTED_COLUMNS = ("effect", "se", "lower", "upper", "supported", "partial_residual")


@dataclass(frozen=True, slots=True, eq=False)
class TermEffect:
    """The partial effect of one term.

    Attributes
    ----------
    label, kind, variables
        The ``term``, ``kind`` and ``variables`` columns of ``partial_effects``.
    grid : DataFrame
        The variables, the effect and its pointwise band, on the default grid.
    training_rows : DataFrame or None
        The variables at the training rows, and optionally ``partial_residual``.
    axis_label : str
        The label of the effect axis, which identifies the linear predictor.
    polygons : dict
        The vertices of each region of a Markov random field by label, if it has them.
    boundary : ndarray or None
        The vertices of a soap film's boundary.
    edf : float or None
        The effective degrees of freedom of a smooth; None for a parametric term.
    subtitle : str
        A second line of the title, such as the values at which a slice fixes other columns.
    is_link_scale : bool
        False if the effect is on the scale of the response.
    is_ratio : bool
        Whether the effect is a ratio, for which 1 means no effect.
    is_adjustment_only : bool
        Whether a search selected the term only to adjust the effect of a treatment.
    """

    label: str
    kind: str
    variables: tuple[str, ...]
    grid: pd.DataFrame
    training_rows: pd.DataFrame | None
    axis_label: str
    polygons: Mapping[str, FloatArray] = field(default_factory=dict)
    boundary: FloatArray | None = None
    edf: float | None = None
    subtitle: str = ""
    is_link_scale: bool = True
    is_ratio: bool = False
    is_adjustment_only: bool = False

    @classmethod
    def from_tables(
        cls, grid: pd.DataFrame, training_rows: pd.DataFrame | None, axis_label: str
    ) -> Self:
        """Keep the plotted columns of one term's ``grid`` and ``training_rows``."""
        label, kind, variables = (grid[name].iloc[0] for name in ("term", "kind", "variables"))
        columns = [*variables, *PLOTTED_COLUMNS]
        if training_rows is not None:
            training_rows = training_rows.filter(columns).reset_index(drop=True)
        # In a table of all terms, a matrix has numbers for a smooth and labels for a linear term.
        grid = grid.filter(columns).reset_index(drop=True).infer_objects()
        return cls(label, kind, variables, grid, training_rows, axis_label)


@dataclass(frozen=True, slots=True, eq=False)
class ResidualTables:
    """The results of a model's ``fitted_values``, ``residuals`` and ``residual_quantiles``."""

    fitted_values: pd.DataFrame
    residuals: pd.Series
    quantiles: pd.DataFrame


@dataclass(frozen=True, slots=True, eq=False)
class ConcurvityTables:
    """The results of ``concurvity()`` and ``concurvity(full=False)``."""

    full: pd.DataFrame
    pairwise: pd.DataFrame


@dataclass(frozen=True, slots=True, eq=False)
class InfluenceTables:
    """The Cook's distance and the leverage of each training row."""

    cooks_distance: pd.Series
    leverage: pd.Series


@dataclass(frozen=True, slots=True, eq=False)
class ModelDiagnostics:
    """The tables of a page's diagnostic sections.

    Attributes
    ----------
    full_concurvity : DataFrame
        One row per term.
    pairwise_concurvity : DataFrame or None
        None omits the heat map.
    influence : InfluenceTables or None
        None for a family with several linear predictors.
    residual_checks : ResidualChecks or str
        A string says why the checks do not apply.
    k_check : DataFrame or None
        None for a model of several targets.
    """

    full_concurvity: pd.DataFrame
    pairwise_concurvity: pd.DataFrame | None
    residuals: ResidualTables
    influence: InfluenceTables | None
    residual_checks: ResidualChecks | str
    k_check: pd.DataFrame | None


@dataclass(frozen=True, slots=True, eq=False)
class ModelDescription:
    """What the page of a model and the page of a search both show about the model.

    Attributes
    ----------
    classes : sequence
        The class labels; empty for a numeric target.
    effects : dict
        The panels of each figure, by term label, in page order.
    features : DataFrame
        The columns of ``compute_effect_sizes``, and each feature's ``importance``.
    adjustment_only : collection of str
        The features that a search selected only to adjust the effect of a treatment.
    """

    target_name: str
    family: Family
    classes: Sequence[Any]
    effects: Mapping[str, Sequence[TermEffect]]
    features: pd.DataFrame
    r_script: str
    adjustment_only: Collection[str] = ()

    @property
    def event_description(self) -> str:
        """The event whose probability a model of two classes gives."""
        return f"{self.target_name} is {self.classes[1]}"

    @property
    def is_binary(self) -> bool:
        """Whether the target has exactly two classes."""
        return len(self.classes) == 2


@dataclass(frozen=True, slots=True, eq=False)
class ModelReport:
    """The content of a model's page.

    Attributes
    ----------
    diagnostics : ModelDiagnostics or None
        None for a model without its training rows.
    calibration : Calibration or None
        For a binary target, measured on the ``holdout_fraction`` of the rows that a refit
        excluded. None for other targets, and where those rows are too few.
    holdout_group_name : str or None
        The column whose levels were held out whole; None if single rows were.
    """

    model: ModelDescription
    feature_names: Sequence[str]
    row_count: int
    deviance_explained: float
    summary: Summary
    diagnostics: ModelDiagnostics | None
    calibration: Calibration | None
    holdout_fraction: float
    notes: Sequence[str]
    holdout_group_name: str | None = None


@dataclass(frozen=True, slots=True, eq=False)
class ComparisonReport:
    """The content of a comparison's page; ``table`` and ``runs`` are those of ``compare``."""

    table: pd.DataFrame
    runs: pd.DataFrame
    features: Sequence[str]
    metric: str
    max_concurvity: float
    train_row_count: int
    test_row_count: int
    repeat_count: int
    notes: Sequence[str]


@dataclass(frozen=True, slots=True, eq=False)
class TargetMapReport:
    """The tables of ``selection_map`` for one ``target`` and one value of ``max_features``."""

    target: str
    max_features: int
    table: pd.DataFrame
    runs: pd.DataFrame
    layout: pd.DataFrame
    frequencies: pd.DataFrame
