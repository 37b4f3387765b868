"""What "auto" takes for the memory, in containers, jobs and workers, and what a fit takes."""

import sys

import internals
import psutil
import pytest
from toy_data import overlap, peak_bytes, run_python

import svmqp
from svmqp.runtime import hardware

MB = 2**20
NO_LIMIT_V1 = 2**63 - 4096
V1, V2 = "cgroup cgroup rw,memory", "cgroup2 cgroup2 rw"

# The lines of /proc/self/cgroup, the part of the tree that is mounted, its kind, and its files.
GROUPS = {
    "Slurm on version 1": (
        "5:cpu,cpuacct:/other\n4:memory:/slurm/uid_7/job_9/step_0/task_0\n0::/",
        "/",
        V1,
        {
            "memory.limit_in_bytes": NO_LIMIT_V1,
            "other/memory.limit_in_bytes": MB,
            "slurm/uid_7/job_8/memory.limit_in_bytes": MB,
            "slurm/uid_7/job_9/memory.limit_in_bytes": 200 * MB,
            "slurm/uid_7/job_9/step_0/memory.limit_in_bytes": 300 * MB,
            "slurm/uid_7/job_9/step_0/task_0/memory.limit_in_bytes": NO_LIMIT_V1,
        },
    ),
    "Slurm on version 2": (
        "0::/system.slice/slurmstepd.scope/job_9/step_0",
        "/",
        V2,
        {
            "system.slice/slurmstepd.scope/job_9/memory.max": 200 * MB,
            "system.slice/slurmstepd.scope/job_9/step_0/memory.max": "max",
        },
    ),
    "systemd's MemoryHigh": (
        "0::/user.slice/run.scope",
        "/",
        V2,
        {"user.slice/memory.max": 300 * MB, "user.slice/run.scope/memory.high": 200 * MB},
    ),
    "a container with its own namespace": ("0::/", "/", V2, {"memory.max": 200 * MB}),
    "a group in a container that sees the host's names": (
        "4:hugetlb,memory:/docker/abc/service",
        "/docker/abc",
        V1,
        {"memory.limit_in_bytes": 300 * MB, "service/memory.limit_in_bytes": 200 * MB},
    ),
    "a group outside the mounted part": ("0::/else", "/docker/abc", V2, {"memory.max": 200 * MB}),
}


@pytest.mark.skipif(sys.platform == "win32", reason="the paths are Linux's")
@pytest.mark.parametrize("case", GROUPS)
def test_the_least_limit_of_the_groups_around_us_counts(case, tmp_path):
    groups, root, kind, files = GROUPS[case]
    tree = tmp_path / "tree"
    for name, limit in files.items():
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).write_text(f"{limit}\n")
    (tmp_path / "cgroup").write_text(groups + "\n")
    (tmp_path / "mountinfo").write_text(
        f"27 1 8:1 / / rw - ext4 /dev/sda1 rw\n40 27 0:36 {root} {tree} rw shared:9 - {kind}\n"
    )
    assert hardware._shared_memory(tmp_path) == 200 * MB


def test_without_control_groups_the_memory_is_the_machines(tmp_path):
    assert hardware._shared_memory(tmp_path) == psutil.virtual_memory().total


def test_a_worker_process_takes_the_share_of_its_cores(monkeypatch):
    monkeypatch.setattr(hardware, "_cores", lambda: 8)
    monkeypatch.setattr(hardware, "_shared_memory", lambda: 320 * MB)
    for share, cores in ("2", 2), ("64", 8), ("0", 8), ("", 8), ("²", 8):
        monkeypatch.setenv("OMP_NUM_THREADS", share)
        assert (hardware.thread_count(None), hardware.cache_bytes("auto")) == (
            cores,
            cores * 10 * MB,
        )
    assert (hardware.cache_bytes(1.5), hardware.cache_bytes(1e9)) == (1.5 * MB, 320 * MB)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce these limits")
@pytest.mark.parametrize(("limit", "counter"), [("RLIMIT_AS", "vms"), ("RLIMIT_DATA", "data")])
def test_what_is_left_of_the_address_space_counts(limit, counter):
    code = f"""
        import mmap, psutil, resource
        from svmqp.runtime.hardware import cache_bytes, memory_bytes

        cache_bytes("auto")  # the limit comes after the first fit
        limit = psutil.Process().memory_info().{counter} + 400 * 2**20
        resource.setrlimit(resource.{limit}, (limit, limit))
        print(memory_bytes())
        data = mmap.mmap(-1, 200 * 2**20, mmap.MAP_PRIVATE)
        print(memory_bytes(), cache_bytes("auto"), cache_bytes(4000))
    """
    found = [int(number) / MB for number in run_python(code).stdout.split()]
    assert found == pytest.approx([400, 200, 50, 100], abs=3)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce this limit")
def test_a_fit_takes_only_the_address_space_that_it_needs():
    code = """
        import psutil, resource, svmqp
        from toy_data import overlap

        X, y = overlap(25000, 4, apart=2)  # all of K would take 2.5 GB in float32
        models = [svmqp.SVM(kernel=kernel, n_jobs=2) for kernel in ("rbf", "laplacian")]
        svmqp.SVM(n_jobs=2).fit(X, y).predict(X)  # compiling and starting threads take their own
        limit = psutil.Process().memory_info().vms + 600 * 2**20
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
        print(*(model.fit(X, y).certificate_.status for model in models))
    """
    assert run_python(code).stdout == "optimal optimal\n"


@pytest.mark.slow
@pytest.mark.parametrize("route", ["smo, shrinking", "float32, cached", "float32, then 64"])
def test_a_large_cache_is_not_reserved_ahead(route):
    X, y = overlap(10000, 4, apart=3)
    with internals.forced(route):
        peak = peak_bytes(lambda: svmqp.SVM(cache_size=4000, gamma=0.02, n_jobs=1).fit(X, y))
    assert peak < len(X) ** 2  # a quarter of K in float32


@pytest.mark.slow
def test_each_dask_worker_has_its_own_memory():
    distributed = pytest.importorskip("distributed")
    worker = {"n_workers": 1, "threads_per_worker": 2, "memory_limit": 800 * MB}
    with distributed.Client(host="127.0.0.1", dashboard_address=None, **worker) as client:
        assert client.submit(hardware.cache_bytes, "auto").result() == 100 * MB
        assert hardware.memory_bytes() > 800 * MB
