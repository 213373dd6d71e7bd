"""mgcv's summary, as text and as tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gamr._utils.text import escape_control_characters
from gamr.data.columns import replace_aliases, to_floats
from gamr.model.families import SEPARATED_DEVIANCE
from gamr.model.fitted import FittedModel
from gamr.model.inspection.design import list_fitted_terms
from gamr.model.inspection.row_summaries import cache_row_summary

SEPARATION_NOTE = (
    "The model separates the classes perfectly, so its standard errors and p-values mean "
    "nothing. Check for a column that leaks the target."
)


@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    """The tests of a model's coefficients and terms. It prints as mgcv's summary does.

    Attributes
    ----------
    parametric : DataFrame
        One row a parametric coefficient: ``term``, ``estimate``, ``se``, ``statistic`` (t, or z
        where the scale is known) and ``p_value``.
    smooth : DataFrame
        One row a smooth: ``term``, ``edf``, ``ref_df``, ``statistic`` and ``p_value``.
    terms : DataFrame
        The same for every term, with a factor tested as a whole; ``smooth`` tells which are.
    test : {"F", "Chi.sq"}
        The statistic of those two tables.
    separated : bool
        Whether the classes are separated perfectly, which makes the tests meaningless.
    text : str
        What is printed.

    Examples
    --------
    >>> from gamr import GAMRegressor
    >>> from gamr.datasets import make_concurvity
    >>> X, y = make_concurvity(100, random_state=0)
    >>> summary = GAMRegressor("X1 + s(X6)").fit(X, y).summary()
    >>> summary.parametric["term"].tolist(), summary.smooth["term"].tolist()
    (['(Intercept)', 'X1'], ['s(X6)'])
    """

    parametric: pd.DataFrame
    smooth: pd.DataFrame
    terms: pd.DataFrame
    test: str
    separated: bool
    text: str

    @classmethod
    def from_model(
        cls, model: FittedModel, target_name: str = "y", classes: NDArray[Any] | None = None
    ) -> Self:
        """Summarize a fitted model.

        Parameters
        ----------
        model : FittedModel
            The model.
        target_name : str, default="y"
            The name to print on the left of the formula.
        classes : ndarray, optional
            The labels of a classifier in model order, for naming the modelled classes.
        """
        reply, terms = fetch_tests(model), list_fitted_terms(model)
        names = [replace_aliases(name, model.columns) for name in reply["coefficient_names"]]
        parametric = _build_table(names, reply["coefficients"], "estimate", "se")
        smooth = _build_table(
            [t.label for t in terms if t.is_smooth], reply["smooth"], "edf", "ref_df"
        )
        unpenalized = [term for term in terms if not term.is_smooth]
        parametric_terms = _build_table(
            [t.label for t in unpenalized], reply["parametric"], "ref_df"
        )
        edf = [reply["edf"][term.coefficient_indices].sum() for term in unpenalized]
        parametric_terms.insert(1, "edf", edf)
        all_terms = pd.concat([parametric_terms, smooth], ignore_index=True).astype({"edf": float})
        all_terms.insert(1, "smooth", [term.is_smooth for term in terms])

        lines = [_translate_line(line, model, target_name) for line in reply["lines"]]
        lines = _label_rows(lines, {"Parametric coeff": names, "Approximate sig": smooth["term"]})
        if (rho := model.spec.options.rho) is not None:
            lines += ["", f"AR(1) errors: rho = {rho:.4g}"]
        if model.family.is_quantile:
            lines += ["", f"Quantile: {model.family.quantile:g}"]
        if classes is not None:
            lines += ["", model.family.describe_classes(classes)]
        if separated := _is_separated(model):
            lines += ["", SEPARATION_NOTE]
        text = "\n".join(line.rstrip() for line in lines).strip()
        return cls(parametric, smooth, all_terms, reply["test"][0], separated, text)

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        # Notebooks do not typeset mathematics between dollar signs inside <pre>.
        return f"<pre>{escape(self.text)}</pre>"


def compute_aic(model: FittedModel) -> float:
    """Return the conditional AIC, with mgcv's degrees of freedom, of ``model``."""
    return float(fetch_fit_information(model)["aic"].item())


@cache_row_summary("tests")
def fetch_tests(model: FittedModel) -> dict[str, Any]:
    """Return the tables and the printed lines of mgcv's summary of ``model``."""
    return dict(model.call_r("summarize_model"))


@cache_row_summary("fit_information")
def fetch_fit_information(model: FittedModel) -> dict[str, Any]:
    """Return the ``aic``, ``scale`` and ``residual_df`` of ``model``."""
    return dict(model.call_r("compute_fit_information"))


@cache_row_summary("target")
def describe_training_target(model: FittedModel) -> dict[str, Any]:
    """Return the ``row_count`` of the target of ``model``, and whether it ``has_fractions``."""
    y = to_floats(model.fetch_training_columns()["y"])
    has_fractions = np.any(y[np.isfinite(y)] % 1)
    return {"row_count": np.array([len(y)]), "has_fractions": np.array([has_fractions])}


def _build_table(labels: Sequence[str], statistics: Any, *leading_columns: str) -> pd.DataFrame:
    table = pd.DataFrame(
        statistics, columns=[*leading_columns, "statistic", "p_value"], dtype=float
    )
    table.insert(0, "term", pd.array(labels, dtype="str"))
    return table


def _translate_line(line: str, model: FittedModel, target_name: str) -> str:
    line = replace_aliases(line.replace("offset(.offset)", "offset(offset)"), model.columns)
    if line.startswith("y ~"):
        line = f"{target_name}{line[1:]}"
    return escape_control_characters(line)


def _label_rows(lines: list[str], labels: Mapping[str, Sequence[str]]) -> list[str]:
    """Insert ``labels``, keyed by table title, into ``lines``, and align each header with them."""
    labelled = list(lines)
    for title, rows in labels.items():
        if escaped := [escape_control_characters(label) for label in rows]:
            header_index = max(i for i, line in enumerate(lines) if line.startswith(title)) + 1
            width = max(map(len, escaped))
            for index, label in enumerate(["", *escaped], header_index):
                labelled[index] = label.ljust(width) + lines[index][1:]
    return labelled


def _is_separated(model: FittedModel) -> bool:
    if not model.family.has_class_probabilities:
        return False
    has_class_target = not describe_training_target(model)["has_fractions"].item()
    return has_class_target and model.deviance < SEPARATED_DEVIANCE * model.null_deviance
