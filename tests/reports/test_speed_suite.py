"""The speed suite's audit, arithmetic and bookkeeping. Nothing here asserts a time."""

import json
import shutil
import sys
from collections import Counter

import pytest
import sklearn.svm

from benchmarks import __main__ as suite
from benchmarks import contest, data_sets, kkt_audit, peers, publishing
from benchmarks.workloads import GROUPS, WORKLOADS, Workload


def test_a_third_of_each_group_is_held_out_of_a_plain_run(capsys):
    def listed(*arguments):
        assert suite.main(["--list", *arguments]) == 0
        return Counter(line.split(":")[0] for line in capsys.readouterr().out.splitlines())

    plain, published = listed(), listed("--publish")
    assert {group: 3 * count / 2 for group, count in plain.items()} == published
    assert list(published) == list(GROUPS)
    assert listed("small", "^first: iris") == {"small": plain["small"], "first": 1}
    assert len({workload.title for workload in WORKLOADS}) == len(WORKLOADS)
    assert {workload.data for workload in WORKLOADS} <= set(data_sets.SETS)


@pytest.mark.parametrize(
    "workload",
    [
        Workload("wine"),
        Workload("wine", {"kernel": "precomputed"}),
        Workload("breast cancer", {"kernel": "linear"}),
        Workload("digits", {"nu": 0.2}, "NuSVC", rows=200),
        Workload("diabetes", {}, "SVR"),
        Workload("diabetes", {"nu": 0.3}, "NuSVR"),
        Workload("wine", {"nu": 0.2}, "OneClassSVM"),
    ],
    ids=lambda workload: workload.name,
)
def test_the_audit_finds_the_violation_at_which_libsvm_stopped(workload):
    X, y, *_ = data_sets.prepared(workload)
    kind = getattr(sklearn.svm, workload.estimator)
    models = [kind(tol=tol, **workload.parameters).fit(X, y) for tol in (1e-6, 0.1)]
    tight, loose = kkt_audit.violations(
        workload, X, y, [peers.solution("libsvm", model) for model in models]
    )
    assert tight < 2e-5
    assert 0.03 < loose < 0.1


@pytest.mark.parametrize(
    "workload",
    [
        Workload("breast cancer", {"C": 0.1, "penalty": "l1"}, "LinearSVC"),
        Workload("wine", {"C": 0.1, "loss": "hinge"}, "LinearSVC"),
        Workload("diabetes", {"C": 0.01, "epsilon": 0.2}, "LinearSVR"),
    ],
    ids=lambda workload: workload.name,
)
def test_the_audited_objective_is_the_one_that_scikit_learn_minimises(workload):
    X, y, *_ = data_sets.prepared(workload)
    models = [peers.estimator(name, workload).fit(X, y) for name in ("svmqp", "scikit-learn")]
    ours, theirs = (
        kkt_audit.linear_objective(workload, X, y, peers.weights(model)["weights"])
        for model in models
    )
    assert ours == pytest.approx(models[0].certificate_.primal_objective, rel=1e-9)
    assert theirs == pytest.approx(ours, rel=1e-4)


def test_a_linear_peer_that_is_far_from_the_optimum_does_not_count():
    race = contest.Contest(1, None, thorough=False)
    race.workload = GROUPS["linear"][0]
    race.results = {
        "svmqp": {"fit": 1, "objective": 100.02},
        "scikit-learn": {"fit": 4, "objective": 100},
        "multicore dual": {"fit": 2, "objective": 100.5},
        "Snap ML": {"fit": 0.1, "objective": 105},
    }
    assert race._cap("ReHLine") == 1.5 * 2 + 1
    entry = publishing.Entry(race.workload, race.results, {})
    assert (str(entry.ratio("fit")), entry.fault) == ("2x", "missed the optimum")


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        ({"fit": 9, "objective": 100}, {"fit": 5, "peer": "multicore primal, tol/4"}),
        ({"fit": 4, "objective": 100.005}, {"fit": 4, "peer": "ReHLine"}),
        ({"fit": 4, "stopped": "fit"}, {"fit": 4, "peer": "ReHLine", "stopped": "fit"}),
    ],
)
def test_a_linear_peer_is_tightened_until_it_is_as_good(other, expected, monkeypatch):
    race, runs = contest.Contest(1, None, thorough=False), {2: (3, 100.1), 4: (5, 100.009)}
    race.results = {
        "svmqp": {"fit": 1, "objective": 100},
        "multicore primal": {"fit": 2, "objective": 101},
        "ReHLine": other,
    }
    race.workload, race.running, last = GROUPS["linear"][0], ["multicore primal"], {}

    def ask(solver, method, options, figure):
        seconds, last["objective"] = runs[options["tighter"]]
        return seconds

    monkeypatch.setattr(race, "_ask", ask)
    monkeypatch.setattr(race, "_objective", lambda solver: last["objective"])
    assert race._equally_good() == expected


def test_the_published_means_count_every_workload_and_every_cap(tmp_path, monkeypatch, capsys):
    pytest.importorskip("matplotlib")
    shutil.copy(publishing.DOCS / "benchmarks.md", tmp_path)
    (tmp_path / "images").mkdir()
    monkeypatch.setattr(publishing, "DOCS", tmp_path)
    results = {
        "small: iris": {"libsvm": {"fit": 0.5}, "oneDAL": {"fit": 0.1, "missed": True}},
        "small: wine, kernel=linear": {"libsvm": {"fit": 8, "stopped": "fit"}},
        "small: no longer in the suite": {"libsvm": {"fit": 1000}},
    }
    file = tmp_path / "results.json"
    ours = {"svmqp": {"fit": 1}}
    file.write_text(json.dumps({key: {"solvers": ours | each} for key, each in results.items()}))
    assert suite.main(["--report", "--results", str(file)]) == 0
    page = (tmp_path / "benchmarks.md").read_text("utf-8")
    for text in page, capsys.readouterr().out:
        assert "| fit, all | 2 | 2x | 8x | 0.5x | small: iris |" in text
    assert "| wine, kernel=linear ‡ | 1,000 | over 8 s |  | >8x | >8x |" in page
    assert (tmp_path / "images" / "speed.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the suite runs on Linux")
def test_a_partial_run_beside_another_checkout_updates_only_its_workload(tmp_path):
    (tmp_path / "svmqp").mkdir()
    (tmp_path / "svmqp" / "__init__.py").write_text("from sklearn.svm import NuSVC as SVC")
    file = tmp_path / "results.json"
    file.write_text('{"small: digits, C=10": "kept", "small: iris": "replaced"}')
    arguments = ["small: iris", "--no-peers", "--against", str(tmp_path), "--results", str(file)]
    assert suite.main(arguments) == 0
    stored = json.loads(file.read_text())
    assert stored["small: digits, C=10"] == "kept"
    ours, theirs = stored["small: iris"]["solvers"].values()
    assert ours["violation"] < 1e-9
    assert min(ours["fit"], ours["predict"], ours["predict_one"]) > 0
    assert "'NuSVC' object has no attribute 'certificate_'" in theirs["failed"]
