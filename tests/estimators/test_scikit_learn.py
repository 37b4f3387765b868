"""scikit-learn's estimator checks, and its own tests of libsvm run on our classes."""

import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import sklearn.svm
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks
from toy_data import KINDS, blobs, environment

import svmqp

PLUGIN = f"""
import sklearn.svm, svmqp
for name in {[*KINDS, "LinearSVC", "LinearSVR"]}:
    setattr(sklearn.svm, name, getattr(svmqp, name))
"""

# The tests that may fail, as patterns of their names.
EXCLUDED = {
    "test_tweak_params": "private: it overwrites _dual_coef_",
    "test_svc_raises_error_internal_representation": "private: it overwrites _n_support",
    "test_svc_nonfinite_params": "wording: we name the cause, which is the scale of X",
    "test_libsvm_convergence_warnings|test_timeout": "wording: our warning has other advice",
    "test_negative_sample_weights_mask_all_samples": "wording: we name the argument and the row",
    "test_negative_weights?_.*": "on purpose: negative weights are refused",
    "test_bad_input": "on purpose: a model of dense data predicts sparse data too",
    "test_svc_invalid_break_ties_param": "on purpose: break_ties works with ovo",
    "test_svc_ovr_tie_breaking": "on purpose: predict and the scores count f = 0 as the same vote",
    "test_svr_errors": "on purpose: a kernel that returns one number is a k(x, z)",
    "test_custom_kernel_not_array_input": "on purpose: we ask for blocks, and it only does squares",
    r"test_n_iter_libsvm\[.*4-NuSVC.*": "on purpose: a nu whose margin is zero is refused",
    "test_linear_svm_convergence_warnings": "wording, and two of our rounds are enough there",
    "test_linearsvc_crammer_singer|test_crammer_singer_binary": "on purpose: that form is refused",
    r"test_linearsvc_parameters\[.*(True-l1-squared_hinge|False-l2-hinge).*": (
        "on purpose: dual makes no difference, so no value of it is refused"
    ),
    "test_probability_raises_futurewarning": "on purpose: probability=True stays",
    "test_svc_nusvc_probA_probB_deprecated": "on purpose: probA_ and probB_ stay",
}
WRITTEN_FOR = "1.9."


# Some checks have classes so unequal that no model with nu above 0.35 exists.
@pytest.mark.slow
@parametrize_with_checks(
    [
        *(svmqp.SVM(), svmqp.NuSVC(nu=0.35), svmqp.SVR(), svmqp.NuSVR(), svmqp.OneClassSVM()),
        *(svmqp.LinearSVC(), svmqp.LinearSVR()),
    ],
)
def test_an_estimator_check(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"])
def test_the_parameters_and_the_step_name_of_a_namesake(name, tmp_path):
    (X, y), theirs = blobs(), getattr(sklearn.svm, name)()
    ours = getattr(svmqp, name)(**theirs.get_params()).fit(X, y)
    assert make_pipeline(ours).steps[0][0] == make_pipeline(theirs).steps[0][0]
    svmqp.save(ours, tmp_path / "model")
    for model in ours, svmqp.load(tmp_path / "model"):
        assert type(model).__name__ == name
        assert not hasattr(model, "predict_proba")
        assert not len(getattr(model, "probA_", []))


@pytest.mark.slow
def test_the_tests_of_scikit_learn(tmp_path):
    folder = Path(sklearn.svm.__file__).parent / "tests"
    if not (folder / "test_svm.py").exists():
        pytest.skip("this build of scikit-learn has no tests")
    (tmp_path / "our_classes.py").write_text(PLUGIN)
    (tmp_path / "pytest.ini").touch()
    command = [sys.executable, "-m", "pytest", "-p", "our_classes", "-c", "pytest.ini"]
    command += ["--junitxml=report.xml", "--tb=short", "--pyargs"]
    command += ["sklearn.svm.tests.test_svm", "sklearn.svm.tests.test_sparse"]
    done = subprocess.run(
        command, cwd=tmp_path, env=environment(), capture_output=True, text=True, timeout=900
    )
    assert done.returncode in (0, 1), done.stdout + done.stderr

    ours = list(ElementTree.parse(tmp_path / "report.xml").iter("testcase"))
    failed = {
        case.get("name"): fault.text
        for case in ours
        for fault in case
        if fault.tag in ("failure", "error")
    }

    def matching(pattern):
        return {name for name in failed if re.fullmatch(rf"({pattern})(\[.*)?", name)}

    unexpected = {name: failed[name] for name in failed.keys() - matching("|".join(EXCLUDED))}
    assert len(ours) - len(failed) > 100
    if sklearn.__version__.startswith(WRITTEN_FOR):
        assert not unexpected, "\n\n".join(unexpected.values())
        assert [pattern for pattern in EXCLUDED if not matching(pattern)] == []
    else:  # another version has a few other tests of wording and deprecations
        assert len({name.split("[")[0] for name in unexpected}) <= 4, list(unexpected)
