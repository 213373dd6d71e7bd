import numpy as np
import pandas as pd
import pytest

from gamr import InputError
from gamr.datasets import read_fred_md

FORMULAS = {
    1: lambda a, b, c: c,
    2: lambda a, b, c: c - b,
    3: lambda a, b, c: c - 2 * b + a,
    4: lambda a, b, c: np.log(c),
    5: lambda a, b, c: np.log(c / b),
    6: lambda a, b, c: np.log(c * a / b**2),
    7: lambda a, b, c: c / b - b / a,
}


def test_read_fred_md_transforms_published_file(shared):
    path = shared / "data" / "fred_md.csv"
    raw, table = pd.read_csv(path, index_col=0), read_fred_md(path)

    assert table.shape == (751, 127)
    assert list(table.index[[0, -1]].strftime("%Y-%m")) == ["1959-01", "2021-07"]
    for name, code in raw.iloc[0].items():
        x = raw[name].to_numpy()[1:-1]
        expected = FORMULAS[code](x[:-2], x[1:-1], x[2:])
        np.testing.assert_allclose(table[name].iloc[2:], expected, atol=1e-9)


@pytest.mark.parametrize("code", FORMULAS)
def test_read_fred_md_applies_code(code, tmp_path):
    path = tmp_path / "fred.csv"
    path.write_text(f"sasdate,A\nTransform:,{code}\n11/1/1999,2\n12/1/1999,3\n1/1/2000,7\n,\n")

    assert read_fred_md(path)["A"].iloc[-1] == pytest.approx(FORMULAS[code](2, 3, 7))
    assert list(read_fred_md(path, transform=False)["A"]) == [2, 3, 7]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1/1/2000,1", "Transform:"),
        ("Transform:,9\n1/1/2000,1", "code 9"),
        ("Transform:,5\n1/1/2000,0", "takes logs"),
        ("Transform:,2\n1/1/2000,1\n3/1/2000,1", "not consecutive"),
    ],
)
def test_read_fred_md_rejects_invalid_file(rows, message, tmp_path):
    (path := tmp_path / "fred.csv").write_text(f"sasdate,A\n{rows}\n")

    with pytest.raises(InputError, match=message):
        read_fred_md(path)
