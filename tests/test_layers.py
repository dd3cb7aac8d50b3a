"""Imports go one way, and the wheel lists every package."""

import ast
import tomllib

from tests.conftest import ROOT

SOURCES = {
    path: ".".join(("seqmine", *path.relative_to(ROOT).with_suffix("").parts)).replace(
        "seqmine.seqmine", "seqmine"
    )
    for folder in ("seqmine", "flows", "tasks")
    for path in (ROOT / folder).rglob("*.py")
    if path.resolve() == path
}
LAYERS = {"tasks": 1, "flows": 2, "cli": 3, "__main__": 3}


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def layer(module):
    return LAYERS.get(module.split(".")[1], 0) if module.startswith("seqmine.") else 0


def test_no_module_imports_a_higher_layer():
    upward = [
        (module, imported)
        for path, module in SOURCES.items()
        for imported in imports_of(path)
        # The top package only names the public functions, for type checkers.
        if layer(imported) > layer(module) and module != "seqmine.__init__"
    ]
    assert upward == []


def test_only_flows_and_tasks_import_prefect():
    users = {
        module for path, module in SOURCES.items() if any(n.startswith("prefect") for n in imports_of(path))
    }
    assert {module.split(".")[1] for module in users} == {"flows", "tasks"}


def test_every_package_is_listed_for_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    assert set(listed) == {module.rpartition(".")[0] for module in SOURCES.values()}
