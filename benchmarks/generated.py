"""Seeded search problems of many kinds, and their evaluation by brute force."""

import re
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from gamr.data.dataset import validate_dataset
from gamr.model.terms import DEFAULT_K
from gamr.search.basis_size import BasisSizePolicy
from gamr.search.config import ModelOptions, SearchConfig
from gamr.search.constraints import Constraints
from gamr.search.evaluation import Evaluation
from gamr.search.evaluator import SubsetEvaluator
from gamr.search.space import SearchSpace
from gamr.search.space_builder import build_configured_space
from gamr.search.subsets import Subset

FAMILIES = ("gaussian", "binomial", "poisson", "Gamma", "nb", "tw")
MEASURES = ("worst", "observed", "worst", "estimate", "worst")
EFFECTS = (
    lambda u: 2 * u,
    lambda u: 6 * (u - 0.5) ** 2,
    lambda u: np.sin(5 * u),
    lambda u: np.sin(19 * u),  # Needs more than ten basis functions.
    lambda u: 1.5 * (u > 0.6),
)
# The cycles of `generate_ill_conditioned_problem`, whose lengths 27 and 8 are coprime. nb and tw
# are rare, because they are slow and have no bound on the score.
ILL_CONDITIONED_FAMILIES = (*4 * (*FAMILIES[:4], "gaussian", "gaussian"), "nb", "tw", "gaussian")
BASE_FORMULAS = (
    ("collinear", "year + I(year^2) + I(year^3)"),
    ("no", None),
    ("tensor", "te(t, u, k=3)"),
    ("linked", "g + s(t, by=g, id=1, k=5)"),
    ("collinear", "t + t_copy + I(2 * t)"),
    ("no", None),
    ("tensor", "t2(t, u, k=3)"),
    ("linked", "s(t, sp=0.01, k=6) + s(u, k=4)"),
)


@dataclass(frozen=True)
class GeneratedProblem:
    """Data, with the arguments of ``fit`` and of `Constraints` for a search of it.

    ``properties`` describe the numerical difficulties that were added to it.
    """

    X: pd.DataFrame
    y: pd.Series
    family: str
    link: str | None
    fit_arguments: dict[str, Any]
    constraint_arguments: dict[str, Any]
    base: str | None = None
    properties: tuple[str, ...] = ()
    k: int = DEFAULT_K
    rule: str = "paper"

    @property
    def config(self) -> SearchConfig:
        """The default configuration, with the constraints, ``k``, model and ``rule``."""
        return SearchConfig(
            Constraints(**self.constraint_arguments),
            basis_size=BasisSizePolicy(self.k),
            model=ModelOptions(self.family, self.link, self.base, fitter="gam"),
            rule=self.rule,
        )

    def build_space(self) -> SearchSpace:
        """Return the space that a search of this problem uses."""
        dataset = validate_dataset(self.X, self.y, **self.fit_arguments)
        return build_configured_space(dataset, self.config)

    def evaluate_all_subsets(self) -> list[Evaluation]:
        """Evaluate every non-empty subset with mgcv."""
        space = self.build_space()
        evaluator = SubsetEvaluator(space, self.config.basis_size)
        return [evaluator.evaluate_subset(subset) for subset in list_all_subsets(space)]


def list_all_subsets(space: SearchSpace) -> list[Subset]:
    """Return every non-empty subset of the candidates of ``space``, by size."""
    features = range(len(space.candidates))
    return [subset for size in features for subset in combinations(features, size + 1)]


def generate_problem(seed: int, n_features: int = 6, max_rows: int = 700) -> GeneratedProblem:
    """Generate a problem. The family and the measure cycle with ``seed``."""
    rng = np.random.default_rng(seed)
    family, n_rows = FAMILIES[seed % len(FAMILIES)], int(rng.integers(max_rows // 3, max_rows))
    X, eta = _generate_features(rng, n_rows, n_features)
    fit_arguments: dict[str, Any] = {}
    if rng.random() < 0.3:
        fit_arguments["sample_weight"] = rng.integers(0, 4, n_rows).astype(float)
    if rng.random() < 0.3:
        fit_arguments["offset"] = rng.normal(0, 0.3, n_rows)
    constraint_arguments: dict[str, Any] = {"measure": MEASURES[seed % len(MEASURES)]}
    if rng.random() < 0.2:
        constraint_arguments["keep"] = ["x0"]
    if rng.random() < 0.2:
        constraint_arguments["max_features"] = int(rng.integers(2, 4))
    y = pd.Series(_draw_response(rng, family, eta + fit_arguments.get("offset", 0)), name="y")
    return GeneratedProblem(
        X, y, family, "log" if family == "Gamma" else None, fit_arguments, constraint_arguments
    )


def generate_ill_conditioned_problem(
    seed: int, n_features: int = 4, max_rows: int = 300
) -> GeneratedProblem:
    """Generate a problem with base terms, extreme weights or outliers, often with several."""
    rng = np.random.default_rng(seed)
    family = ILL_CONDITIONED_FAMILIES[seed % len(ILL_CONDITIONED_FAMILIES)]
    base_kind, base = BASE_FORMULAS[seed % len(BASE_FORMULAS)]
    n_rows = int(rng.integers(2 * max_rows // 3, max_rows))
    X, eta = _generate_features(rng, n_rows, n_features)
    properties, fit_arguments = [f"{base_kind} base terms"], {}
    if rng.random() < (0.3 if base else 0.6):
        name = rng.choice(X.columns)
        X[name] = rng.random(n_rows) if X[name].dtype.kind != "f" else X[name]
        X.loc[:1, name] = X[name].max() * rng.uniform(5, 80, 2)
        properties.append("outliers")
    if rng.random() < (0.3 if base else 0.6):
        exponents = rng.uniform(-12, 0, n_rows)
        if rng.random() < 0.5:  # Part of x0's basis then depends on rows of negligible weight.
            is_light = X["x0"].rank().to_numpy() > 0.7 * n_rows
            exponents = np.where(is_light, exponents / 12 - 11, exponents / 12)
        exponents[-2:] = 0, -12
        fit_arguments["sample_weight"] = 10 ** (exponents + rng.choice([0.5, 2]))
        properties.append("weights over twelve orders of magnitude")
    if base:
        columns, base_effect = _generate_base_columns(rng, n_rows, base)
        X, eta = X.join(columns), 0.7 * (eta + base_effect)
    y = pd.Series(_draw_response(rng, family, eta), name="y")
    link = "log" if family == "Gamma" else None
    return GeneratedProblem(X, y, family, link, fit_arguments, {}, base, tuple(properties), k=5)


def _generate_base_columns(
    rng: np.random.Generator, n_rows: int, base: str
) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the columns that ``base`` reads, and an effect along its weakest direction."""
    t, u = rng.uniform(-1, 1, (2, n_rows))
    columns = {
        "t": t,
        "u": u,
        "year": np.round(2010 + 10 * t),
        "t_copy": t + 1e-6 * u,
        "g": rng.choice(["p", "q"], n_rows),
    }
    names = [name for name in columns if re.search(rf"\b{name}\b", base)]
    effect = u if "t_copy" in names else t**3 - 0.6 * t
    return pd.DataFrame(columns)[names], effect / effect.std()


def _generate_features(
    rng: np.random.Generator, n_rows: int, n_features: int
) -> tuple[pd.DataFrame, np.ndarray]:
    """Return mutually dependent columns, and the sum of their effects."""
    columns, ranks, eta = {}, [], np.zeros(n_rows)
    for i in range(n_features):
        latent = rng.random(n_rows)
        if i and rng.random() < 0.6:
            parent = EFFECTS[rng.integers(3)](ranks[rng.integers(i)])
            latent = parent / parent.std() + rng.normal(0, rng.uniform(0.2, 1.5), n_rows)
        u = np.argsort(np.argsort(latent)) / n_rows
        ranks.append(u)
        kind = rng.choice(["uniform", "skewed", "count", "category", "flag"], p=[0.4] + [0.15] * 4)
        columns[f"x{i}"] = {
            "uniform": u + rng.normal(0, 1e-4, n_rows),
            "skewed": np.round(-np.log1p(-u), 2),
            "count": np.floor(7 * u),
            "category": np.array(list("dbca"))[(4 * u).astype(int)],
            "flag": (u > 0.6).astype(float),
        }[kind]
        strength = rng.choice([0, 0.2, 0.6, 1]) if i else 1
        eta += strength * EFFECTS[rng.integers(len(EFFECTS))](u)
    return pd.DataFrame(columns), (eta - eta.mean()) / eta.std()


def _draw_response(rng: np.random.Generator, family: str, eta: np.ndarray) -> np.ndarray:
    mean = np.exp(0.8 + 0.6 * eta)
    match family:
        case "gaussian":
            return eta + rng.normal(0, rng.uniform(0.2, 1), len(eta))
        case "binomial":
            return (rng.logistic(size=len(eta)) < 1.5 * eta).astype(int)
        case "poisson":
            return rng.poisson(mean)
        case "Gamma":
            return rng.gamma(4, mean / 4)
        case "nb":
            return rng.poisson(rng.gamma(3, mean / 3))
    return rng.gamma(2 * rng.poisson(mean), 0.5)
