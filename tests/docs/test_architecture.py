"""The rules of docs/architecture.md that import-linter cannot check."""

import ast
from collections import Counter
from graphlib import TopologicalSorter

from helpers.places import ROOT

SOURCE = ROOT / "workflow"
MODULES = {
    ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        path.read_text("utf-8")
    )
    for path in SOURCE.rglob("*.py")
}


def imports(tree):
    for node in ast.walk(tree):
        for name in node.names if isinstance(node, ast.ImportFrom) else ():
            yield own if (own := f"{node.module}.{name.name}") in MODULES else node.module


def test_no_import_cycle_is_hidden_in_a_function_or_behind_type_checking():
    # The package itself is lazy: it holds the version, and imports the public names on first use.
    graph = {name: set(imports(tree)) for name, tree in MODULES.items() if name != "gwcv"}
    assert "gwcv.pipeline" in graph["gwcv.cli.commands"]
    TopologicalSorter(graph).prepare()


def test_each_class_name_is_used_once():
    nodes = (node for tree in MODULES.values() for node in ast.walk(tree))
    counts = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in counts.items() if count > 1] == []
