"""Write the study file's reference page and JSON Schema into docs/."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gwcv.study.describing import json_schema

DOCS = Path(__file__).parents[1] / "docs"
_TYPES = {
    "number": "number",
    "integer": "whole number",
    "boolean": "true or false",
    "string": "text",
}
_FORMATS = {"path": "file", "date": "date", "date-time": "date"}


def reference_page() -> str:
    """Return the Markdown of docs/study-file.md."""
    schema = json.loads(json_schema())
    lines = [
        "# The study file",
        "",
        "A study is a TOML file. Paths start from its folder. Only `[model]` and `[observations]`",
        "are required. Times are model times, or dates such as `2015-06-30` once `[model] start`",
        "is given. [study.schema.json](study.schema.json) gives editors the same keys;",
        "`python scripts/write_reference.py` writes both files.",
    ]
    lines += _sections(schema, "", schema["$defs"], {})
    return "\n".join(lines) + "\n"


def _forms(field: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the schema of each form that a key can take, apart from null."""
    return [form for form in field.get("anyOf", [field]) if form.get("type") != "null"]


def _table_in(field: dict[str, Any], path: str) -> tuple[str, str] | None:
    """Return the class name and the heading of the table that a key holds, if it holds one."""
    for form in _forms(field):
        for holder, heading in (
            (form, f"[{path}]"),
            (form.get("items"), f"[[{path}]]"),
            (form.get("additionalProperties"), f"[{path}.NAME]"),
        ):
            if isinstance(holder, dict) and "$ref" in holder:
                return holder["$ref"].rpartition("/")[2], heading
    return None


def _type_in_words(form: dict[str, Any]) -> str:
    if "anyOf" in form:
        return ", ".join(dict.fromkeys(map(_type_in_words, _forms(form))))
    if choices := [form["const"]] if "const" in form else form.get("enum"):
        return ", ".join(f'`"{choice}"`' for choice in choices)
    if "prefixItems" in form:
        return f"{len(form['prefixItems'])} numbers"
    if form.get("type") == "array":
        return f"list ({_type_in_words(form['items'])})"
    return _FORMATS.get(form.get("format", "")) or _TYPES.get(form.get("type", ""), "table")


def _sections(
    table: dict[str, Any], path: str, tables: dict[str, Any], seen: dict[str, str]
) -> Iterator[str]:
    """Yield the Markdown for a table's keys, and then for the tables within it.

    `seen` gathers the heading of each class, so that none is described twice.
    """
    rows, below = [], []
    for key, field in table["properties"].items():
        meaning = " ".join(field.get("description", "").split())
        kind, default = _type_in_words(field), field.get("default")
        if inner := _table_in(field, f"{path}.{key}".lstrip(".")):
            name, heading = inner
            kind, default = f"as `{seen[name]}`" if name in seen else f"`{heading}`", None
            if name not in seen:
                seen[name] = heading
                below.append((name, heading))
        shown = "" if default in (None, [], {}, "") else f"`{json.dumps(default)}`"
        shown = "required" if key in table.get("required", ()) else shown
        rows.append(f"| `{key}` | {kind} | {shown} | {meaning} |")
    yield from ("", "| Key | Takes | Default | Meaning |", "|---|---|---|---|", *rows)
    for name, heading in below:
        yield from ("", f"## `{heading}`")
        yield from _sections(tables[name], heading.strip("[]"), tables, seen)


if __name__ == "__main__":
    (DOCS / "study-file.md").write_text(reference_page(), "utf-8")
    (DOCS / "study.schema.json").write_text(json_schema(), "utf-8")
