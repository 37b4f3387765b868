"""The regression check: did our solvers prove their answers, and match libsvm's?"""

from svmqp.bench.measure import Trial
from svmqp.bench.rows import NOT_SEPARABLE
from svmqp.bench.task import TOL

OURS = ("qp", "smo")


def regressions(trials: dict[str, Trial]) -> list[str]:
    """One line for each of our solvers that fell short on this task."""
    faults = {solver: _fault(trials[solver], trials["libsvm"]) for solver in OURS}
    return [f"{solver} {fault}" for solver, fault in faults.items() if fault]


def _fault(ours: Trial, libsvm: Trial) -> str | None:
    if ours.stopped == NOT_SEPARABLE:
        # That is a right answer, unless libsvm found a separator.
        return "called the rows not separable, but libsvm split them" if libsvm.separates else None
    if ours.stopped or ours.audit is None:
        return f"missed its certificate: {ours.stopped}"

    faults = []
    # Both tests are written so that a NaN fails them.
    if not (ours.audit.status == "optimal" and ours.audit.kkt_violation <= TOL):
        faults.append(
            f"missed its certificate: {ours.audit.status}, "
            f"with a KKT violation of {ours.audit.kkt_violation:.2e}"
        )
    if libsvm.audit is not None:
        mine, theirs = ours.audit.dual_objective, libsvm.audit.dual_objective
        if not mine >= theirs - TOL * abs(theirs):
            faults.append(f"has a worse dual objective than libsvm: {mine:.9g} < {theirs:.9g}")
    return "; ".join(faults) or None
