"""Every example runs: in docstrings, in the manual and in examples/."""

import doctest
import importlib
import pkgutil
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support.checks import once

import markovcore as mc

ROOT = Path(__file__).parent.parent
MODULES = [
    m.name for m in pkgutil.walk_packages(mc.__path__, "markovcore.") if ".native." not in m.name
]
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if ">>>" in page.read_text("utf-8")
]


def test_docstrings():
    names = {"mc": mc, "np": np}
    results = [doctest.testmod(importlib.import_module(name), extraglobs=names) for name in MODULES]
    assert sum(result.attempted for result in results) > 40
    assert sum(result.failed for result in results) == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_pages(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = page.read_text("utf-8").replace("```", "")
    test = doctest.DocTestParser().get_doctest(text, {}, page.name, str(page), 0)
    assert doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(test).failed == 0


@pytest.fixture
def example(monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
        return capsys.readouterr().out

    return run


@once
@pytest.mark.parametrize(
    "name", sorted({path.name for path in ROOT.glob("examples/*.py")} - {"cluster.py"})
)
def test_examples_run_with_nothing_to_download(example, name):
    assert len(example(name).splitlines()) > 2


def test_ranking_an_edge_list(example, data):
    lines = example("rank.py", data / "wiki-Vote.txt").splitlines()
    assert len(lines) == 11
    assert lines[1].split() == ["4037", "0.00460717"]


def test_examples_on_real_data(example, data):
    assert "first order is rejected" in example("vowels.py", data / "onegin.txt")
    assert "conversion: 0.60" in example(
        "funnel.py", data / "onboarding.csv", "onboarding_welcome_screen", "passed"
    )


@once
def test_a_local_cluster_gives_the_results_of_one_process():
    pytest.importorskip("distributed")
    command = [sys.executable, ROOT / "examples" / "cluster.py"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
    assert done.stdout.endswith("same paths: True\nsame fit: True\n")
