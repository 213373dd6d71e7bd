"""Run the nine applied analyses of the reference data, and compare with plain mgcv's output.

Usage: python benchmarks/reference_analyses.py ../shared
"""

import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

import gamr

# A number that is not part of a label such as s(temp.20m) or fit.1.
NUMBER = re.compile(r"-?\d+(\.\d+)?(e[-+]\d+)?")
# reference.txt has six significant digits, and at least six decimal places of a p-value.
RELATIVE_TOLERANCE = 1e-5
ABSOLUTE_TOLERANCE = 1e-8
# The contrasts are below 1, so they have at least six decimal places.
CONTRAST_TOLERANCE = 1e-6


def read_reference_sections(path):
    """Return the numbers under each heading of reference.txt, without R's row numbers."""
    sections = {}
    for section in path.read_text().split("\n## ")[1:]:
        heading, *lines = section.splitlines()
        cells = [line.split() for line in lines]
        # Row and column numbers are the only cells that are a single digit other than 0.
        sections[heading.strip()] = [
            float(cell)
            for row in cells
            for cell in row
            if NUMBER.fullmatch(cell) and not re.fullmatch("[1-9]", cell)
        ]
    return sections


def get_smooth_table(model):
    """Return the columns of R's ``s.table``."""
    return model.summary().smooth[["edf", "ref_df", "statistic", "p_value"]]


def analyse_cairo(read_table):
    """Fit a trend with independent errors, then with AR(1) errors."""
    cairo = read_table("cairo")
    formula = 'temp ~ s(day.of.year, bs = "cc", k = 20) + s(time, bs = "cr")'
    yield get_smooth_table(gamr.gam(formula, cairo, method="REML"))
    yield get_smooth_table(gamr.bam(formula, cairo, rho=0.69))


def analyse_ozone(read_table):
    """Estimate ozone's log rate ratio without and with a seasonal term."""
    daily = read_table("chicago").drop(columns="pm25median")
    daily = daily.assign(doy=pd.date_range("1987-01-01", periods=len(daily)).day_of_year).dropna()
    high, low = (daily[:1].assign(o3median=daily.o3median.quantile(p)) for p in (0.75, 0.25))
    for season in ("s(time, k = 15)", "s(time, k = 25) + s(doy)"):
        formula = f"death ~ s(o3median) + s(tmpd) + {season}"
        model = gamr.gam(formula, daily, "poisson", method="REML")
        yield model.estimate_contrasts(high, low)[["estimate", "se"]]


def analyse_distributed_lags(read_table):
    """Fit distributed lags as matrix arguments."""
    chicago = read_table("chicago")
    columns = {"pm10": "pm10median", "tmp": "tmpd", "o3": "o3median"}
    lagged = {name: chicago[column].shift(range(6)).to_numpy() for name, column in columns.items()}
    lagged |= {"death": chicago.death, "time": chicago.time}
    lagged["lag"] = np.tile(np.arange(6), (len(chicago), 1))
    formula = (
        'death ~ s(time, bs = "cr", k = 200) + te(pm10, lag, k = c(10, 5))'
        " + te(o3, tmp, lag, k = c(8, 8, 5))"
    )
    yield get_smooth_table(gamr.bam(formula, lagged, "poisson", discrete=True))


def analyse_pbc(read_table):
    """Fit survival times, then the ordered stage."""
    pbc = read_table("pbc")
    formula = "time ~ trt + sex + s(sqrt(protime)) + s(platelet) + s(age) + s(bili) + s(albumin)"
    model = gamr.gam(formula, pbc.assign(event=pbc.status == 2), "cox.ph", weights="event")
    yield model.summary().parametric[["estimate", "se", "statistic", "p_value"]]
    yield get_smooth_table(model)
    yield get_smooth_table(gamr.gam("stage ~ s(log(bili)) + s(albumin) + s(age)", pbc, "ocat(R=4)"))


def analyse_mackerel(read_table):
    """Fit a spatial Tweedie model, then a zero-inflated Poisson model."""
    mack = read_table("mack")
    shared_terms = "s(temp.20m) + offset(log(net.area))"
    formula = f"egg.count ~ s(lon, lat, k = 100) + s(I(b.depth^0.5)) + s(c.dist) + {shared_terms}"
    yield get_smooth_table(gamr.gam(formula, mack, "tw", method="REML"))
    yield gamr.gam(f"egg.count ~ s(b.depth) + {shared_terms}", mack, "ziP").aic_


def analyse_zooplankton(read_table):
    """Fit a hierarchical model, and predict a typical year."""
    plankton = read_table("zooplankton").query("year % 2 == 0 and taxon == 'D. mendotae'")
    formula = (
        'density_adj ~ s(day, bs = "cc") + s(day, lake, k = 10, bs = "fs", xt = list(bs = "cc"))'
        ' + s(lake, year_f, bs = "re")'
    )
    plankton = plankton.assign(year_f=plankton.year.astype(str))
    model = gamr.gam(formula, plankton, 'Gamma("log")', knots={"day": [0, 365]}, method="REML")
    assert (model.get_variance_components().sd > 0).all()
    rows = pd.DataFrame({"day": [100, 200], "lake": "Mendota", "year_f": "1980"})
    predicted = model.predict(rows, exclude="s(lake,year_f)")
    design = model.build_model_matrix(rows)
    design.loc[:, design.columns.str.startswith("s(lake,year_f)")] = 0
    yield predicted
    yield predicted * np.sqrt((design @ model.get_covariance() * design).sum(axis=1))


def analyse_sitka(read_table):
    """Estimate the difference of two growth curves."""
    sitka = read_table("sitka")
    sitka = sitka.assign(id=sitka["id.num"].astype("category"), oz=sitka.ozone.astype("category"))
    model = gamr.gam('log.size ~ oz + s(days, by = oz) + s(id, bs = "re")', sitka, method="REML")
    rows = pd.DataFrame({"days": [152, 674]})
    yield model.estimate_smooth_differences("s(days)", rows)[["estimate", "se"]]


def analyse_motorcycle(read_table):
    """Predict the standard deviation of a location-scale model."""
    formulas = ['accel ~ s(times, bs = "ad")', '~ s(times, bs = "ad")']
    model = gamr.gam(formulas, read_table("mcycle"), "gaulss")
    yield model.predict_parameters(pd.DataFrame({"times": [5, 20, 30, 50]})).iloc[:, 1]


def analyse_columbus(read_table):
    """Fit a Markov random field."""
    columb = read_table("columb").astype({"district": "category"})
    neighbours = read_table("columb_neighbours").astype(str).groupby("district").neighbour.agg(list)
    formula = 'crime ~ s(district, bs = "mrf", xt = list(nb = nb))'
    objects = {"nb": neighbours.to_dict()}
    yield get_smooth_table(gamr.gam(formula, columb, method="REML", objects=objects))


ANALYSES = {
    "Cairo": analyse_cairo,
    "Chicago: log rate": analyse_ozone,
    "Chicago: distributed": analyse_distributed_lags,
    "PBC": analyse_pbc,
    "Mackerel": analyse_mackerel,
    "Zooplankton": analyse_zooplankton,
    "Sitka": analyse_sitka,
    "Motorcycle": analyse_motorcycle,
    "Columbus": analyse_columbus,
}


def check_analysis(shared, heading):
    """Raise AssertionError unless the analysis ``heading`` matches the reference in ``shared``."""
    directory = shared / "analyses"
    sections = read_reference_sections(directory / "reference.txt")
    (expected,) = (numbers for text, numbers in sections.items() if text.startswith(heading))
    tables = ANALYSES[heading](lambda name: pd.read_csv(directory / f"{name}.csv"))
    actual = np.concatenate([np.ravel(table) for table in tables])
    assert_allclose(actual, expected, RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCE)
    if ANALYSES[heading] in (analyse_ozone, analyse_sitka):
        assert_allclose(actual, expected, rtol=0, atol=CONTRAST_TOLERANCE)


if __name__ == "__main__":
    for heading in ANALYSES:
        check_analysis(Path(sys.argv[1]), heading)
        print(f"{heading}: matches")
