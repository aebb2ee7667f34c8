"""The keys of a spec and their types. `space_parser` reads the space itself."""

import re
import unicodedata
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, PrivateAttr, model_validator

from hsitune.data.formats.text import check_encoding
from hsitune.data.source import Source
from hsitune.spec.space_parser import is_auto

DEFAULT_SECONDS = 600
NAME_BYTES = 240  # a file system's names end at 255
HELD_OUT_KEYS = {"gap", "train", "validation"}  # which `nested` does without
_UNITS = {"": 1, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _lower(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


def _seconds(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    parts = re.findall(r"(\d+(?:\.\d+)?)\s*([a-z]*)\s*", value.lower())
    if not re.fullmatch(r"(\d+(\.\d+)?\s*[a-z]+\s*)*[\d.]*", value.lower()) or any(u not in _UNITS for _, u in parts):
        raise ValueError(f"{value!r} is not a duration. Write it as 90s, 5m or 1h30m.")
    return sum(float(amount) * _UNITS[unit] for amount, unit in parts)


def _name(value: str) -> str:
    letters = "".join("a" if unicodedata.category(sign) in ("Mn", "Mc") else sign for sign in value)  # vowel marks
    if not re.fullmatch(r"\w([\w .-]{0,98}\w)?", letters) or len(value.encode()) > NAME_BYTES:
        raise ValueError(
            f"{value!r} cannot name a folder and a registered model. Use up to 100 letters, digits, spaces and "
            f"_ - . with a letter or digit at each end; in scripts such as Chinese, up to {NAME_BYTES // 3}."
        )
    return value


Lower = BeforeValidator(_lower)
Listed = BeforeValidator(_listed)
Count = Annotated[int, Field(ge=1, strict=True)]
Seed = Annotated[int, Field(ge=0, lt=2**31, strict=True)]
Objective = Annotated[Literal["oa", "aa", "kappa", "f1", "n_bands", "model_size", "predict_time"], Lower]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True, coerce_numbers_to_str=True)


class FileSection(Section):
    _arrays: dict[str, Any] = PrivateAttr(default_factory=dict)

    def hold(self, arrays: dict[str, Any]) -> None:
        """Those that some names stand for."""
        self._arrays = arrays

    def given(self, key: str) -> Any:
        """A key's files, or the arrays that were given for them."""
        names = getattr(self, key)
        return (
            [self._arrays.get(name, name) for name in names]
            if isinstance(names, list)
            else self._arrays.get(names, names)
        )


class DataSpec(FileSection):
    scene: Annotated[str | None, Lower] = None
    """A name from the catalogue."""
    cube: str | None = None
    """A file, or a folder or pattern of them, relative to the spec. file.mat:key picks a variable."""
    labels: str | Annotated[list[str], Field(min_length=1)] | None = None
    """A raster, a mask, polygons, points or regions; or a folder, pattern or list of them. Not needed with masks."""
    lidar: str | None = None
    drop_bands: Annotated[list[int | str], Listed] = []
    """Band indices from 0, or spans such as 103-107, to leave out. Replaces the file's bad-band list."""
    nodata: float | None = None
    axes: Annotated[str | list[str] | None, Lower] = None
    """The order of a bare array's axes, such as [bands, rows, columns]."""
    classes: dict[int, str] | list[str] | None = None
    """Names by class id, or in order of id."""
    merge: dict[str, Annotated[list[int | str], Listed]] = {}
    """Classes to join, by name or id, such as {impervious: [roof, pavement]}. It holds for every scene."""
    class_field: str | None = None
    """The attribute of vector labels that holds the class."""
    unlabelled: Annotated[list[Annotated[int, Field(strict=True)]], Listed] | None = None
    """The ids that mean no label, besides the file's no-data. [] makes 0 a class."""
    encoding: Annotated[str, AfterValidator(check_encoding)] | None = None
    """Of the labels' text, such as cp1252, where the guess is wrong."""
    resample: bool = False
    """Resample georeferenced labels and LiDAR from another grid onto the cube's."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.scene is None) == (self.cube is None):
            raise ValueError("give either scene (a catalogue name) or cube (a file).")
        return self

    @property
    def source(self) -> Source:
        files = {key: self.given(key) for key in ("cube", "labels", "lidar")}
        files["labels"], *added = _listed(files["labels"])
        return Source(**self.model_dump(exclude_unset=True, exclude={"merge"}) | files, added=tuple(added))


class SplitSpec(FileSection):
    protocol: Annotated[Literal["nested", "held_out", "spatial", "per_class", "fraction", "masks"], Lower] = "nested"
    """If it is left out while gap, train, validation or folds is set: spatial. nested with a test is held_out."""
    train: int | float | str | list[str] | None = None
    """spatial and fraction: a share. per_class: a count. masks: files, or the name of a scene's fixed split."""
    test: str | list[str] | None = None
    """What to hold out: scenes by name, a mask or polygons. masks: files."""
    small_class: Count | None = None
    """per_class: the count taken from classes that have no more than `train`."""
    gap: Annotated[int, Field(ge=0, le=128)] = 10
    """spatial: pixels left between the sets."""
    validation: Annotated[float, Field(gt=0, lt=1)] = 0.2
    """The share of the training pixels held out to score trials."""
    folds: Annotated[Annotated[int, Field(ge=1, le=20)] | Literal["auto"] | None, Lower] = None
    """Cross-validate on this many folds instead. By default 1, or auto with `space: auto`; under nested, 5 or 10."""
    seed: Seed = 0

    @model_validator(mode="after")
    def _fits_protocol(self) -> Self:
        given = {key for key in self.model_fields_set if getattr(self, key) is not None}
        if self.protocol == "nested" and self.test is not None:
            self.protocol = "held_out"
        elif "protocol" not in given and given & {"folds", *HELD_OUT_KEYS}:
            self.protocol = "spatial"
        train, protocol = self.train, self.protocol
        if protocol in ("nested", "held_out") and (foreign := sorted(given & HELD_OUT_KEYS)):
            other = "spatial" if protocol == "nested" else "masks" if "train" in foreign else "spatial without test"
            raise ValueError(
                f"{foreign[0]} has no meaning under protocol {protocol}. Remove it, or use protocol {other}."
            )
        if protocol in ("nested", "held_out") and self.folds in (1, 2):
            raise ValueError(f"protocol {protocol} needs 3 folds or more, not {self.folds}.")
        if protocol == "held_out" and not self.test:
            raise ValueError("test names the scenes, mask or polygons to hold out, and there are none.")
        for key, owners in (("test", ("masks", "held_out")), ("small_class", ("per_class",))):
            if getattr(self, key) is not None and protocol not in owners:
                belongs = f"{key} belongs to protocol {' or '.join(owners)}, not {protocol}."
                raise ValueError(f"{belongs} Remove it, or change protocol.")
        if protocol == "spatial" and train is None:
            self.train = train = 0.6
        if protocol in ("spatial", "fraction") and not (isinstance(train, float) and 0 < train < 1):
            raise ValueError(f"with protocol {protocol}, train is a share between 0 and 1, not {train!r}.")
        if protocol == "per_class" and not (isinstance(train, int) and train >= 2):
            raise ValueError(f"with protocol per_class, train is a count of 2 or more, not {train!r}.")
        if protocol == "masks" and not isinstance(train, str | list):
            raise ValueError(f"with protocol masks, train and test are files, and train is {train!r}.")
        return self

    @property
    def amount(self) -> float:
        """`train`, where it is a share or a count."""
        assert isinstance(self.train, int | float)
        return self.train

    @property
    def whole_fields(self) -> bool:
        return self.protocol in ("nested", "held_out", "spatial")


class Resources(Section):
    cpu: Annotated[float, Field(gt=0, le=4096)] | None = None
    gpu: Annotated[float, Field(ge=0, le=64)] | None = None


Blending = Literal["auto", "blend", "distilled"]


class SearchSpec(Section):
    trials: Count | None = None
    """With compare or repeats, for each group."""
    time: Annotated[Annotated[float, Field(gt=0, allow_inf_nan=False)] | None, BeforeValidator(_seconds)] = None
    """Of searching on each split, such as 5m. 10m if trials is not given either."""
    objective: Annotated[list[Objective], Listed, Field(min_length=1)] = ["oa"]
    """A score to raise, and any costs to lower."""
    sampler: Annotated[Literal["tpe", "gp", "random", "grid"], Lower] = "tpe"
    early_stopping: Annotated[Literal["halving", "median", "none"], Lower] = "halving"
    """halving pauses networks and resumes the best. `space: auto` has its own rule."""
    reproducible: bool = True
    """With no time limit, workers wait so that every run proposes the same trials. false keeps them busy."""
    seed: Seed = 0
    portfolio: str | None = None
    """A JSON file of the settings that `space: auto` starts from, in place of its own."""
    start_from: Annotated[str | None, Field(min_length=1)] = None
    """An earlier study's name. Its best settings are tried first, and labels that it saw do not score this one."""
    resources: Resources = Resources()
    """For each trial."""
    ensemble: Annotated[Annotated[int, Field(ge=1, le=100)] | Blending | None, Lower] = None
    """How many finalists are averaged; or their weighted blend, distilled or not. 1, or auto with `space: auto`."""
    compare: Annotated[list[str], Listed] = []
    """Stages or parameters whose every value is searched and tested, for a table."""
    label_shares: Annotated[list[Annotated[float, Field(gt=0, le=1)]], Listed, Field(min_length=1)] = [1.0]
    """Shares of the training labels to compare."""
    final_fit: Annotated[Literal["train", "all"], Lower] = "train"
    """all: refit on every label after the test. That is the default with split.test, but for masks."""
    repeats: Annotated[int, Field(ge=1, le=100)] = 1
    """Run the whole protocol on this many splits."""

    @model_validator(mode="after")
    def _score_first(self) -> Self:
        objectives = sorted(dict.fromkeys(self.objective), key=lambda name: name not in ("oa", "aa", "kappa", "f1"))
        if objectives[0] not in ("oa", "aa", "kappa", "f1"):
            raise ValueError(f"objective needs a score beside its cost, such as [oa, {objectives[0]}].")
        self.objective = objectives
        return self

    @property
    def seconds(self) -> float | None:
        return DEFAULT_SECONDS if self.trials is None and self.time is None else self.time


class Digests(Section):
    data: str | None = None
    """Of the cube's and the LiDAR's values in use. Others are refused."""
    labels: str | None = None
    """Of the labels in use. Others are refused."""
    split: str | None = None
    """Of every split. Another gets a note."""


class Spec(Section):
    name: Annotated[str, AfterValidator(_name)]
    """The MLflow experiment and the registered model."""
    data: Annotated[list[DataSpec], Listed, Field(min_length=1)]
    """A scene, or several from one sensor."""
    split: SplitSpec = Field(default_factory=SplitSpec)
    space: Any
    """auto, a block of stages (reduce, filter, model), or a list of blocks."""
    search: SearchSpec = SearchSpec()
    plugins: Annotated[list[Path], Listed] = []
    """Python files that register methods."""
    digests: Digests = Field(default=Digests(), exclude=True)
    """What a logged spec was run on."""

    @model_validator(mode="after")
    def _wastes_no_label(self) -> Self:
        if self.split.protocol == "held_out" and "final_fit" not in self.search.model_fields_set:
            self.search = self.search.model_copy(update={"final_fit": "all"})
        return self

    @property
    def files(self) -> list[str]:
        """The files, folders and patterns of its data and its split."""
        names = [name for data in self.data for name in (data.cube, *_listed(data.labels), data.lidar)]
        names += _listed(self.split.train) + _listed(self.split.test)
        return [name for name in names if isinstance(name, str) and Path(name).is_absolute()]

    @property
    def steered(self) -> bool:
        """Whether `auto` chooses the trials, and not a plain sampler over its space."""
        return is_auto(self.space) and self.search.sampler in ("tpe", "gp") and not self.search.compare

    @property
    def fits_every_label(self) -> bool:
        nested = self.split.protocol == "nested" and max(self.search.label_shares) == 1
        return nested or self.search.final_fit == "all"
