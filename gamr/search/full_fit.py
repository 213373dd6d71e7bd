"""A complete model of a search's rows, for the results that an evaluation does not hold."""

from gamr.model.fitted import FittedModel
from gamr.model.serial import add_serial_errors
from gamr.model.terms import SizedTerms
from gamr.model.training_data import TrainingData
from gamr.search.space import SearchSpace


def fit_full_model(space: SearchSpace, sized_terms: SizedTerms) -> FittedModel:
    """Fit ``sized_terms`` to the rows of ``space``, with its family and fit options."""
    data, aliases = space.data, space.list_aliases(sized_terms)
    training_data = TrainingData(
        {column: data.values[column.alias] for column in data.columns if column.alias in aliases},
        data.response,
        data.original_row_indices,
        data.row_labels,
        data.missing_encoder,
    )
    spec = space.create_spec(sized_terms)
    return FittedModel.fit(*add_serial_errors(spec, training_data, data.series))
