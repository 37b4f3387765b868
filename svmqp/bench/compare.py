"""One problem through every solver, on one split or several, summed up as rows."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from statistics import fmean, median

import numpy as np
from sklearn.metrics import precision_recall_fscore_support

from svmqp.bench.contenders import Task
from svmqp.bench.findings import Report, Row
from svmqp.bench.trials import Trial, measure, regressions


def compare(
    report: Report, features: str, splits: Sequence[Task], runs: dict[str, int]
) -> list[Trial]:
    """Add a row for each solver in `runs` to `report`, and any regression on any split.

    Returns the trials of "smo", or none if it gave no model.
    """
    trials = [measure(task, runs) for task in splits]
    truth = [task.y_test for task in splits]
    libsvm = [split["libsvm"] for split in trials]
    rows = []
    for solver in runs:
        own = [split[solver] for split in trials]
        row = blank_row(report, features, solver, splits)
        row = replace(row, stopped=_first(trial.stopped for trial in own))
        if _all_gave_a_model(own):
            row = _against_libsvm(_audited(scored(row, own, truth), own), own, libsvm)
            if splits[0].y_own is not None:
                row = replace(
                    row, accuracy_handwriting=fmean(own[0].predicted_own == splits[0].y_own)
                )
        rows.append(row)
    report.rows += _with_shortfalls(rows)
    for number, split in enumerate(trials, start=1):
        where = row.problem + (f", split {number}" if len(splits) > 1 else "")
        report.failures += [f"{where}: {fault}" for fault in regressions(split)]
    smo = [split["smo"] for split in trials]
    return smo if _all_gave_a_model(smo) else []


def blank_row(report: Report, features: str, solver: str, splits: Sequence[Task]) -> Row:
    """A row that says what was run, and has no figures yet."""
    return Row(
        experiment=report.experiment,
        data=report.data,
        features=features,
        solver=solver,
        kernel=splits[0].kernel,
        C=splits[0].C,
        n_train=len(splits[0].y),
        n_test=len(splits[0].y_test),
        splits=len(splits),
    )


def scored(row: Row, trials: Sequence[Trial], truth: Sequence[np.ndarray]) -> Row:
    """`row` with median times, and with scores from the counts pooled over all splits."""
    actual, predicted = np.concatenate(truth), _predictions(trials)
    precision, recall, f1, _ = precision_recall_fscore_support(
        actual, predicted, average="binary", zero_division=0
    )
    return replace(
        row,
        fit_seconds=_fit_seconds(trials),
        predict_seconds=median(trial.predict_seconds for trial in trials),
        accuracy=fmean(actual == predicted),
        accuracy_first_50=fmean(actual[:50] == predicted[:50]) if len(trials) == 1 else None,
        precision=float(precision),
        recall=float(recall),
        f1=float(f1),
    )


def _audited(row: Row, trials: Sequence[Trial]) -> Row:
    audits = [trial.audit for trial in trials if trial.audit]
    return replace(
        row,
        status=_first(audit.status for audit in audits if audit.status != "optimal") or "optimal",
        n_support=round(fmean(trial.n_support for trial in trials)),
        dual_objective=fmean(audit.dual_objective for audit in audits),
        kkt_violation=float(np.max([audit.kkt_violation for audit in audits])),
    )


def _with_shortfalls(rows: list[Row]) -> list[Row]:
    """The best dual objective that has a certificate stands for the optimum."""
    certified = [row.dual_objective for row in rows if row.status == "optimal"]
    optimum = max(filter(None, certified), default=None)
    return [
        row
        if optimum is None or row.dual_objective is None
        else replace(row, shortfall=1 - row.dual_objective / optimum)
        for row in rows
    ]


def _against_libsvm(row: Row, trials: Sequence[Trial], libsvm: Sequence[Trial]) -> Row:
    if not _all_gave_a_model(libsvm):
        return row
    return replace(
        row,
        ratio_to_libsvm=_fit_seconds(libsvm) / _fit_seconds(trials),
        agreement=fmean(_predictions(trials) == _predictions(libsvm)),
    )


def _all_gave_a_model(trials: Sequence[Trial]) -> bool:
    return all(trial.audit is not None for trial in trials)


def _fit_seconds(trials: Sequence[Trial]) -> float:
    return median(trial.fit_seconds for trial in trials)


def _predictions(trials: Sequence[Trial]) -> np.ndarray:
    return np.concatenate([trial.predicted for trial in trials])


def _first(reasons: Iterable[str | None]) -> str | None:
    return next(filter(None, reasons), None)
