"""Detection of the optional R packages that some methods can use as an engine."""

from gamr import _r


def is_r_package_installed(package: str) -> bool:
    """Return whether R can load `package`. Its namespace stays loaded."""
    return bool(_r.call("requireNamespace", package=package, quietly=True)[0])
