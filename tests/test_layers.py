"""Imports go one way, and the wheel lists every package."""

import ast
import tomllib
from graphlib import TopologicalSorter

from tests.conftest import ROOT

SOURCES = {
    path: ".".join(("seqmine", *path.relative_to(ROOT).with_suffix("").parts)).replace(
        "seqmine.seqmine", "seqmine"
    )
    for folder in ("seqmine", "flows", "tasks")
    for path in (ROOT / folder).rglob("*.py")
    if path.resolve() == path
}
ORDER = """
errors source_code atomic_write progress kernels settings execution dataframes sequences text export warehouse ingest
matching
mining generate store analysis findings prediction report result api concepts learning comparing
tasks flows cli __main__
"""


def imports_of(path):
    """Those that run, inside functions too: not those for type checkers alone."""
    waiting = [ast.parse(path.read_text(encoding="utf-8"))]
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
            waiting += ast.iter_child_nodes(node)


def layer(module):
    return ORDER.split().index(module.split(".")[1])


def test_no_module_imports_a_higher_layer():
    upward = [
        (module, imported)
        for path, module in SOURCES.items()
        for imported in imports_of(path)
        if module != "seqmine.__init__"
        and imported.startswith("seqmine.")
        and layer(imported) > layer(module)
    ]
    assert upward == []


def test_no_files_import_each_other_in_a_circle():
    modules = {module.removesuffix(".__init__"): path for path, module in SOURCES.items()}

    def module_of(name):
        return name if name in modules else name.rpartition(".")[0]

    graph = {
        module: set(map(module_of, imports_of(path))) & modules.keys() for module, path in modules.items()
    }
    assert len(list(TopologicalSorter(graph).static_order())) == len(modules)


def test_only_flows_and_tasks_import_prefect():
    users = {
        module for path, module in SOURCES.items() if any(n.startswith("prefect") for n in imports_of(path))
    }
    assert {module.split(".")[1] for module in users} == {"flows", "tasks"}


def test_every_package_is_listed_for_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    assert set(listed) == {module.rpartition(".")[0] for module in SOURCES.values()}
