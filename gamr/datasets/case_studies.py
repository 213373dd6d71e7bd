"""Two simulated case studies with known effects, missing values and grouped rows."""

import numpy as np
import pandas as pd
lazy from scipy.special import expit

from gamr._utils.validation import check_integer, create_generator

type GeneratorSeed = int | np.random.Generator | None


def make_scorecard(
    n_samples: int = 20_000, n_features: int = 20, random_state: GeneratorSeed = None
) -> tuple[pd.DataFrame, pd.Series]:
    """Simulate loan applications, with missing values in the credit bureau's data.

    Seven columns cause default: ``utilisation``, ``arrears`` and ``enquiries`` raise the risk;
    ``income`` lowers it; ``age`` is curved; ``purpose`` has rare categories; and ``file_age``
    matters only by being missing, for applicants who are new to credit.

    ``utilisation`` and ``arrears`` are missing together and at random, and ``enquiries`` is -999
    where it was withheld. Each ``proxy`` column is a noisy function of one cause, and each
    ``noise`` column has no effect.

    Parameters
    ----------
    n_samples : int, default=20000
        The number of applications.
    n_features : int, default=20
        The number of columns; at least 7.
    random_state : int, numpy.random.Generator or None, default=None
        The seed. An int gives reproducible data.

    Returns
    -------
    X : DataFrame
        The features.
    y : Series
        1 for a default, named ``default``.

    Examples
    --------
    >>> X, y = make_scorecard(200, n_features=8, random_state=0)
    >>> X.shape, y.name
    ((200, 8), 'default')
    """
    check_integer("n_samples", n_samples, 1)
    rng = create_generator(random_state)
    purpose_weights = 0.6 ** np.arange(12)
    purpose = rng.choice(len(purpose_weights), n_samples, p=purpose_weights / purpose_weights.sum())
    causes = {
        "utilisation": rng.beta(1.5, 2.5, n_samples),
        "income": np.round(rng.lognormal(10.4, 0.4, n_samples)),
        "age": rng.integers(18, 80, n_samples).astype(float),
        "arrears": rng.poisson(0.8, n_samples).astype(float),
        "enquiries": rng.poisson(2.5, n_samples).astype(float),
    }
    is_unmatched, is_withheld, is_new = rng.random((3, n_samples)) < [[0.1], [0.05], [0.15]]
    log_odds = (
        2.5 * causes["utilisation"] ** 2
        - 0.9 * (np.log(causes["income"]) - 10.4)
        + ((causes["age"] - 55) / 35) ** 2
        + 1.2 * np.tanh(causes["arrears"] / 2)
        + 0.15 * causes["enquiries"]
        + 0.5 * np.sin(2 * purpose)
        + 0.9 * is_new
    )
    X = pd.DataFrame(causes).assign(
        purpose=[f"purpose {code + 1}" for code in purpose],
        file_age=np.where(is_new, np.nan, np.round(rng.gamma(4, 30, n_samples))),
    )
    X.loc[is_unmatched, ["utilisation", "arrears"]] = np.nan
    X.loc[is_withheld, "enquiries"] = -999
    extra_columns: dict[str, np.ndarray] = {}
    for index in range(check_integer("n_features", n_features, X.shape[1]) - X.shape[1]):
        number = index // 2 + 1
        if index % 2 == 0:
            cause = causes["income" if number % 2 else "age"]
            extra_columns[f"proxy {number}"] = np.log1p(cause / cause.std()) + rng.normal(
                0, 0.12, n_samples
            )
        elif number % 4:
            noise = rng.normal(size=n_samples)
            extra_columns[f"noise {number}"] = np.where(
                is_unmatched & (number % 4 == 1), np.nan, noise
            )
        else:
            extra_columns[f"noise {number}"] = np.char.add(
                "code ", rng.geometric(0.5, n_samples).astype(str)
            )
    defaults = rng.random(n_samples) < expit(log_odds - 4)
    return pd.concat([X, pd.DataFrame(extra_columns)], axis=1), pd.Series(
        defaults * 1, name="default"
    )


def make_survey(
    n_sites: int = 200, n_visits: int = 4, random_state: GeneratorSeed = None
) -> tuple[pd.DataFrame, pd.Series]:
    """Simulate counts of a species, from repeated visits to sites.

    The log of the expected count is a smooth trend in ``lon`` and ``lat``, plus a random effect of
    ``site``, plus the effects of ``canopy``, which belongs to the site, and of ``temperature``,
    which changes between visits. ``shade`` and ``litter`` are noisy functions of ``canopy``
    with no effect of their own; ``slope`` and ``wind`` have no effect.
    The counts are negative binomial.

    Parameters
    ----------
    n_sites, n_visits : int, default=200 and 4
        The number of sites, and of visits to each.
    random_state : int, numpy.random.Generator or None, default=None
        The seed. An int gives reproducible data.

    Returns
    -------
    X : DataFrame
        The features.
    y : Series
        The counts, named ``count``.

    Examples
    --------
    >>> X, y = make_survey(n_sites=20, n_visits=3, random_state=0)
    >>> len(X), X["site"].nunique(), y.name
    (60, 20, 'count')
    """
    check_integer("n_sites", n_sites, 1)
    check_integer("n_visits", n_visits, 1)
    rng = create_generator(random_state)
    lon, lat, canopy, slope = rng.random((4, n_sites))
    sites = pd.DataFrame(
        {
            "site": [f"site {number + 1}" for number in range(n_sites)],
            "lon": lon,
            "lat": lat,
            "shade": rng.normal(np.sqrt(canopy), 0.15),
            "canopy": canopy,
            "litter": rng.normal(canopy, 0.25),
            "slope": slope,
        }
    )
    site_effect = 0.5 * np.sin(4 * lon) + lat / 2 + 1.5 * canopy + rng.normal(0, 0.35, n_sites)
    temperature, wind = rng.normal(15, 4, n_sites * n_visits), rng.gamma(3, 1, n_sites * n_visits)
    mean = np.exp(np.repeat(site_effect, n_visits) + 0.7 - ((temperature - 17) / 9) ** 2)
    X = sites.loc[sites.index.repeat(n_visits)].reset_index(drop=True)
    counts = pd.Series(rng.poisson(rng.gamma(8, mean / 8)), name="count")
    return X.assign(temperature=temperature, wind=wind), counts
