import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import formulacv

# Numba looks for a cache when it wraps a function, so the two slow ones need not be compiled.
SCRIPT = """
from formulacv import sample
from formulacv.compiled import compiled
from formulacv.models.glmnet.solver.descent import follow_path
from formulacv.models.subsets.exhaustive import _search

compiled(_search)
print(*sample(100_000, 3, seed=1))
"""


@pytest.mark.parametrize("writable", [False, True])
def test_compiled_code_is_cached_only_where_it_can_be(tmp_path, writable):
    package, home = tmp_path / "formulacv", tmp_path / "home"
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(formulacv.__file__).parent, package, ignore=ignore)
    # A file in a folder's place stops even root, whom permissions do not.
    home.touch()
    if not writable:
        for module in list(package.rglob("__init__.py")):
            (module.parent / "__pycache__").touch()
    environment = {name: value for name, value in os.environ.items() if "NUMBA" not in name}
    environment.update(HOME=str(home), XDG_CACHE_HOME=str(home), PYTHONPATH=str(tmp_path))

    command = [sys.executable, "-c", SCRIPT]
    printed = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    assert list(map(int, printed.split())) == list(formulacv.sample(100_000, 3, seed=1))
    assert any(tmp_path.rglob("*.nbi")) == writable
