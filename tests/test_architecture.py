"""The package's imports, wherever they stand: at the top, in a function or for type checking."""

import ast
from configparser import ConfigParser
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[1]
FILES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in (ROOT / "formulacv").rglob("*.py")
}
# Each layer may import only those before it.
LAYERS = [
    {"plots", "rng", "formula", "linalg"},
    {"core"},
    {"inference"},
    {"validation", "display"},
    {"bootstrap"},
    {"models"},
    {"generics", "diagnostics"},
]
# The calls that take a formula fit it with glm, and compare has a linear model's criteria.
ENTRY_POINTS = {
    *("formulacv.validation.cv_glm", "formulacv.validation.validation_set"),
    *("formulacv.validation.compare", "formulacv.validation.contest"),
    "formulacv.bootstrap.boot_glm",
}


def nodes(module):
    return ast.walk(ast.parse(FILES[module].read_text("utf-8")))


def imported_by(module):
    for node in nodes(module):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{module} has a relative import"
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (
                name if name in FILES or node.module not in FILES else node.module for name in names
            )


IMPORTS = {module: set(imported_by(module)) for module in FILES if module != "formulacv"}
OWN = [(module, other) for module, others in IMPORTS.items() for other in others & FILES.keys()]


def topic(module):
    return module.split(".")[1]


def layer(module):
    return next((k for k, topics in enumerate(LAYERS) if topic(module) in topics), -1)


def test_every_folder_has_a_layer_and_is_installed():
    folders = {module for module, path in FILES.items() if path.name == "__init__.py"}
    assert [folder for folder in folders - {"formulacv"} if layer(folder) < 0] == []
    setup = ConfigParser()
    setup.read(ROOT / "setup.cfg")
    assert set(setup["options"]["packages"].split()) == folders | {"formulacv.data"}


def test_imports_point_one_way():
    upward = [
        (module, other)
        for module, other in OWN
        if topic(module) != topic(other) and layer(other) >= max(layer(module), 0)
        if not (module in ENTRY_POINTS and other.startswith("formulacv.models.linear"))
    ]
    assert upward == []


def test_there_is_no_cycle():
    graph = {module: others & FILES.keys() for module, others in IMPORTS.items()}
    assert len(list(TopologicalSorter(graph).static_order())) == len(graph)


def test_only_the_formula_layer_imports_patsy():
    users = {m for m, others in IMPORTS.items() if any(o.startswith("patsy") for o in others)}
    assert set(map(topic, users)) == {"formula"}


def test_no_private_name_of_another_library_is_used():
    def is_private(name):
        return name.startswith("_") and not name.endswith("__")

    imported = {name for names in IMPORTS.values() for name in names}
    assert [name for name in imported if any(map(is_private, name.split(".")))] == []
    every = [node for module in FILES for node in nodes(module)]
    attributes = [node for node in every if isinstance(node, ast.Attribute)]
    ours = {node.name for node in every if isinstance(node, ast.FunctionDef)}
    ours |= {node.id for node in every if isinstance(node, ast.Name)}
    ours |= {node.attr for node in attributes if isinstance(node.ctx, ast.Store)}
    # Python documents these, and uses the underscore only to keep them apart from fields.
    documented = {"_replace", "_asdict", "_fields", "_getframe"}
    assert {node.attr for node in attributes if is_private(node.attr)} - ours <= documented


def test_a_class_name_has_one_meaning():
    classes = [n.name for module in FILES for n in nodes(module) if isinstance(n, ast.ClassDef)]
    assert {name for name in classes if name[0] != "_" and classes.count(name) > 1} == set()
