"""A fitted model in a few lines of plain words."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from svmqp.training.machine import Machine

MOST_PAIRS = 45


class Text(str):
    """Shows as itself, without quotes, at a prompt or in a notebook."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)


def summary(estimator: Any, machines: Sequence[Machine]) -> Text:
    facts = {"model": " ".join(repr(estimator).split())}
    slack = np.concatenate([machine.slack for machine in machines] or [np.array([np.nan])])
    if np.isnan(slack).any():
        facts["support vectors"] = f"{len(estimator.support_)}; the model's file tells no more"
        return _lines(facts)

    # Slack is the multiplier of the bound α ≤ C: where there is none, that bound costs nothing.
    bounded = np.unique(np.concatenate([m.support[m.slack > 0] for m in machines]))
    total, certificate = len(estimator.support_), estimator.certificate_
    margins = [machine.margin for machine in machines]
    facts["margin 1/||w||"] = f"{min(margins):.6g}" + f" to {max(margins):.6g}" * (len(margins) > 1)
    facts["support vectors"] = (
        f"{total} of {estimator.shape_fit_[0]} rows: {total - len(bounded)} free (on the margin), "
        f"{len(bounded)} bounded (with slack)"
    )
    if hasattr(estimator, "C"):
        facts["C"] = _about_C(estimator.C, len(bounded))
    facts["status"] = f"{certificate.status}, by {certificate.solver}"
    facts["objective"] = (
        f"dual {certificate.dual_objective:.8g}, primal {certificate.primal_objective:.8g}, "
        f"relative gap {certificate.gap:.1e}"
    )
    facts["KKT violation"] = f"{certificate.kkt_violation:.1e} ({certificate.checked})"
    if 1 < len(machines) <= MOST_PAIRS:
        pairs = combinations(estimator.classes_.tolist(), 2)
        for (a, b), machine in zip(pairs, machines, strict=True):
            with_slack = np.count_nonzero(machine.slack)
            facts[f"{a!r} vs {b!r}"] = (
                f"margin {machine.margin:.4g}, {len(machine.slack) - with_slack} free, "
                f"{with_slack} bounded"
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
