"""The files that --save and --script write, and the ``source`` field of a saved model."""

from dataclasses import dataclass, replace
from typing import Self

import pandas as pd

from gamr._utils.name_matching import find_column
from gamr.cli.options.data import DataArguments
from gamr.cli.options.model import ModelArguments
from gamr.cli.records import build_record
lazy from gamr.estimators.gam_base import BaseGAM


@dataclass(frozen=True)
class SavedDataOptions:
    """The options of the training job that gamr predict reuses."""

    offset: str | None
    exposure: str | None
    na: tuple[str, ...]
    letter_case: str | None

    @classmethod
    def from_estimator(cls, estimator: BaseGAM) -> Self:
        """Read the options from ``estimator``. A model that was saved from Python has none."""
        source = estimator.get_source()
        return cls(
            source.get("offset"),
            source.get("exposure"),
            tuple(source.get("na", ())),
            source.get("letter_case"),
        )


def restore_integer_classes(estimator: BaseGAM, table: pd.DataFrame, target_name: str) -> None:
    """Give ``estimator`` integer classes, if an empty cell made the target of ``table`` float.

    The target itself stays float, because a checkpoint's digest covers its type.
    """
    state, target = estimator.get_fit_state(), table[find_column(table, target_name)]
    if state.classes is not None and target.dtype.kind == "f" and target.hasnans:
        labels = pd.Series(state.classes).convert_dtypes()
        estimator.set_fit_state(replace(state, classes=labels.to_numpy()))


def write_model_files(estimator: BaseGAM, data: DataArguments, model: ModelArguments) -> None:
    """Write ``estimator`` to ``model.save_path`` and ``model.script_path``, where they are set."""
    if model.save_path:
        settings = {key: value for key, value in build_record().items() if key != "data"}
        estimator.set_source(
            {
                "offset": data.offset,
                "exposure": data.exposure,
                "na": list(data.read_options.na),
                "letter_case": data.read_options.letter_case,
                "record": {"data": data.path.name} | settings,
            }
        )
        estimator.save(model.save_path, include_data=model.include_data)
    if model.script_path:
        estimator.to_r_script(model.script_path)
