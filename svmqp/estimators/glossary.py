"""The descriptions that several estimators share, each written once.

A class's docstring describes what is its own, and `documented` fills in the rest.
"""

import inspect
import re
from typing import TypeVar

Class = TypeVar("Class", bound=type)

# A parameter's default comes from the constructor, and goes after its type.
PARAMETERS = {
    "kernel": """str or callable
    The function k(x, z) that measures how alike two rows are: "linear", "poly", "rbf", "sigmoid",
    "laplacian" or "chi2". With "precomputed", X holds its values. A function of your own takes
    two vectors, or two sets of rows and returns their matrix.""",
    "degree": """int
    The degree of the "poly" kernel.""",
    "gamma": """float, "scale" or "auto"
    How fast the kernel falls with distance. Larger lets the model bend more sharply. "scale"
    follows the spread of X: for "rbf" it is 1/(features · variance). "auto" is 1/features.""",
    "coef0": """float
    The constant in the "poly" and "sigmoid" kernels.""",
    "shrinking": """bool
    Accepted for scikit-learn's sake. The solver decides by itself.""",
    "probability": """bool
    Whether to calibrate `predict_proba` too. `predict` then gives the likeliest class.""",
    "tol": """float
    The largest violation of the optimality conditions that a pair of rows may be left with.""",
    "cache_size": """float or "auto"
    Megabytes for kernel values. "auto" is up to a quarter of the memory.""",
    "class_weight": """dict, "balanced" or None
    A factor on the weight of each class's rows. "balanced" makes all classes count alike.""",
    "verbose": """bool or None
    Whether to show progress. None shows it for a slow fit, on a terminal or in a notebook.""",
    "max_iter": """int
    The most solver iterations for each decision function; -1 for no limit.""",
    "decision_function_shape": """{"ovr", "ovo"}
    With over two classes, whether `decision_function` has a column for each class or each pair.""",
    "break_ties": """bool
    Whether the decision values break a tied vote. Otherwise the earliest class wins it.""",
    "random_state": """int, RandomState or None
    Seeds the folds of `probability`. None means 0.""",
    "solver": """{"auto", "qp", "smo"}
    "qp" is cvxopt, and "smo" is sequential minimal optimisation. "auto" takes the fastest route
    that is safe.""",
    "time_limit": """float or None
    Seconds after which the fit returns the model that it has, with a warning.""",
    "warm_start": """bool
    Whether to start from the last fit.""",
    "n_jobs": """int or None
    The number of threads. None is every core that this process is allowed.""",
}
SEARCH_PARAMETERS = PARAMETERS | {
    "gammas": """list of float or None
    The values of gamma to try. None is the six powers of four from 1/64 to 16, times "scale".""",
    "cv": """int, splitter or list
    A number of folds, any scikit-learn splitter, or pairs of training and test row numbers.""",
    "kernel": """str, callable or list
    One kernel, as for `SVM`, or a list of kernels to compare. Each gets its own grid.""",
}
LINEAR_PARAMETERS = PARAMETERS | {
    "C": """float
    The price of the loss. Smaller gives smaller weights.""",
    "dual": """bool or "auto"
    Accepted for scikit-learn's sake. The solver is chosen from the data.""",
    "tol": """float
    The relative duality gap at which each decision function is done.""",
    "fit_intercept": """bool
    Whether there is an intercept.""",
    "intercept_scaling": """float
    The intercept is the weight of one more feature, and this is that feature's value. Larger
    means less penalty on the intercept.""",
    "verbose": """bool, int or None
    Whether to show progress. With 0, it shows for a slow fit, on a terminal or in a notebook.""",
    "random_state": """int, RandomState or None
    Accepted for scikit-learn's sake. Every fit gives the same answer.""",
    "max_iter": """int
    The most rounds. Each scores all rows, and then works on those near the margin.""",
}

_OF_THE_INPUT = """n_features_in_ : int
    The number of features in the training data.
feature_names_in_ : ndarray of str
    Their names, if X was a data frame."""
_OF_EVERY_FIT = f"""certificate_ : Certificate
    The proof of how near the optimum the fit came.
fit_status_ : int
    0 if the fit reached `tol`, and 1 if not.
shape_fit_ : tuple of int
    The shape of the training data.
{_OF_THE_INPUT}"""
_OF_CLASSES = """classes_ : ndarray
    The classes, sorted.
class_weight_ : ndarray
    The factor that each class was given."""
_OF_A_KERNEL = f"""support_ : ndarray of int
    The numbers of the training rows that are support vectors, whose multipliers are not 0.
support_vectors_ : ndarray or sparse matrix
    Those rows.
n_support_ : ndarray of int
    How many support vectors there are; of a classifier, in each class.
dual_coef_ : ndarray or sparse matrix
    The coefficients in f(x) = Σ coefᵢ k(xᵢ, x) + b, with a column for each support vector.
intercept_ : ndarray
    The b of each decision function.
coef_ : ndarray or sparse matrix
    With a linear kernel only: the w in f(x) = w·x + b, with a row for each decision function.
n_iter_ : int or ndarray
    The solver's iterations; of a classifier, for each pair of classes.
history_ : list of ndarray
    For each decision function, a row (iterations, violation) for each round of the solver.
{_OF_EVERY_FIT}"""
ATTRIBUTES = {
    "input": _OF_THE_INPUT,
    "kernel": _OF_A_KERNEL,
    "classifier": f"""alpha_ : ndarray of shape (rows,)
    With two classes: the multiplier of each training row. It is 0 unless that is a support vector.
slack_ : ndarray of shape (rows,)
    With two classes: how far each training row falls short of its margin, max(0, 1 − y·f(x)).
margin_ : float
    With two classes: 1/‖w‖, the distance from the boundary to either margin.
probA_ : ndarray
    With `probability=True`: the slope of each pair's sigmoid, as in libsvm.
probB_ : ndarray
    Its offset.
{_OF_CLASSES}
{_OF_A_KERNEL}""",
    "classes": _OF_CLASSES,
    "linear": f"""intercept_ : ndarray
    The b of each decision function.
n_iter_ : int
    The most rounds that any decision function took.
{_OF_EVERY_FIT}""",
    "search": f"""best_params_ : dict
    The values with the best mean score. The first in the grid wins a tie.
best_score_ : float
    That score.
best_index_ : int
    Their place in `cv_results_`.
best_estimator_ : SVM or SVR
    The model with those values, fitted to all rows. It makes the predictions.
cv_results_ : dict
    Every cell's parameters, scores and rank, as in scikit-learn's `GridSearchCV`.
n_splits_ : int
    The number of folds.
on_edge_ : list of str
    The parameters whose best value is the smallest or the largest that was tried.
certificate_ : Certificate
    That of the best estimator.
n_iter_ : int or ndarray
    Its solver's iterations.
intercept_ : ndarray
    Its b.
coef_ : ndarray or sparse matrix
    Its w, if its kernel is linear.
{_OF_THE_INPUT}""",
}


def documented(kind: Class, parameters: dict[str, str] = PARAMETERS) -> Class:
    """In the class's docstring, the line "<parameters>" becomes every keyword parameter that it
    does not describe itself, and a line such as "<kernel attributes>" becomes those."""
    if kind.__doc__ is None:  # python -OO
        return kind
    text, constructor = inspect.cleandoc(kind.__doc__), inspect.getattr_static(kind, "__init__")
    shared = []
    for name, default in (constructor.__kwdefaults__ or {}).items():
        if f"\n{name} : " not in text:
            shown = repr(default).replace("'", '"')
            shared.append(f"{name} : " + parameters[name].replace("\n", f", default={shown}\n", 1))
    text = text.replace("<parameters>", "\n".join(shared))
    text = re.sub(r"<(\w+) attributes>", lambda line: ATTRIBUTES[line[1]], text)
    # `inspect` would look for the source in `__module__`, which is "svmqp" for the sake of pickles.
    source = f"Notes\n-----\nThe source is in `{constructor.__module__}`.\n\n"
    kind.__doc__ = text.replace("Examples\n---", source + "Examples\n---")
    return kind


def documented_search(kind: Class) -> Class:
    return documented(kind, SEARCH_PARAMETERS)


def documented_linear(kind: Class) -> Class:
    return documented(kind, LINEAR_PARAMETERS)
