"""Users' own files of methods. Their text travels to workers and with registered models."""

import hashlib
import sys
from pathlib import Path
from types import ModuleType

from hsitune.errors import UserError

PREFIX = "hsitune_plugin_"


def read_plugin(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise UserError(f"Cannot read the plug-in {path}: {error}. Check `plugins` in the spec.") from error


def load_plugin(source: str, origin: str = "<plug-in>") -> None:
    """Run a plug-in's text, once in each process."""
    name = PREFIX + hashlib.sha256(source.encode()).hexdigest()[:12]
    if name in sys.modules:
        return
    module = sys.modules[name] = ModuleType(name)
    vars(module)["__source__"] = source
    try:
        exec(compile(source, origin, "exec"), vars(module))
    except Exception as error:
        del sys.modules[name]
        raise UserError(f"The plug-in {origin} failed to load: {type(error).__name__}: {error}") from error


def plugin_sources(methods: list[type]) -> list[str]:
    """The text of each plug-in that defines one of these methods."""
    sources = (getattr(sys.modules.get(method.__module__), "__source__", None) for method in methods)
    return sorted({source for source in sources if source})
