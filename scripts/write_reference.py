"""Write the study file's reference page and JSON Schema into docs/."""

from pathlib import Path

from gwcv.study.reference import json_schema, reference_page

DOCS = Path(__file__).parents[1] / "docs"

if __name__ == "__main__":
    (DOCS / "study-file.md").write_text(reference_page(), "utf-8")
    (DOCS / "study.schema.json").write_text(json_schema(), "utf-8")
