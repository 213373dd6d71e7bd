"""Small fitted models that together use every family, basis and fitter."""

import numpy as np
import pandas as pd

import gamr


def make_rows(row_count=120):
    random = np.random.default_rng(0)
    rows = pd.DataFrame(random.uniform(0.1, 0.9, (row_count, 3)), columns=["x", "z", "w"])
    signal = np.sin(4 * rows["x"])
    rows["g"] = random.choice(["a", "b", 'c "quoted"'], row_count)
    rows["o"] = pd.Categorical(random.integers(0, 3, row_count), ordered=True)
    rows["y"] = signal + random.normal(0, 0.4, row_count)
    rows["y2"] = rows["y"] + random.normal(0, 0.4, row_count)
    rows["upper"] = rows["y"] + (np.arange(row_count) % 3 == 0)
    rows["positive"] = np.exp(rows["y"])
    rows["positive_upper"] = np.exp(rows["upper"])
    rows["share"] = 1 / (1 + rows["positive"])
    rows["n"] = random.poisson(random.gamma(3, np.exp(signal))) * (np.arange(row_count) % 4 > 0)
    rows["n_upper"] = rows["n"]
    rows["event"] = (rows["y2"] > 0.3).astype(int)
    rows["rank"] = np.digitize(rows["y2"], [0, 0.8])
    rows["member"] = np.arange(row_count) % 2 + 1
    rows["mixed"] = np.where(rows["member"] == 1, rows["n"], rows["y"])
    return rows


ROWS = make_rows()
X = ROWS[["x", "z", "w", "g", "o"]]
SMOOTH = "s(x, k = 5)"
SQUARE = {"x": [0.0, 1.0, 1.0, 0.0, 0.0], "z": [0.0, 0.0, 1.0, 1.0, 0.0]}
NEIGHBORS = {"a": ["b"], "b": ["a", 'c "quoted"'], 'c "quoted"': ["b"]}


def fit_regressor(target="y", formula=SMOOTH, **parameters):
    return lambda: gamr.GAMRegressor(formula, **parameters).fit(X, ROWS[target])


def fit_classifier(target, **parameters):
    return lambda: gamr.GAMClassifier(SMOOTH, **parameters).fit(X, ROWS[target])


FAMILY_TARGETS = {
    "y": ["gaussian", "quasi", "scat", "gaulss", "gevlss", "gumbls", "shash"],
    "positive": ["Gamma", "inverse.gaussian", "gammals", "tw", "bcg"],
    "n": ["poisson", "quasipoisson", "nb", "ziP", "ziplss"],
    "share": ["betar", "quasibinomial"],
    ("y", "upper"): ["cnorm", "clog"],
    ("n", "n_upper"): ["cpois"],
    ("y", "y2"): ["mvn"],
}
FITS = {
    family: fit_regressor(target if isinstance(target, str) else list(target), family=family)
    for target, families in FAMILY_TARGETS.items()
    for family in families
} | {
    "twlss": fit_regressor("positive", "x", family="twlss"),
    "negbin": fit_regressor("n", family="negbin", family_params={"theta": 2}),
    "Tweedie": fit_regressor("n", family="Tweedie", family_params={"p": 1.5}),
    "gfam": fit_regressor(
        ["mixed", "member"], family="gfam", family_params={"fl": ["nb", "gaussian"]}
    ),
    "binomial": fit_classifier("event"),
    "multinom": fit_classifier("rank"),
    "ocat": fit_classifier("rank", family="ocat"),
    "cox": lambda: gamr.GAMSurvival(SMOOTH).fit(X, ROWS[["event", "positive"]]),
    "qgam": lambda: gamr.GAMQuantileRegressor([SMOOTH, "x"], quantile=0.7, lsig=-1).fit(
        X, ROWS["y"]
    ),
    "scasm": fit_regressor(formula="s(x, k = 5) + s(z, k = 5, bs = 'sc', xt = 'm+')"),
    "bam": fit_regressor("n", "te(x, z, k = 3) + s(g, bs = 're') + w", family="nb", fitter="bam"),
    "bam_factors": fit_regressor(formula="s(x, g, bs = 'fs', k = 4) + o * z", fitter="bam"),
    "bam_dense": fit_regressor(fitter="bam", discrete=False),
    "serial": fit_regressor(correlation=gamr.AR1("w", "g", rho=0.3), fitter="bam"),
    "gcv": fit_regressor("n", family="poisson", method="GCV.Cp"),
    "ncv": fit_regressor("positive", family="Gamma", link="log", method="NCV"),
    "parametric": fit_regressor(
        formula="poly(x, 2) + ns(z, 3) + bs(w, 4) + scale(log(x)) + o + g:I(z^2) + offset(w / 3)"
        " + I(g == 'a'):w + factor(z > 0.123456789012345678)"
    ),
    "splines": fit_regressor(
        formula="s(x, bs = 'cr', k = 4) + s(z, bs = 'cc', k = 4, by = g) + s(w, bs = 'ps', k = 5)"
        " + s(log(x), bs = 'bs', k = 5, by = w) + s(I(x * z), bs = 'cp', k = 5)"
        " + s(sqrt(w), bs = 'cs', k = 4) + s(I(z * w), bs = 'ts', k = 4) + s(z, k = 4, pc = 0.3)"
    ),
    "surfaces": fit_regressor(
        formula="s(x, z, k = 6, bs = 'ds') + s(z, w, k = 6, bs = 'gp') + s(x, w, bs = 'sos', k = 6)"
        " + s(w, bs = 'ad', k = 10, m = 2)"
    ),
    "tensors": fit_regressor(formula="t2(x, z, k = 3) + ti(x, w, k = 3, id = 1)"),
    "factors": fit_regressor(
        formula="s(x, g, bs = 'fs', k = 4) + s(z, g, bs = 'sz', k = 4) + s(w, o, bs = 're')"
    ),
    "automatic": fit_regressor(
        formula=None,
        k=4,
        interactions=[("x", "g"), ("z", "w"), ("g", "o")],
        forms={"w": "log smooth"},
    ),
    "mrf": fit_regressor(formula="s(g, bs = 'mrf', xt = list(nb = nb))", objects={"nb": NEIGHBORS}),
    "soap": fit_regressor(
        formula="s(x, z, bs = 'so', k = 5, xt = list(bnd = bnd, nmax = 20))",
        objects={"bnd": [SQUARE]},
        knots={"x": [0.3, 0.7, 0.3, 0.7], "z": [0.3, 0.3, 0.7, 0.7]},
    ),
}
