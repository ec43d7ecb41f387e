"""Describe the study file's keys to editors and to the manual, from their docstrings."""

import ast
import inspect
import json
import textwrap
from itertools import pairwise

from gwcv.study.schema import Study
from gwcv.study.tables import Settings


def json_schema() -> str:
    """Return the text of study.schema.json, which tells editors the study file's keys."""
    tables = [Settings]
    for table in tables:
        tables += table.__subclasses__()
    # Pydantic can read the docstrings itself, but would do so at the start of every study.
    meanings: dict[type, dict[str, str]] = {table: _key_docstrings(table) for table in tables}
    for table in tables:
        for parent in reversed(table.__mro__):
            for key, meaning in meanings.get(parent, {}).items():
                table.model_fields[key].description = meaning
    # Tables are built on first use, and older pydantic cannot show an unbuilt one as a default.
    for table in tables:
        table.model_rebuild(force=True)
    return json.dumps(Study.model_json_schema() | {"title": "gwcv study"}, indent=1) + "\n"


def _key_docstrings(table: type[Settings]) -> dict[str, str]:
    """Return the docstring that follows each key which the table itself declares."""
    (definition,) = ast.parse(textwrap.dedent(inspect.getsource(table))).body
    found = {}
    for pair in pairwise(ast.iter_child_nodes(definition)):
        match pair:
            case ast.AnnAssign(target=ast.Name(id=key)), ast.Expr(ast.Constant(str(meaning))):
                found[key] = inspect.cleandoc(meaning)
    return found
