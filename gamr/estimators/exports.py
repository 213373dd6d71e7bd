"""The estimator methods that write a fit to files."""

from collections.abc import Callable
from typing import Any

from gamr._utils.files import open_atomic
from gamr._utils.typing import PathLike
from gamr._utils.validation import check_boolean
from gamr.estimators.model_file import encode_model_file
from gamr.estimators.state import FitState
from gamr.model.export.rds import export_rds
from gamr.model.export.script import export_r_script
from gamr.model.fitted import FittedModel
lazy from gamr.estimators.reports import build_model_page


class ExportsMixin:
    """The report, the model file, and the exports to R."""

    _state: FitState
    get_fit_state: Callable[..., FitState]
    get_params: Callable[..., dict[str, Any]]
    _get_model: Callable[..., FittedModel]

    def report(self, path: PathLike) -> None:
        """Write a self-contained HTML page about the model.

        Parameters
        ----------
        path : str or Path
            The output file.
        """
        build_model_page(self.get_fit_state()).write(path)

    def save(self, path: PathLike, include_data: bool = False) -> None:
        """Write the model to a file that `gamr.load` opens, in this release or any later one.

        Parameters
        ----------
        path : str or Path
            The output file.
        include_data : bool, default=False
            Whether to store the training rows of the columns that the model uses. Residuals,
            diagnostics, refits, exports to R and a Cox model's curves need them. If False,
            InputError is raised for a term that cannot be evaluated without the rows' values.
        """
        state, parameters = self.get_fit_state(), self.get_params(deep=False)
        content = encode_model_file(parameters, state, check_boolean("include_data", include_data))
        with open_atomic(path) as file:
            file.write(content)

    def save_rds(self, path: PathLike) -> None:
        """Write mgcv's fitted object, under the caller's column names, for R's ``readRDS``.

        Parameters
        ----------
        path : str or Path
            The output file, which contains the training rows.
        """
        state = self.get_fit_state()
        strata_column = getattr(self, "strata", None)
        export_rds(state.model, path, state.target_name, strata_column, state.strata)

    def to_r_script(self, path: PathLike | None = None) -> str:
        """Return a script that reproduces the fit in plain R.

        Parameters
        ----------
        path : str or Path, optional
            The output file. The training rows are written to the same directory: for ``fit.R``,
            to ``fit.data.csv``. Another file at that path raises InputError, unless gamr wrote it
            for this script. Without a path, nothing is written.

        Returns
        -------
        str
            The text of the script.
        """
        return export_r_script(self._get_model(), path, self._state.classes)
