"""Rewrite the files that come from the registry. Run it after adding or changing a method or a key of the spec."""

from pathlib import Path

from hsitune.report.method_reference import methods_page
from hsitune.spec.json_schema import schema_text

ROOT = Path(__file__).parents[1]
FILES = {ROOT / "docs/methods.md": methods_page, ROOT / "hsitune/spec/spec.schema.json": schema_text}

if __name__ == "__main__":
    for path, text in FILES.items():
        path.write_text(text(), encoding="utf-8")
