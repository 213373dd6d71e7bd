"""The tuning constants of the search, with their reasons. The adaptive rule's are in `rules/`.

The first section is part of the rule, so it determines which subset is best. The others change
the running time, the subsets that are evaluated, or the diagnostics.
"""

from math import log

# The rule: growth of k

# The increment of k after a failed k-check, as in the paper.
K_STEP = 5
# The limit of that growth, which bounds the time of one fit.
MAX_K = 25
# A smooth with at least this many unused edf (k - 1 - edf) has no use for a larger basis.
MIN_UNUSED_EDF = 3
# The k-check is repeated for each smooth of each subset, so 0.05 would often increase k by chance.
K_CHECK_LEVEL = 0.01
# The defaults `subsample` and `n.rep` of mgcv's k.check(), whose p-values are reproduced exactly.
K_CHECK_MAX_ROWS = 5000
K_CHECK_PERMUTATIONS = 400
# An indicator with a higher worst concurvity is a linear combination of other terms.
ALIASED_CONCURVITY = 1 - 1e-9

# Bases and pruning

# The Gram matrix of all basis functions takes 3 GB at this number of columns.
MAX_COLUMNS = 1000
# A k-check that passes usually stops after its first batch of permutations.
K_CHECK_BATCH_SIZE = 25
# A discrete bam rounds a column with more distinct values to a grid of this size.
BAM_BIN_COUNT = 1000
# The surrogate enforces monotonicity at this many values, which resolves a basis of MAX_K.
MONOTONE_GRID_SIZE = 25
# A larger basis spans the initial one if its projection loses no more than this rounding error.
NESTING_TOLERANCE = 1e-9
# A proof ignores the concurvity of a smooth whose largest basis misses the current one by a larger
# sine. Below it, widening the limit by the error loses less pruning than ignoring the smooth.
MAX_NESTING_ERROR = 0.01
# mgcv's REML fit can use a direction with this relative singular value: 100 machine epsilons.
MGCV_RANK_TOLERANCE = 2.2e-14
# Makes a singular Gram matrix invertible. It lowers concurvity, so it cannot cause pruning. It also
# lowers the explained deviance, so a bound on the score must not use it.
RIDGE = 1e-9
# Added to max_concurvity when pruning: a subset at the limit costs one fit, and is never lost.
PRUNING_TOLERANCE = 1e-6

# The surrogate's solvers

# Two or three updates of the smoothing parameters usually converge.
MAX_SMOOTHING_UPDATES = 10
# Overlapping terms can oscillate, so updates after this many are half steps.
UNDAMPED_SMOOTHING_UPDATES = 3
# A change of edf that is negligible beside SCORE_TOLERANCE_EDF.
SMOOTHING_EDF_TOLERANCE = 0.03
# The range of smoothing parameters: from barely shrinking the roughest function of a basis to
# removing the smoothest.
MIN_SMOOTHING = 1e-4
MAX_SMOOTHING = 1e3
# The grid over that range is coarse, because its maximum is refined by interpolation.
SMOOTHING_GRID_SIZE = 24
# A light first penalty leaves every function enough edf to estimate its signal.
INITIAL_SMOOTHING = 0.01
# A larger penalty has the same effect on an orthonormal basis, and worsens the conditioning.
MAX_PENALTY = 1e8
# IRLS that needs more iterations or step halvings is near separation, where it does not converge.
MAX_IRLS_ITERATIONS = 12
MAX_STEP_HALVINGS = 10
# The relative error of the predicted deviance at which IRLS stops; enough to rank subsets.
CONVERGENCE_TOLERANCE = 1e-5
# A step may increase the deviance by this factor, because the penalties change between steps.
MAX_DEVIANCE_RATIO = 1.05
# On the scale of a log or logit link, a longer working residual only causes rounding errors.
MAX_WORKING_RESIDUAL = 100

# The surrogate's assumed errors. A subset within them of a limit is evaluated by mgcv.

# In units of the score cost of one edf.
SCORE_TOLERANCE_EDF = 1.5
# A factor of 2, on the log scale: the surrogate's Wald test is simpler than mgcv's.
LOG_P_VALUE_TOLERANCE = log(2)
# The "observed" and "estimate" measures depend on the approximate fit.
CONCURVITY_TOLERANCE = 0.05
# A fraction of min_gain: a gain is estimated without new smoothing parameters.
RELATIVE_GAIN_TOLERANCE = 0.15
# The two inputs of the decision to increase k: a term's edf, and a factor on the k-check's p-value.
EDF_TOLERANCE = 0.5
K_CHECK_TOLERANCE_FACTOR = 3
# Uncertain increases of k multiply. Beyond this many models, an mgcv fit is cheaper.
MAX_SIMULATED_MODELS = 12

# Strategies

# The number of runners-up in a summary. They are evaluated if they are within the margin of the
# best score; only the nearest is evaluated otherwise.
N_ALTERNATIVES = 3
ALTERNATIVE_SCORE_MARGIN = 0.02
# The incumbent is usually stable after this many linearizations, each of which reads all rows.
MAX_LINEARIZATIONS = 3
# Enough subsets to occupy the workers. It is independent of n_jobs, so the results are too.
EVALUATION_BATCH_SIZE = 8
# The budgets of one candidate queue, which bound its time when many subsets are nearly tied.
MAX_QUEUE_EVALUATIONS = 120
MAX_QUEUE_SIMULATIONS = 600
# An estimate costs the cube of the subset's size. With hundreds of noise columns, very many large
# subsets are marginally better. Beyond this total cost, no further subset is estimated, and only
# those that appear feasible are evaluated.
MAX_SURROGATE_COST = 2e7
# Moves are tried in order of estimated score, so later ones rarely improve a subset. A step stops
# after this many admissible moves, or after this many moves in all.
MAX_MOVES_ESTIMATED = 12
MAX_MOVES_CHECKED = 60
# A perturbation drops this fraction of a subset, so that local search does not simply undo it.
PERTURBATION_DROP_PROBABILITY = 0.2
# The intercept-only model has a true score of 0. A surrogate score above this threshold indicates
# an inaccurate linearization, typically near separation.
MAX_NULL_MODEL_SCORE = 0.4
# Fits near separation are slow, so forward selection requires a gain of this many edf a feature.
MIN_FORWARD_GAIN_EDF = 20
# No insignificant term gains this many edf, so such a gain with a large p-value means separation.
SEPARATION_GAIN_EDF = 50

# Interactions

# The screening orders pairs only approximately, and the limit on concurvity excludes some.
CANDIDATES_PER_INTERACTION = 3
MIN_INTERACTION_CANDIDATES = 6
# A pass forces each absent interaction into the incumbent, which is usually stable after two.
MAX_INTERACTION_PASSES = 3
# A fit with pairs has many smoothing parameters, and is slow. After the surrogate's optimum, mgcv
# fits at most this many of its neighbors, within this sum of rows * coefficients**2.
MAX_INTERACTION_EVALUATIONS = 6
MAX_INTERACTION_OPERATIONS = 1e7
# If mgcv rejects that optimum, this many neighbors are fitted regardless of their size.
MIN_INTERACTION_RETRIES = 2

# Branch and bound

# Batches start small, while a better subset may still prune others, and grow to occupy workers.
MIN_PROOF_BATCH_SIZE = 4
MAX_PROOF_BATCH_SIZE = 64
# After bounding this many combinations of k for one subset, an mgcv fit is cheaper.
MAX_BOUNDED_K_COMBINATIONS = 24
# Added to each bound. It far exceeds what rounding can subtract.
BOUND_MARGIN = 1e-6
# The dual bound drops rows outside its domain and solves again; after this many rounds it is 0.
MAX_DUAL_ITERATIONS = 30
# A bound on a larger span takes longer than it saves, and is too loose to prune.
MAX_BOUND_COEFFICIENTS = 1500
# The normal equations lose about the machine epsilon times the sum of the variance inflation
# factors, which must stay far below BOUND_MARGIN. Beyond this sum, a bound reads the rows.
MAX_TOTAL_INFLATION = 1e8
# The QR factorization of those rows takes 16 bytes a cell. A larger design gets no bound.
MAX_QR_CELLS = 3e7

# Diagnostics

# The fewest permutations that give the 99th percentile.
CONCURVITY_PERMUTATIONS = 100
PERMUTATION_QUANTILE = 0.99
# Tukey's outer fence. A permutation beyond it has paired two extreme rows, which is another cause.
OUTLIER_FENCE_IQR = 3
# Several terms are compared with their thresholds at once, so one may exceed its own slightly.
PERMUTATION_TOLERANCE = 0.05
# Permutations are skipped if concurvity exceeds that of Gaussian noise by more than this factor.
MAX_GAUSSIAN_THRESHOLD_RATIO = 2
# Concurvity that depends on more rows is a property of the columns.
MAX_EXTREME_ROWS = 5
# An extreme row contributes this fraction of an overlap, and as much as this many average rows.
EXTREME_ROW_FRACTION = 0.1
EXTREME_ROW_WEIGHT = 25
# Removing any rows lowers concurvity slightly, so they are a cause only above the first decrease.
# Above the second, they take precedence over chance.
MIN_CONCURVITY_DECREASE = 0.1
DOMINANT_CONCURVITY_DECREASE = 0.3
# A direction of an orthonormal basis with less variance is zero on the remaining rows.
MIN_DIRECTION_VARIANCE = 1e-8
# Whitening magnifies rounding errors, so identical terms need a larger ridge than RIDGE.
WHITENED_RIDGE = 1e-6
# Each diagnosis may need permutations, and every search ends with these.
MAX_BLOCKED_MOVES = 30
# For each size of group in an explanation: how many are measured from the bases before the choice
# becomes greedy, and how many of those mgcv fits.
MAX_MEASURED_GROUPS = 500
MAX_FITTED_GROUPS = 6
# A substitute recovers this fraction of a feature's gain, and reduces that gain by as much.
# Without the second condition, an unrelated feature that only fills max_features would qualify.
MIN_SUBSTITUTE_FRACTION = 0.25
# The cost of the limit takes one evaluation for each of this many excluded features, and at most
# two for a subset with up to this many more features, whose fit time grows with their square.
MAX_LIMIT_COST_FEATURES = 3
MAX_LIMIT_COST_ADDITIONS = 6
# Those after the first must keep the sum of rows * coefficients**2 within this: about a second.
MAX_LIMIT_COST_OPERATIONS = 2e7
# A lag-1 autocorrelation r multiplies the variance of a slowly varying feature's effect by
# (1 + r) / (1 - r). From here on that is over 1.5, and a test at 0.05 rejects over twice as often.
MIN_AUTOCORRELATION = 0.2
# Independent rows exceed this many standard errors in fewer than 1 in 10,000 searches.
MIN_AUTOCORRELATION_Z = 4
# The surrogate's residuals are approximate, so they are tested at this fraction of both thresholds.
AUTOCORRELATION_SCREEN_FACTOR = 0.75
# Rows are sorted by the target if it steps against its direction at most this often, relative to a
# random order. That includes a few sorted files in sequence; a noisy series reverses far more.
MAX_SORTED_REVERSAL_RATIO = 0.05
# Noise is not reported as separation unless its likelihood ratio has a p-value below this. It
# allows for a choice among MAX_COLUMNS features and their pairs.
SEPARATION_LEVEL = 1e-8
# On separated classes, MAX_IRLS_ITERATIONS leave less than this fraction of the null deviance.
SURROGATE_SEPARATED_DEVIANCE = 0.05
