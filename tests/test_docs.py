"""The manual's examples run: all ``python`` and ``bash`` blocks, a page at a time."""

import inspect
import re
import runpy
import shlex
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest
from helpers import run_command
from manual_data import make_data_for

from nipype_decoding import demo

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r"```(python|bash)\n(.*?)```", re.DOTALL)
SAVED_FILE = re.compile(r"Save this as `(.+?)`:\n\n```\w+\n(.*?)```", re.DOTALL)
PUBLIC_MODULES = ["", ".workflows", ".report", ".eeg", ".simulate"]


@pytest.mark.slow
@pytest.mark.usefixtures("_no_figures")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.name
)
def test_examples_run(page, monkeypatch):
    text = page.read_text()
    make_data_for(text)
    for name, content in SAVED_FILE.findall(text):
        Path(name).write_text(content)
    example = type(sys)("example")
    monkeypatch.setitem(sys.modules, "example", example)  # Nipype pickles classes by their module.
    for language, code in BLOCK.findall(text):
        if language == "python":
            Path("block.py").write_text(code)
            vars(example).update(runpy.run_path("block.py", vars(example), "example"))
            continue
        for line in code.replace("\\\n", " ").splitlines():
            program, *arguments = shlex.split(line)
            assert program == "nipype-decoding" and run_command(*arguments) == 0, line


def public_objects():
    for ending in PUBLIC_MODULES:
        module = import_module(f"nipype_decoding{ending}")
        yield from filter(callable, (getattr(module, name) for name in module.__all__))


def test_public_names_document_their_parameters_and_a_third_have_an_example():
    docstrings = {thing: inspect.getdoc(thing) or "" for thing in public_objects()}
    lacking = []
    for thing, text in docstrings.items():
        needed = ["Returns"] if inspect.isfunction(thing) else []
        if needed and inspect.signature(thing).parameters:
            needed.append("Parameters")
        if not text or any(f"\n{heading}\n---" not in text for heading in needed):
            lacking.append(thing.__name__)
    assert not lacking
    assert 3 * sum(">>>" in text for text in docstrings.values()) >= len(docstrings)


def test_generated_pages_are_current_and_links_lead_somewhere():
    for name, make in runpy.run_path(ROOT / "docs/generate.py")["PAGES"].items():
        assert (ROOT / "docs" / name).read_text() == make(), "Run python docs/generate.py"
    for page in PAGES:
        for target in re.findall(r"\]\(([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page, target)


@pytest.mark.slow
def test_the_demo_says_that_it_is_simulated_and_names_its_report(tmp_path, capsys):
    assert demo.main([str(tmp_path), "--pipeline", "task-set", "--n-participants", "2"]) == 0
    first, *_, last = capsys.readouterr().out.splitlines()
    assert "simulated" in first and "simulated" in Path(last.split(": ")[1]).read_text()


def test_help_loads_no_heavy_library():
    code = (
        "import sys, nipype_decoding.cli as c; c.make_parser().format_help(); sys.exit('numpy' "
        "in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
