"""Every number that was found by measuring, with its unit and its reason.

None of them decides whether an answer is right: the certificate does that. Code reads them as
`tuning.NAME` each time, so that a test can set one to force a path.

A *cost* is counted in multiplications by BLAS in float32, of which a core does 45 in a nanosecond.
"""

# Precision

EXACT_ROWS = 2000  # up to here a fit runs in float64, and ends at the exact optimum
EXACT = 1e-12  # a violation that leaves the polish nothing to do
SHARP_ERROR = 1e-10  # rounding in g, below which a point with that violation is surely exact
BLURRED_ERROR = 1e-9  # rounding in g, above which a linear problem needs w and not just K
FLOAT32_MAGNITUDES = (1e-6, 1e6)  # of rows: beyond these, products leave float32's range
FLOAT32_EXPONENT = 100  # magnitude of a row, at which an exponent has three digits left
FAR_SHARE = 1 / 50  # of the rows: the farthest, whose sums can be made in float64 for little
FAR_RATIO = 2  # which is done if the largest magnitude is this many times that of the others,
FAR_MAGNITUDE = 8  # and over this, four times a typical row's
FLOAT64_EXPONENT = 1e3  # the same, at which it has ten left
FLOAT32_VECTORS = 64  # fewer support vectors than this predict no faster in float32

# The audit of a float32 gradient

AUDITS = 3  # before the fit goes on in float64
AUDIT_SPREAD_ROWS = 40  # recomputed in float64, evenly spread over the data
AUDIT_HEAVY_ROWS = 12  # and those with the largest kernel values, and with the largest terms
AUDIT_SAFETY = 3  # the sample's largest error is about 2.5 standard deviations; this makes it 7
AUDIT_VECTORS = 2048  # support vectors in one task of the audit
FLOAT32_SHARE = 0.95  # of tol that a float32 descent may use; its rounding gets the rest
HOPELESS_ERROR = 1 / 2.6  # share of tol: rounding of two rows this large leaves a descent no room

# Computing kernel values

CACHE_VALUES = 2**16  # float64 numbers that a core's cache holds with room to spare
OUTER_COST = 64  # of an exponential, and of storing one kernel value
PANEL_OUTER_COST = 24  # the same within a panel, which never leaves the cache
FUNCTION_COST = 256  # a guess for a kernel that the user wrote
LOOKUP_COST = 130  # of reading a kernel value from a scattered place
GATHER_SHARE = 1 / 4  # of a row: more of it is picked faster from a copy of the whole row
SPARSE_COST = 4  # of one entry in a sparse product
DIFFERENCE_COST = 8  # of one feature's term in a distance that is no matrix product
CACHING_COST = 64  # a cheaper float32 value is computed again faster than it is stored
DEAR_COST = 128  # a dearer value is copied, where we hold it, faster than it is computed
VERY_DEAR_COST = 512  # a dearer one is worth keeping even if it may not be asked for again
PASS_COST = 80  # of preparing one entry of X
READ_COST = 32  # of adding a cached value to the gradient
SHORTEST_READ = 1024  # values of a cached row that one task takes, so that they stream from memory
UNCOMPILED_ROW = 4096  # values: NumPy adds up shorter rows fast enough to spare compiling a loop
CACHE_GROWTH = 4  # room for this many times the rows, so that a third of them are ever copied
TILE_BYTES = 2**19  # of kernel values in one task: half of a core's cache
TILE_ROWS = 128  # and its height; BLAS wants four times both for dear values
TILE_COLUMNS = (64, 4096)  # the least that keeps BLAS busy; the most that stays in the cache
TILE_FEATURES = 2**22  # numbers of the columns' own rows that one tile may convert
MIRROR_COST = 80  # a dearer float64 value is copied from across the diagonal faster than computed
WIDE_ZEROS = 40  # entries of X for each non-zero, above which sparse products beat BLAS
WIDE_ENTRIES = 2**20  # a smaller sparse X is as quickly made dense
SPARSE_QUERY_ROWS = 16  # very sparse rows that are made dense together, on their own features
DIAGONAL_ROWS = 32  # rows in one call of a user's kernel, when only its diagonal is wanted
PREPARED_BYTES = 2**27  # a working copy of X may always take this much more than X

# Panels: float32 kernel values that skip the zeros

PANEL_FEATURES = 2**17  # the most: a panel takes 256 bytes for each
PANEL_SAMPLE = 61  # rows that choose the origin; a prime, so as not to beat with sorted data
PANEL_COMMON = 6  # a feature's smallest value is its origin if one row in this many has it
PANEL_ADVANTAGE = 36  # entries a row: what a panel saves on the exponential and the gradient
PANEL_SHARE = (128, 16)  # features, and least entries of a row, for one pass within L1 cache
PANEL_SHORT_ROW = 32  # entries: such a row reads so little that a larger block stays cached
PANEL_BLOCK_VALUES = (2**22, 2**19)  # in the panels of a block, for short and for long rows
PANEL_WRITE_ROWS = 16  # writing a panel costs as much as this many rows that read it
PANEL_GATHER_COST = 2**21  # rows that cost more to read are copied together once
PANEL_CACHED_ENTRIES = 2**18  # of a table: scattered rows of a larger one miss the cache
SCORED_VALUES = 2**21  # features of the rows in one task of a linear kernel's product

# Threads

TASK_COST = (1e7, 4e9)  # the least outlasts waking a thread; the most is short enough for Ctrl-C
FIRST_TASK_COST = 3e7  # outlasts starting one
THREADED_PAIR_ROWS = 400  # cvxopt is done with a smaller pair before a second thread can help
WORKSPACE_BYTES = 2**25  # the most that a thread reserves before it needs it, or keeps afterwards
SPARE_WORKSPACES = 2  # threads' worth of them that are kept
UNTHREADED_COST = 2**18  # OpenBLAS keeps a cheaper product on one thread
CONVERTED_VALUES = 2**18  # entries of X in one task that converts or checks them

# A GPU. These are reasoned, and not measured; the first two bound its memory.

DEVICE_BYTES = 2**31  # of rows that stay there, for all fits and models; others are sent each time
DEVICE_TILE_VALUES = 2**24  # in one array: enough to outlast the calls that start the work
DEVICE_TILE_ROWS = 2048  # queries in a tile: those of a usual round, so that each row is read once
DEVICE_COPIED_VALUES = 2**24  # of the caller's array at a time, which may take a second copy there
DEVICE_PROBE_ROWS = 256  # of a product that is large enough for tensor cores to take it

# A cluster

CLUSTER_COST = 1e11  # two seconds of one core: a cheaper job does not repay sending its data
SENDING_COST = 4000  # of one entry of X, on a network of a few gigabits a second
MESSAGE_VALUES = 2**21  # entries of X in one task: the scheduler holds a copy for each
SHARDED_ROWS = 30_000  # with fewer, the blocks, which stay here, outlast what the workers can save
SHARDED_PAIRS = 3  # the most: more of them gain more from a worker each
SHARDED_ROUND_COST = 1e9  # a cheaper round is over here before the workers have heard of it

# The working-set loop

HELD_VARIABLES = 512  # up to here all of K costs less than the rounds that would spare part of it
HELD_COST = 2**28  # and so does a K that is this cheap
LAZY_VARIABLES = 2048  # the same for a K whose rows SMO computes as it needs them
ALL_FREE = 4096  # up to here a block takes all free variables, which spares many rounds
MOST_FREE = 2048  # that it takes of more
FIRST_VIOLATORS = 128  # in a block, of those that would rise and of those that would fall
FEWEST_VIOLATORS = 64  # fewer make rounds too short for their overhead
MOST_VIOLATORS = (128, 256, 512)  # if the block is factorised, computed in full, or on demand
MOST_VIOLATORS_WHEN_SLOW = 1024  # what those double towards while progress is slow
VIOLATORS_PER_FREE = 1 / 3  # that a factorised block may take beyond that
NEAR_VIOLATORS = 32  # variables that join a block though they do not violate yet
SPREAD_SHARE = (0.1, 0.8)  # the least and the most of the violators that are not the worst
WORST_FREE_SHARE = 1 / 4  # of a block's free variables, where it cannot take them all
COARSE_DEPTH = 1 / 8  # of the violation, left in a block while other rows will pull it away
FINE_DEPTH = 1 / 200  # and when few others violate
MANY_VIOLATORS = 4096  # so many take several rounds, and their typical pull is a safe guide
NOISY_DEPTH = 1 / 3  # left in a block then; at a half, the rounds become too many
TYPICAL_REACH = 2  # times the typical pull: of the rows that will move, one in 30 is farther
WEAK_PULL = 0.06  # of the violation: a row that pulls less would not move in such a block
ROUND_OVERHEAD = 10**6  # kernel values that take as long as a round's Python
TOLERANCE_SHARE = 0.6  # of the tolerance that an engine aims at, which often saves a round
PATIENCE = 12  # rounds in which the violation should halve
SETTLED_VARIABLES = 64  # fewer changes of bound in that many rounds mean that the engine is stuck
SHRINK_AFTER = 2  # rounds, before which the margin has not taken shape
SHRINK_DISTANCE = 16  # times the tolerance: nearer than this, the end comes sooner without
EARLY_SHRINK_DISTANCE = 4  # the same among many violators, for the violation then falls slowly
SHRINK_VIOLATION = 1  # half that of a classifier at α = 0; above it, only many violators are shrunk
EARLY_SHRINK_DEPTH = 1 / 32  # of the violation, left among those until the rest is looked at
SHRINK_SHARE = 0.3  # of the variables: shrinking to more saves less than it costs
RECOMPUTE_RATIO = 2  # how much more may have been added to g than it now holds
GAP_SHARE = 1 / 2  # of a fit's time, that closes the duality gap; the rest lowers the violation
GRACE_SECONDS = 0.25  # past `time_limit`, in which a fit may still make its model usable

# Engines

SMO_STEPS = (20_000, 1 / 4)  # a block of n gets a + b·n² steps: then the QP engine is cheaper
SMO_STEPS_PER_VARIABLE = 3  # in a large block, after which a smaller one is cheaper
SMO_CALL_VALUES = 2**26  # kernel values that SMO reads between two looks at Ctrl-C
QP_ACCURACIES = (1e-4, 1e-9)  # four digits usually tell the polish which bounds hold
QP_FIRST_POLISH = 30  # steps that it gets after those four digits
QP_START = 0.3  # every α, in units that make the answer about 1
QP_ITERATIONS = (6, 80)  # the fewest that give a usable point; the most that ever help
QP_NEAR = 0.5  # a violation below which most rows have found their bounds, so QP is quick
AT_BOUND = 0.1  # share of its range within which an α may be put on a bound that cvxopt calls tight
PRIMAL_ACCURACY = 1e-8  # cvxopt's, enough to tell which rows are on the margin
PRIMAL_FEATURES = 2000  # the most: a step costs their square for each row
PRIMAL_TASK_FEATURES = 32  # with more, a task keeps its rows: BLAS gains more than the cache
TALL_ROWS = (1000, 10)  # the least, and for each feature, at which finding w itself beats SMO
TALL_FEATURES = 500  # the most at which Newton's method does, whose steps cost their square
PRIMAL_EASY_FEATURES = 64  # and cvxopt on the primal, whose steps are dearer still
TALL_ROUNDS = 24  # of Newton's method, which then has cost about what cvxopt would
SCREENED_ROWS = 2000  # near the margin that cvxopt gets at least
SCREENING_SAMPLE = 4  # one row in this many gives the rough plane
SCREENING_MISSES = 1 / 8  # share of the band: more rows on the wrong side, and it is widened
LOW_RANK = 200  # the most features that a kernel is factorised into
LOW_RANK_VALUES = 2**25  # and the most numbers in them
POLISH_FREE = (2000, 500)  # variables, in a fit that is to be exact and in one that need not be
POLISH_STEPS = (50, 4)  # a block of n gets a + b·n: each variable may meet a few bounds
POLISH_FLOPS = 3e10  # about a second
STALLS = 3  # refinements, or a stack's rounds, that may come to nothing
ROUNDING_CAUTION = 16  # our bound on the rounding in g is about this many times the real error
LOCAL_ATTEMPTS = 8  # turns of SMO and the polish on an indefinite kernel
POLISHED_SMO = 1 / 100  # of tol: a finer SMO leaves the polish fewer bounds to find
CONVEXITY_ROWS = (32, 1000)  # that a kernel is tested on, first and last; the cost is their cube
SEPARABILITY_COST = 2**29  # rows times features squared: NNLS cannot be interrupted
DENSEST_ROWS = 1100  # neighbours that are tried once, for an RBF's rank on them is then lower
DENSEST_SECONDS = 3  # that this may take
SEPARABILITY_BLOCK = (2048, 256, 0.1)  # free variables, violators and their spread, for a last try
NU_RESOLUTION = 1 / 50  # of a nu margin: the violation that leaves it sharp
NU_REFINEMENT = 1 / 100  # of tol, each time that it does not
NU_FINEST = 1e-6  # of tol
NU_PROGRESS = 1 / 2  # of the violation: if a finer tolerance leaves more, a third would not help

# Stacks: small problems that one compiled call solves

STACK_ROWS = 2000  # the most in one problem
SHARED_ROWS = 10_000  # the most in one K for all pairs of classes: beyond, its rows are too long
STACK_ENTRIES = 2**17  # variables of all problems: more, and classes go in tiles
TILE_CLASSES = 6  # in a tile of larger ones, so that a job's Python serves several pairs
TILE_CLASS_ROWS = 384  # rows in a tile of classes: two tiles' kernel stays in the cache
HARMLESS_PADDING = 8  # rows by which a class may be over twice the smallest of its tile
STACK_COST = 10_000  # of solving, for each variable: it decides whether threads share a stack
STACK_CALL_TIME = 5e7  # nanoseconds of solving between two looks at Ctrl-C
STACK_REACH = 0.5  # of the violation: a variable this near to violating stays in play
HOPELESS_NOISE = 1e-3  # rounding in g that leaves a problem to the loop
FETCH_ROWS = (8, 32)  # the fewest that a problem asks for at once: of many, and of one alone
FETCH_GROWTH = 0.5  # and the most, as a share of those that it has
FETCH_REACH = 0.05  # of the violation: a variable this near to violating may have its row fetched
FETCH_ALL_SHARE = 0.5  # of the rows: if more are wanted at first, all of K is computed
FETCH_ALL_VARIABLES = 256  # among many problems this small, some one needs nearly every row
FETCH_COST = 5e6  # of a round trip for more rows; cheaper remaining rows come along at once
SMO_DIGITS = 1e-4  # of the violation: what float32 can leave in one round
SMO_ROUND = (100, 2)  # a block of n gets a + b·n steps, and is then shrunk again
SHRINKABLE = 256  # variables beyond twice the free ones: so many repay shrinking again soon,
SHRINK_DEPTH = 1 / 16  # which is at this share of the violation
ROUND_TIME = 1000  # nanoseconds of a round, beside its passes over the variables
STEP_TIME = 60  # nanoseconds of a step, beside its passes over the variables
VARIABLE_TIME = 0.7  # nanoseconds of an SMO step, for each variable
PASS_TIME = 4  # and of surveying one
UPDATE_TIME = 1 / 4  # and of adding one kernel value to its g
MISSING_PULL = 1 / 4  # of the violation: a variable that pulls harder must have its row
ACTIVE_SET_OVERRUN = 8  # times its expected time that the active-set method may take
FACTORISATION_TIME = (300, 1 / 100)  # nanoseconds for n variables: a + n² + b·n³
ACTIVE_SET_PASSES = 3  # the steps that it is expected to take
ACTIVE_SET_FREE = 2048  # the most free variables that it factorises
ACTIVE_SET_ROOM = 128  # more free variables than at its start
FEWEST_DIGITS = 1 / 16  # that a round of SMO is credited with, for the violation is erratic
SETTLED_VIOLATION = 0.04  # of the span of the decisions: below this the free set is about right
FEW_FREE = 128  # variables, for which the active-set method takes over there
SMO_FIRST = 1  # before that, SMO gets this many times the active-set method's expected time
ENTERING = 8  # variables that the active-set method frees at once

# Linear problems, solved through w

ENTRY_COST = (12, 32)  # of one entry of a row in a compiled product: dense, and sparse
ROW_COST = 400  # of finding a row, and of its multiplier
SHARED_PASS = (4, 3)  # functions, from which one product scores them all: dense, and sparse
PARTIAL_SUMS = 8  # the most tasks in a sum over rows, for each has a whole result of its own
PARTIAL_SUM_COST = (400, 2000)  # the least of such a task, for each entry of a vector or a matrix
BATCH_FUNCTIONS = (64, 8)  # that keep in step: enough for BLAS; a cache line of sparse weights
BATCH_VALUES = 2**25  # the most that their vectors and Hessians may hold
EXACT_ENTRIES = 2**13  # of X: so small a fit goes on past tol, which costs it a step or two,
EXACT_GAP = 1e-15  # to this relative gap, or as near as rounding allows
UNSCALED = 1e4  # an entry of wide X that leaves K too few digits of the others' part
FIRST_OTHERS = 2  # rows of the larger class in the first round, for each of the smaller,
FIRST_ROWS = 500  # and at least so many
# Times the typical violation: a row this near to violating is worked on. For the hinge, and for a
# squared loss, whose rows come in gently.
LINEAR_REACH = (1, 1 / 4)
LINEAR_FADING = 1 / 4  # of that reach, which the next round has at least
LINEAR_DEPTH = 1 / 100  # of the gap, that a round leaves among its own rows
LINEAR_PATIENCE = 4  # rounds in which neither objective improves, before rounding is blamed
DESCENT_PASSES = 50  # the most in a round, counted in visits to all of its rows
DESCENT_RATE = 4  # passes that it is expected to need on tall data, for each unit of 1 + 2C·‖z‖²
DESCENT_PRELUDE = (40, 4)  # passes: what Newton's method must then cost, and what descent gets
DESCENT_FEWEST = 10  # passes that Newton's method must cost, for descent to be tried at all
DESCENT_HOPELESS = 1e-3  # of the gap: if a round leaves the dual below this, it gives up
DESCENT_BIAS = 1 / 50  # square of its constant feature, as a share of the mean ‖x‖²
DESCENT_RUNS = (2048, 32)  # of rows that a shuffle keeps together: the fewest, and their length
ROWS_AHEAD = 2  # that it asks the memory for
NEWTON_FEATURES = 3000  # the most for which the Hessian is held: 72 MB
NEWTON_WORK = (1, 6, 20)  # of a whole run: in Hessians of all rows, in width³, and in passes
CONJUGATE_PASSES = 400  # that a whole run is expected to take without the Hessian
NEWTON_STEPS = 20  # the most in a round
NEWTON_CENTRED = 1 / 10  # of what is left: a step that gains less lets the centre move
NEWTON_SHARPNESS = 0.5  # the most σ at the start of a round, in cost over the rms of new slack
NEWTON_LEAST_SHARE = 1e-6  # of that, if no β is more of its cost
NEWTON_SHARPENING = 3  # of σ, each time; more makes the next steps short
NEWTON_NOISE = 1e-4  # the most that σ may make of the rounding in f, in Σ βz
NEWTON_FLOAT32 = 1e7  # the largest trace of a Hessian whose I outweighs the rounding of float32
NEWTON_CANCELLATION = 1e-6  # of a diagonal entry: if less is left, the Hessian is summed anew
CONJUGATE_STEPS = 200  # the most for one Newton step
CONJUGATE_DEPTH = 1e-3  # of the squared residual, at which they stop
LINE_STEPS = 40  # the most in a line search: bisection has then found twelve digits
LINE_DEPTH = 1 / 100  # of the first slope: what a line search may leave, or must gain
LASSO_ENTERING = (200, 1 / 5)  # features that a step may bring in: at least, and for each row
LASSO_GROWTH = (3, 1.3)  # of C in a step; the second if there is a weight for every other row
LASSO_EARLY_STEPS = 4  # the most in a round, while C grows
LASSO_DAMPING = 1e-9  # share of the Hessian's diagonal that is added to it
LASSO_SWEEPS = 30  # of coordinate descent in one step, at most
LASSO_DEPTH = 1 / 30  # of the first sweep's gain: one that gains less is the last
LASSO_SETTLED = 1 / 10  # of the weights: if no more signs change, the linear system takes over
LASSO_FACTORISED_COST = (2**32, 2**28)  # the most for solving that system exactly: dense, sparse
LASSO_CONJUGATE_DEPTH = 1e-4  # of its squared residual otherwise; deep, for a step copies columns

# Samples, in a fit with a time limit

SAMPLE_ROWS = 500  # the fewest: a smaller fit takes hardly less time
SAMPLE_CLASS_ROWS = 2  # of each class, however rare, in every sample
SAMPLE_GROWTH = 4  # of the rows each time, so that all samples cost a fifteenth of the whole fit
SAMPLE_REACH = 6  # times a sample's rows: the most whose time can be foreseen from its own
SAMPLE_LEAST_GROWTH = 1.15  # a sample that has grown by less predicts no better
SAMPLE_TIME_SHARE = 0.7  # of the time that is left, which a sample is planned to take
SHORTEST_FIT_SECONDS = 1e-3  # which a coarse clock may take for none
TELLING_SECONDS = 0.03  # a shorter fit is largely overhead
TIME_POWERS = (1, 2, 3)  # of the rows, as which a fit's time grows: least, usually, and most
USEFUL_GAP = 0.1  # a stopped fit with this relative duality gap predicts as well as at its end

# Probabilities

CALIBRATION_FOLDS = 5  # as in libsvm
CALIBRATION_TOL = 0.05  # decisions this close are as good as exact for fitting two numbers
CALIBRATION_SPARE_ROWS = 32  # of each class that may step in, beyond half the support vectors

# Cross-validation

FEW_FOLDS = 10  # up to here each fold remembers its solution at the last C
SEARCH_VARIABLES = (4096, 8192)  # whose whole K is kept, for cheap and for dear kernel values
SEARCH_CHEAP_FEATURES = 32  # the most at which a value counts as cheap
SHARED_DISTANCE_FEATURES = 200  # with fewer, a distance is as quickly computed as read

# Prediction

COMPILED_PREDICTION = 2**19  # kernel values: fewer would not repay loading compiled code
FLOAT32_PREDICTION = 2**15  # and fewer than this would not repay preparing float32 rows
UNCOMPILED_ROWS = 32  # fewer are always predicted without it, so that a service starts at once
PREDICTED_ROWS = (8, 64)  # the fewest in a task: with very many functions, and otherwise
PREDICTED_DECISIONS = 2**18  # the most in a task, so that they are reduced within the cache
PREDICTED_ENTRIES = 2**20  # and the most entries of X, which a task converts to float64
FEW_SAMPLES = 8  # fewer rows than this leave most of a panel's lanes empty
TYPICAL_FEATURES = 1000  # a guess at the most entries in a row of very many features
MANY_CLASSES = 64  # beyond this the functions are summed, and their votes counted, sparsely
SPARSE_W_ENTRIES = 2**25  # the most in all pairs' w of a sparse linear model
