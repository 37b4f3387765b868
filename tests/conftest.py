import os
import socket
from pathlib import Path

import internals
import joblib
import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"
MOST_WORKERS = 4  # each loads TensorFlow, and compiles what the others have not yet


def pytest_xdist_auto_num_workers(config):
    """The whole suite is shared among the cores. Tests that you name run in this process."""
    whole = config.args_source == pytest.Config.ArgsSource.TESTPATHS
    return min(joblib.cpu_count(), MOST_WORKERS) if whole else 0


def existing(path):
    if not path.exists():
        pytest.skip(f"needs {path.name}, which is not part of the repository")
    return path


@pytest.fixture(scope="session")
def data_dir():
    """The folder with mnist/ and semeion/. Tests that ask for it are skipped without it."""
    return existing(Path(os.environ.get("SVMQP_DATA") or SHARED / "data"))


@pytest.fixture(scope="session")
def classic_hog_file():
    return existing(SHARED / "cases" / "classic_hog_6v4.npz")


@pytest.fixture
def large_beyond_200_rows(n, monkeypatch):
    """If the test's `n` is over 200, a fit goes as one of ten times as many rows would."""
    internals.tune(monkeypatch, internals.A_TENTH if n > 200 else {})


@pytest.fixture
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def offline(tmp_path, monkeypatch):
    """There are no data sets on the disk, and a download goes to a port of ours that refuses it."""
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        monkeypatch.setenv("SVMQP_MIRROR", f"http://127.0.0.1:{port.getsockname()[1]}")
        monkeypatch.setenv("SVMQP_CACHE", str(tmp_path / "cache"))
        monkeypatch.delenv("SVMQP_DATA", raising=False)
        yield


@pytest.fixture
def drawing():
    """matplotlib opens no window, and its figures are closed afterwards."""
    pytest.importorskip("matplotlib").use("agg")
    from matplotlib import pyplot

    yield
    pyplot.close("all")
