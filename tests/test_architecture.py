import ast
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "formulacv"
BELOW = {"plots": set(), "rng": set(), "formula": set(), "linalg": set(), "core": set()}
BELOW["core"] = {"plots", "rng", "formula", "linalg"}


def imports():
    """Each module's folder ("" at the top level), its name, and a module that it imports."""
    for path in PACKAGE.rglob("*.py"):
        folder = "" if path.parent == PACKAGE else path.parent.name
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom):
                yield folder, path.name, node.module
            elif isinstance(node, ast.Import):
                yield from ((folder, path.name, alias.name) for alias in node.names)


def test_imports_point_one_way():
    upward = [
        (folder, name, module)
        for folder, name, module in imports()
        if module.startswith("formulacv.") and name not in ("__init__.py", "generics.py")
        if folder in BELOW and module.split(".")[1] in BELOW.keys() - BELOW[folder] - {folder}
    ]
    assert upward == []


def test_only_the_formula_layer_imports_patsy():
    assert {folder for folder, _, module in imports() if module.startswith("patsy")} == {"formula"}
