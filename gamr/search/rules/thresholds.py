"""The constants of the adaptive rule, with their reasons. docs/guide/selecting.md states it."""

# The pilot

# Divided by the number of terms, the level at which one enters the pilot. It is not `alpha`, so
# that the forms are the same at every `alpha`.
PILOT_LEVEL = 0.05
# The pilot leaves at least this fraction of the rows as residual df, from which the scale comes.
MIN_RESIDUAL_FRACTION = 0.5
# Interactions replace the scale and theta of the additive pilot if they leave less than this
# fraction of its residual variance. A smaller change rarely alters a selection, and costs new fits.
MAX_INTERACTION_VARIANCE_RATIO = 0.9
# The pilot of a larger table reads a sample of rows. These many still detect a curve that explains
# 0.1% of the variance. The cell limit keeps the spans of all columns within about 200 MB.
MAX_PILOT_ROWS = 20_000
MAX_PILOT_CELLS = 2_000_000
# Counts keep the Poisson family unless Pearson's statistic rejects it at this level.
OVERDISPERSION_LEVEL = 0.01
# A fixed scale or theta is a parameter of the selected model, and is known to fewer digits.
PARAMETER_DIGITS = 4

# Forms

# The basis size of a small smooth: enough for one turning point and one inflection.
SMALL_K = 4
# A large smooth has this multiple of k.
LARGE_K_FACTOR = 2
# The level of a lack-of-fit test. At 0.001, real curves were missed; at 0.05, noise would often
# get a second chance as a smooth.
LACK_OF_FIT_LEVEL = 0.01
# A large basis raises concurvity the most, so it needs stronger evidence.
LARGE_SMOOTH_LEVEL = 0.001
# With fewer rows for each function of a basis of k, chance alone gives it a high concurvity.
MIN_ROWS_PER_FUNCTION = 20
# Terms that overlap more cannot share a model under the default max_concurvity. It is a constant,
# so that evaluations are valid under every limit.
MAX_CONTEXT_OVERLAP = 0.5
# Above this skewness, a few rows have most of a line's leverage.
MIN_LOG_SKEWNESS = 1
# A column whose values up to this quantile have at most this skewness, the usual limit of
# approximate symmetry, is skewed only by outliers. A logarithm would compress a curve in the rest.
BULK_QUANTILE = 0.99
MAX_SYMMETRIC_SKEWNESS = 0.5
# With more levels, their variance can be estimated well enough to shrink them.
MAX_UNSHRUNKEN_LEVELS = 5
# The usual minimum of events for each coefficient, below which a Wald test is unreliable.
MIN_INFORMATIVE_ROWS = 10
# mgcv cannot standardize a penalized slope, whose column loses precision beyond this magnitude.
MAX_SHRUNKEN_MAGNITUDE = 1e4

# Fits

# A N(0, 1) prior on each standardized coefficient of a binomial model. It is worth about four rows,
# so it matters only near separation, where it keeps estimates and tests finite.
PRIOR_PRECISION = 1.0
# Rows times groups squared. Above it, one ML fit with a random intercept takes several seconds.
MAX_GROUP_EFFECT_COST = 1e8

# Numerical tolerances of the pilot

# The Gram matrix of unit columns resolves no smaller eigenvalue.
SPAN_RANK_TOLERANCE = 1e-12
# A direction with a smaller fraction of its information left is already in the model.
NEW_DIRECTION_TOLERANCE = 1e-6
# Relative to the mean weight. It makes collinear terms solvable, and changes no test.
GLM_RIDGE = 1e-9
# The relative decrease of the deviance at which a fit stops: 0.002 at a deviance of 20,000.
GLM_TOLERANCE = 1e-7
# In mean deviances of a row. The predicted effect of a smaller step is accurate to about 0.01.
MAX_LAST_STEP = 0.1
# Coefficients that diverge under separation reach that tolerance in about 20 iterations.
MAX_GLM_ITERATIONS = 50
# If the predicted decrease shrinks by less than this factor, the information is out of date.
MIN_DECREMENT_RATIO = 20
# Relative to the null model's scale. In an exact fit, smaller residuals come from GLM_RIDGE.
MIN_RELATIVE_SCALE = 1e-9
