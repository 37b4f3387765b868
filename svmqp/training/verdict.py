"""What to tell the user about a fit that fell short."""

from svmqp.problem.certificate import Certificate


def complaint(
    certificate: Certificate, tol: float, max_iter: int, time_limit: float | None
) -> str | None:
    """The cause and the remedy, or None if there is nothing to complain of."""
    resume = "Raise it, or fit again with warm_start=True to go on from here."
    advice = {
        "max_iter": f"The fit stopped at max_iter={max_iter}. {resume}",
        "time_limit": f"The fit stopped at time_limit={time_limit}. {resume}",
        "rounding": (
            "Rounding in float64 puts tol out of reach: the kernel values times the multipliers "
            "are too large. Scale the features (StandardScaler), lower C, gamma or degree, or "
            "raise tol."
        ),
        "stalled": (
            "The solver stopped making progress on this ill-conditioned problem. Scale the "
            "features (StandardScaler), or lower C."
        ),
    }.get(certificate.status)
    violation = certificate.kkt_violation + certificate.error_bound
    return advice and f"{advice} The KKT violation may be {violation:.2g}, against tol={tol:g}."
