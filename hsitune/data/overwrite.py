"""Keeping a command's outputs off its inputs."""

from collections.abc import Iterable
from pathlib import Path

from hsitune.data.collection.members import layers_in
from hsitune.data.formats.detect import locate
from hsitune.errors import UserError

_PAIRED = (".hdr", ".img", ".dat", ".raw", ".bsq", ".bil", ".bip")


def refuse_overwriting(output: Path, inputs: Iterable[str]) -> None:
    """`inputs` are as the user wrote them, so `file:key` too."""
    if output.is_dir():
        raise UserError(f"{output} is a folder. Name the file to write.")
    files = (locate(each) for name in inputs for each in layers_in(name) or [name])
    for source in (path for file in files for path in file.members or [file.path]):
        # A header is found by its name, so a new one can take the place of an input's without overwriting it.
        paired = output.suffix.lower() in _PAIRED and output.parent.resolve() == source.parent.resolve()
        named_alike = f"{source.name}.".startswith(f"{output.stem}.")
        if (output.exists() and output.samefile(source)) or (paired and named_alike):
            raise UserError(f"Writing {output} would overwrite the input {source} or its header. Use another name.")
