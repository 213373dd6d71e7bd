"""AR(1) errors in a single model, which mgcv's ``bam`` fits."""

from dataclasses import replace

from gamr._utils.validation import check_choice
from gamr.data.series import SeriesIndex
from gamr.errors import InputError
from gamr.model.spec import FITTERS, NCV_METHODS, ModelSpec
from gamr.model.training_data import TrainingData

# The default chunk.size of bam.
BAM_CHUNK_SIZE = 10_000


def add_serial_errors(
    spec: ModelSpec, data: TrainingData, series: SeriesIndex | None
) -> tuple[ModelSpec, TrainingData]:
    """Return ``spec`` and ``data`` with AR(1) errors along ``series``, unless that is None."""
    if series is None:
        return spec, data
    family, options = spec.family, spec.options
    if family.is_general or data.response["y"].ndim > 1:
        raise InputError(
            f"correlation needs one linear predictor and one target column, so it does not apply "
            f"to this model of family {family.name!r}. Omit correlation, or change family."
        )
    check_choice("fitter", options.fitter, FITTERS)
    if options.prior_precision:
        raise InputError("prior_precision does not apply with correlation. Omit one of them.")
    if options.method in NCV_METHODS or not (
        family.is_least_squares or options.method in ("REML", "fREML")
    ):
        raise InputError(
            f"mgcv ignores rho with method={options.method!r} and family {family.name!r}. Use "
            "method='REML', or omit correlation."
        )
    if options.fitter == "gam":
        # bam would build the bases of a larger table from a sample of its rows.
        has_chunks = family.is_least_squares and len(data.index) > BAM_CHUNK_SIZE
        arguments = {"chunk_size": len(data.index)} if has_chunks else {}
        method = "fREML" if options.method == "REML" else options.method
        options = replace(
            options,
            fitter="bam",
            method=method,
            discrete=False,
            arguments=arguments | dict(options.arguments),
        )
    options = replace(
        options,
        rho="auto" if series.rho is None else series.rho,
        discrete=options.discrete or not family.is_least_squares,
    )
    return replace(spec, options=options), replace(data, response=data.response | series.to_r())
