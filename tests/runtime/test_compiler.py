"""The cache of machine code is never stale and never fatal, and other people's Numba is theirs."""

import ast
import shutil
import sys
from importlib import import_module

import pytest
from toy_data import PACKAGE, run_python

from svmqp.runtime import compiler

pytestmark = pytest.mark.slow

COMPILER = "from svmqp.runtime.compiler import compiled\n"
MODULES = {
    "tuned": "BASE = 1\n",
    "units": "from svmqp.tuned import (\n    BASE,\n)\nSCALE = 10 * BASE\n",
    "inner": COMPILER + "@compiled\ndef inner(x):\n    return x + 1\n",
    "outer": COMPILER
    + "from svmqp import units\nfrom svmqp.inner import inner\n"
    + "@compiled\ndef outer(x):\n    return units.SCALE * inner(x)\n",
    "unrelated": "",
}
FULL_DISK = """
import resource, signal
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (2048, 2048))
"""


class Install:
    """The compiler in a package of a few small modules, which a test may upgrade."""

    def __init__(self, folder):
        self.folder, self.package = folder, folder / "svmqp"
        unwanted = shutil.ignore_patterns("__pycache__")
        shutil.copytree(PACKAGE / "runtime", self.package / "runtime", ignore=unwanted)
        shutil.copy(PACKAGE / "__init__.py", self.package)
        for name, text in MODULES.items():
            (self.package / f"{name}.py").write_text(text)

    def upgrade(self, name, old, new):
        (self.package / f"{name}.py").write_text(MODULES[name].replace(old, new))

    def python(self, code, **environment):
        done = run_python(
            code,
            cwd=self.folder,
            PYTHONPATH=str(self.folder),
            PYTHONDONTWRITEBYTECODE="1",
            NUMBA_CACHE_DIR=str(self.folder / "cache"),
            **environment,
        )
        assert done.stderr == ""
        return done.stdout

    def run(self, first=""):
        """The loop's answer, and whether its code came from the disk."""
        code = "import svmqp.unrelated\nfrom svmqp.outer import outer\n" + first
        return ast.literal_eval(
            self.python(code + "\nprint((outer(1), any(outer.made._cache_hits)))")
        )


@pytest.fixture
def install(tmp_path):
    return Install(tmp_path)


def test_code_is_kept_until_something_in_it_changes(install):
    assert install.run() == (20, False)
    install.upgrade("unrelated", "", "x = 1")
    assert install.run() == (20, True)
    install.upgrade("inner", "x + 1", "x + 2")
    assert install.run() == (30, False)
    install.upgrade("tuned", "1", "2")  # a constant, two imports away
    assert install.run() == (60, False)


def test_a_program_that_runs_through_an_upgrade_leaves_no_old_code_behind(install):
    assert install.run("with open('svmqp/tuned.py', 'w') as f: f.write('BASE = 2')") == (20, False)
    assert install.run() == (40, False)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_a_full_disk_neither_stops_a_loop_nor_revives_old_code(install):
    install.run()
    install.upgrade("inner", "x + 1", "x + 2")
    assert install.run(FULL_DISK) == (30, False)
    assert install.run() == (30, False)  # what the full disk left is a truncated file
    assert install.run() == (30, True)


def test_damaged_and_unreadable_files_are_passed_over(install):
    install.run()
    inner, outer = sorted((install.folder / "cache").rglob("*.nbc"))
    saved = outer.read_bytes()
    outer.write_bytes(saved[:500] + bytes(1000) + saved[1500:])
    inner.unlink()
    inner.mkdir()  # which stops even the superuser
    assert install.run() == (20, False)
    assert install.run() == (20, True)


def test_each_signature_and_closure_has_its_own_code(install):
    factory = "def times(k):\n    return compiled(lambda x: k * x)\n"
    install.upgrade("unrelated", "", COMPILER + factory)
    code = "from svmqp.unrelated import times; print(times(2)(1), times(3)(1), times(2)(0.25))"
    assert install.python(code) == install.python(code) == "2 3 0.5\n"


def test_the_pause_is_explained_once_and_only_for_our_loops(install):
    code = """
        import io, sys, numba
        from svmqp.outer import outer

        class Terminal(io.StringIO):
            def isatty(self):
                return True

        sys.stderr = Terminal()
        numba.njit(lambda: 0)()
        print(sys.stderr.getvalue().count("compiling"), end=" ")
        outer(1), outer(1.0)
        print(sys.stderr.getvalue().count("compiling"))
    """
    assert install.python(code) == "0 1\n"
    assert install.python(code) == "0 0\n"


def test_loops_run_as_plain_python_on_request(install):
    code = """
        import numpy as np
        from svmqp.outer import outer
        print(outer(1), outer(np.float64(1e308)))
    """
    assert install.python(code, NUMBA_DISABLE_JIT="1") == "20 inf\n"
    assert not (install.folder / "cache").exists()


def test_the_quick_search_for_imports_finds_what_the_parser_does():
    files = {
        ".".join(("svmqp", *file.relative_to(PACKAGE).with_suffix("").parts)): text
        for file in PACKAGE.rglob("*.py")
        if "runtime.compiler import" in (text := file.read_text(encoding="utf-8"))
    }
    assert files
    for module in files:
        import_module(module)
        found = compiler._with_its_imports(module)
        for name in found:
            for node in ast.parse(compiler._source(name)).body:
                if isinstance(node, ast.Import | ast.ImportFrom):
                    assert not getattr(node, "level", 0), f"{name} has a relative import"
                    prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                    named = {prefix[:-1], *(prefix + alias.name for alias in node.names)}
                    ours = {n for n in named if n.startswith("svmqp") and n in sys.modules}
                    assert ours <= set(found)


def test_importing_changes_nothing_for_others():
    code = """
        import logging, os, random, signal, sys, threading, warnings
        import cvxopt.solvers, numba, numpy as np, pandas, sklearn.svm, threadpoolctl
        from numba.core import event
        from numba.experimental import jitclass

        def state():
            return repr([
                warnings.filters, os.environ, sys.path, sys.getrecursionlimit(), sys.excepthook,
                sys.stdout, sys.stderr, signal.getsignal(signal.SIGINT), threading.enumerate(),
                logging.root.handlers, logging.root.level, random.getstate(), np.geterr(),
                np.get_printoptions(), sklearn.get_config(), cvxopt.solvers.options,
                threadpoolctl.threadpool_info(),
                {kind: listeners for kind, listeners in event._registered.items() if listeners},
            ])

        before = state()
        from svmqp import *
        import svmqp.cli.main, svmqp.features, svmqp.testing
        assert state() == before

        @jitclass([("count", numba.int64)])
        class Counter:
            def __init__(self):
                self.count = 3

        lambdified = eval("lambda a: a + 1", {})  # as SymPy makes them: in no module
        print(Counter().count, numba.njit(lambdified)(1))
    """
    done = run_python(code)
    assert (done.stdout, done.stderr) == ("3 2\n", "")
