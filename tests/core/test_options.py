import os
import subprocess
import sys
import threading
from contextvars import Context

import pytest
from support.checks import once

import markovcore as mc
from markovcore._core.threads import spread

WITHOUT_EXTENSION = """
import warnings, markovcore as mc, markovcore._kernels as kernels
kernels._is_built = lambda: False
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    for size in 10, 10**6, 10**6:
        mc.Distribution.uniform(3).sample(size)
        print(len(caught), end=" ")
print(mc.backend())
"""


def run(code, **variables):
    environment = {k: v for k, v in os.environ.items() if not k.startswith("MARKOVCORE")}
    done = subprocess.run(
        [sys.executable, "-c", code],
        env=environment | variables,
        capture_output=True,
        text=True,
        timeout=120,
    )
    return (done.stdout + done.stderr).strip()


def test_options_nest_and_restore(backend):
    with pytest.raises(ZeroDivisionError), mc.options(backend="python"), mc.options(threads=3):
        assert spread(lambda job: mc.backend(), 4, 1e9) == ["python"] * 4
        spread(lambda job: 1 / job, 4, 1e9)
    assert mc.backend() == backend


@pytest.mark.parametrize("bad", [{"backend": "c"}, {"threads": 0}, {"threads": 1.5}])
def test_bad_options(bad):
    with pytest.raises(mc.InputError, match=next(iter(bad))), mc.options(**bad):
        pass


def test_no_cache_crosses_backends():
    chain = mc.Chain([[0.5, 0.5], [0.5, 0.5]])
    for name in "native", "python":
        with mc.options(backend=name):
            chain.simulate(0, 5)
    tables = [table for table in chain._matrix._cache.values() if hasattr(table, "walk")]
    homes = {type(table).__module__.split(".")[2] for table in tables}
    assert homes == {"native", "fallback"}


def test_naming_the_default_backend_builds_nothing_again():
    def walk():
        with mc.options(backend=mc.backend()):
            chain.simulate(0, 5)

    chain, default = mc.Chain([[0.5, 0.5], [0.5, 0.5]]), Context()
    default.run(chain.simulate, 0, 5)
    built = list(chain._matrix._cache)
    default.run(walk)
    assert list(chain._matrix._cache) == built


@once
def test_environment():
    code = "import markovcore as mc; print(mc.backend()); mc.Distribution([1]).sample(10**6)"
    assert run(code) == "native"
    assert run(code, MARKOVCORE_BACKEND="python", MARKOVCORE_THREADS="1") == "python"
    assert "MARKOVCORE_BACKEND is 'fast'" in run(code, MARKOVCORE_BACKEND="fast")
    assert "MARKOVCORE_THREADS is 'all'" in run(code, MARKOVCORE_THREADS="all")


@once
def test_without_the_extension_the_first_large_job_warns():
    assert run(WITHOUT_EXTENSION) == "0 1 1 python"
    assert run(WITHOUT_EXTENSION, MARKOVCORE_BACKEND="python") == "0 0 0 python"


@once
def test_only_numpy_is_imported():
    code = """
import sys, markovcore as mc
chain = mc.Chain({0: {1: 1}, 1: {0: 1}})
chain.stationary(), chain.simulate(0, 9), chain.eigenvalues(), mc.pagerank(chain)
print({"scipy", "pandas", "networkx", "matplotlib", "tqdm"} & set(sys.modules))
"""
    assert run(code) == "set()"


@once
def test_the_solvers_load_only_when_they_are_needed():
    code = """
import sys, markovcore as mc
chain = mc.Chain([[0, 1], [1, 0]])
for call in lambda: chain.simulate(0, 9), chain.stationary:
    call()
    print("markovcore._algorithms.solver.elimination" in sys.modules, end=" ")
"""
    assert run(code) == "False True"


@once
def test_a_busy_pool_does_not_hold_up_another_caller():
    started, finished = threading.Barrier(3), threading.Event()

    def occupy():
        with mc.options(threads=2):
            spread(lambda job: (started.wait(60), finished.wait(60)), 2, 1e9)

    (other := threading.Thread(target=occupy)).start()
    started.wait(60)
    with mc.options(threads=2):
        assert spread(lambda job: job, 5, 1e9) == [0, 1, 2, 3, 4]
    assert other.is_alive()
    finished.set()
    other.join()


@once
def test_work_is_done_where_no_thread_can_start():
    code = """
import atexit, threading, markovcore as mc
def refuse(thread):
    raise RuntimeError("can't start new thread")
draw = lambda: mc.Distribution([0.5, 0.5]).sample(10**6, rng=0).sum()
threading.Thread.start, start = refuse, threading.Thread.start
alone = draw()
threading.Thread.start = start
atexit.register(lambda: print(draw() == alone))
"""
    assert run(code, MARKOVCORE_THREADS="2") == "True"


@once
def test_no_thread_is_awaited_while_python_ends():
    code = """
import numpy as np, markovcore as mc
class Late:
    def __del__(self, make=mc.Distribution.from_logits, logits=np.zeros(10**6)):
        print(make(logits)[0])
mc.Distribution.from_logits(np.zeros(1))
late = Late()
"""
    assert run(code, MARKOVCORE_THREADS="2") == "1e-06"
