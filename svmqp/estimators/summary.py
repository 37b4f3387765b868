"""A fitted model in a few lines of plain words."""

from itertools import combinations
from typing import Any

import numpy as np

from svmqp.model.fitted import Evidence
from svmqp.model.model import Model

MOST_PAIRS = 45


class Text(str):
    """Shows as itself, without quotes, at a prompt or in a notebook."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)


def summary(estimator: Any, model: Model, evidence: Evidence) -> Text:
    facts = {"model": " ".join(repr(estimator).split())}
    if estimator.certificate_.status == "unknown":
        facts["support vectors"] = f"{len(estimator.support_)}; the model's file tells no more"
        return _lines(facts)

    # Slack is the multiplier of the bound α ≤ C: where there is none, that bound costs nothing.
    bounded = np.flatnonzero(evidence.slack.any(axis=0))
    total, certificate = len(estimator.support_), estimator.certificate_
    margins = evidence.margin.tolist()
    facts["margin 1/||w||"] = f"{min(margins):.6g}" + f" to {max(margins):.6g}" * (len(margins) > 1)
    facts["support vectors"] = (
        f"{total} of {estimator.shape_fit_[0]} rows: {total - len(bounded)} free (on the margin), "
        f"{len(bounded)} bounded (with slack)"
    )
    if hasattr(estimator, "C") and not estimator.fit_status_:  # only the optimum can tell
        facts["C"] = _about_C(estimator.C, len(bounded))
    facts["status"] = f"{certificate.status}, by {certificate.solver}"
    facts["objective"] = (
        f"dual {certificate.dual_objective:.8g}, primal {certificate.primal_objective:.8g}, "
        f"relative gap {certificate.gap:.1e}"
    )
    facts["KKT violation"] = f"{certificate.kkt_violation:.1e} ({certificate.checked})"
    if 1 < len(margins) <= MOST_PAIRS:
        pairs = combinations(estimator.classes_.tolist(), 2)
        slacks = model.by_function(evidence.slack)
        by_pair = np.split(slacks.data, slacks.indptr[1:-1])
        for (a, b), margin, slack in zip(pairs, margins, by_pair, strict=True):
            with_slack = np.count_nonzero(slack)
            facts[f"{a!r} vs {b!r}"] = (
                f"margin {margin:.4g}, {len(slack) - with_slack} free, {with_slack} bounded"
            )
    return _lines(facts)


def _about_C(C: float | None, bounded: int) -> str:
    if C is None or np.inf == C:
        return "none: the margin is hard"
    if bounded:
        return f"{C:g} binds on {bounded} rows; a larger C would allow them less slack"
    return f"{C:g} never binds: any larger C, and the hard margin, give this same model"


def _lines(facts: dict[str, str]) -> Text:
    width = max(map(len, facts)) + 2
    return Text("\n".join(name.ljust(width) + text for name, text in facts.items()))
