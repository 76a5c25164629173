"""`nox` tests the oldest and the newest supported libraries; `nox --list` shows the other checks.

An interpreter that is not on the PATH is fetched from conda-forge, by micromamba.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import nox

nox.options.sessions = ["oldest", "newest"]
nox.options.error_on_missing_interpreters = True

PYTHON = "3.15"
NATIVE = {"MARKOVCORE_REQUIRE_NATIVE": "1"}
ROOT = Path(__file__).parent


def python(version):
    """The path of an interpreter, such as "3.15" or "3.15t"."""
    found = shutil.which(f"python{version}")
    if found and subprocess.run([found, "-V"], capture_output=True).returncode == 0:
        return found
    prefix = ROOT / ".nox" / f"python{version}"
    if not prefix.exists():
        package = "python-freethreading" if version.endswith("t") else "python"
        command = ["micromamba", "create", "-qyp", prefix, "-c", "conda-forge"]
        subprocess.run([*command, f"{package}={version.rstrip('t')}"], check=True)
    return prefix / "bin" / "python"


def environment(session, interpreter, name="venv"):
    """The bin folder of a new virtual environment."""
    folder = ROOT / ".nox" / f"{session.name}-{name}"
    session.run(interpreter, "-m", "venv", "--clear", folder)
    return folder / "bin"


def run_suite(session, version, *requirements):
    tools = environment(session, python(version))
    session.run(tools / "pip", "install", "-q", ".[test]", *requirements, env=NATIVE)
    session.run(tools / "python", "-c", "import sys, numpy; print(sys.version, numpy.__version__)")
    session.run(tools / "pytest", "-q", *session.posargs)
    return tools


@nox.session(python=False)
def oldest(session):
    """The suite with the oldest NumPy, SciPy and pandas."""
    run_suite(session, PYTHON, "numpy==2.5.*", "scipy==1.18.*", "pandas==3.1.*")


@nox.session(python=False)
def newest(session):
    """The suite with the newest libraries."""
    run_suite(session, PYTHON)


@nox.session(python=False)
def free_threaded(session):
    """The suite without the GIL."""
    tools = run_suite(session, f"{PYTHON}t")
    code = (
        "import sys, markovcore as mc; mc.fit('aba').stationary(); assert not sys._is_gil_enabled()"
    )
    session.run(tools / "python", "-c", code)


@nox.session(python=False)
def sanitizers(session):
    """The kernel and property tests under AddressSanitizer and UBSan."""
    tools = environment(session, sys.executable)
    flags = "-fsanitize=address,undefined -fno-sanitize-recover=all"
    settings = [
        "-Ccmake.build-type=Debug",
        "-Ccmake.define.CMAKE_C_FLAGS_DEBUG=-g1",
        "-Cinstall.strip=false",
    ]
    session.run(
        tools / "pip", "install", "-q", ".[test]", *settings, env=NATIVE | {"CFLAGS": flags}
    )
    runtimes = [
        session.run("cc", f"-print-file-name={name}.so", silent=True).strip()
        for name in ("libasan", "libstdc++")
    ]
    variables = {"LD_PRELOAD": " ".join(runtimes), "ASAN_OPTIONS": "detect_leaks=0"}
    solvers = "test_hard_chains or method_is_chosen"
    wanted = f"native and (hypothesis or test_twins or test_storage or odd_arrays or {solvers})"
    session.run(tools / "pytest", "-q", "--capture=sys", "-k", wanted, env=variables)


@nox.session(python=False)
def packages(session):
    """Install a wheel built from the sdist, the last commit by URL, and with no compiler."""
    tools = environment(session, sys.executable)
    session.run(tools / "pip", "install", "-q", "build", "auditwheel", "patchelf")
    built = tools.parent / "dist"
    session.run(tools / "python", "-m", "build", "--outdir", built, env=NATIVE, silent=True)
    path = {"PATH": f"{tools}{os.pathsep}{os.environ['PATH']}"}
    session.run(
        tools / "auditwheel", "repair", "-w", built / "audited", *built.glob("*.whl"), env=path
    )
    (wheel,), (sdist,) = built.glob("audited/*.whl"), built.glob("*.tar.gz")
    broken = {"CC": "false", "MARKOVCORE_REQUIRE_NATIVE": "0"}
    for source, variables, backend in [
        (wheel, NATIVE, "native"),
        (f"git+{ROOT.as_uri()}", NATIVE, "native"),
        (sdist, broken, "python"),
    ]:
        user = environment(session, sys.executable, "user")
        session.run(user / "pip", "install", "-q", "--no-cache-dir", source, env=variables)
        with session.chdir(user):
            printed = session.run(user / "python", ROOT / "examples" / "tour.py", silent=True)
        if printed.split()[1] != backend:
            session.error(f"{source} does not run on the {backend} backend")
    required = broken | NATIVE
    session.run(
        tools / "pip",
        "install",
        "--no-cache-dir",
        sdist,
        env=required,
        success_codes=[1],
        silent=True,
    )
