"""Keeping a command's outputs off its inputs."""

from collections.abc import Iterable
from pathlib import Path

from hsitune.data.collection.members import layers_in
from hsitune.data.formats.detect import locate
from hsitune.errors import UserError
from hsitune.files import user_path

_PAIRED = (".hdr", ".img", ".dat", ".raw", ".bsq", ".bil", ".bip")


def refuse_overwriting(output: Path, inputs: Iterable[str]) -> None:
    """`inputs` are as the user wrote them, so `file:key`, folders and patterns too."""
    refuse_overwriting_any([output], inputs)


def refuse_overwriting_any(outputs: Iterable[Path], inputs: Iterable[str]) -> None:
    files = (
        locate(each) for name in inputs for each in ([name] if user_path(name).is_dir() else layers_in(name) or [name])
    )
    sources = {_identity(path): path for file in files for path in file.members or [file.path]}
    for output in outputs:
        if output.is_dir():
            raise UserError(f"{output} is a folder. Name the file to write.")
        # A header is found by its name, so a new one can take the place of an input's without overwriting it.
        paired = (
            source
            for source in (sources.values() if output.suffix.lower() in _PAIRED else ())
            if f"{source.name}.".startswith(f"{output.stem}.") and output.parent.resolve() == source.parent.resolve()
        )
        if source := (output.exists() and sources.get(_identity(output))) or next(paired, None):
            raise UserError(f"Writing {output} would overwrite the input {source} or its header. Use another name.")


def _identity(path: Path) -> tuple[int, int]:
    return (status := path.stat()).st_dev, status.st_ino
