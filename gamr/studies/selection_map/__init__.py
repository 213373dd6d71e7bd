"""Bootstrap study of the similarity and the predictive rank of selection methods."""
