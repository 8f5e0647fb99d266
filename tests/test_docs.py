import doctest
import inspect
import re
import runpy
from pathlib import Path

import pytest

import formulacv

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```pycon\n(.*?)^```", page.read_text("utf-8"), flags=re.M | re.S)


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples_give_the_output_shown(page):
    if page.name == "smoothing.md":
        pytest.importorskip("skmisc")
    test = doctest.DocTestParser().get_doctest("\n".join(examples(page)), {}, page.name, None, 0)
    flags = doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS
    outcome = doctest.DocTestRunner(optionflags=flags).run(test)
    assert outcome.attempted and not outcome.failed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http|#)([^)#\s]+)[^)]*\)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_api_reference_is_current_and_complete():
    writer = runpy.run_path(str(ROOT / "docs" / "write_api.py"))
    assert writer["PAGE"].read_text("utf-8") == writer["page"](), "run python docs/write_api.py"
    functions = {name for name in formulacv.__all__ if inspect.isfunction(getattr(formulacv, name))}
    assert set(" ".join(writer["TOPICS"].values()).split()) == functions - {"resid"}  # an alias
    assert [name for name in functions if ">>>" not in getattr(formulacv, name).__doc__] == []
