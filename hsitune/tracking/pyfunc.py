"""A model in MLflow's format. Loading it runs no pickle."""

import warnings
from importlib.metadata import version
from pathlib import Path

import numpy as np

from hsitune.data.labels import map_nodata
from hsitune.pipeline.model import Model

FOLDER = "model"
REQUIREMENTS = ("torch", "numpy", "scipy", "scikit-learn", "numba", "safetensors", "skops")


class Served:
    """Takes float32 rows × columns × bands, with any LiDAR channels after the bands. Gives rows × columns ids."""

    def __init__(self, model: Model) -> None:
        self.model = model

    def predict(self, model_input: np.ndarray, params: dict[str, object] | None = None) -> np.ndarray:
        """The params are `gain`, `adapt` and `force`, as for `hsitune predict`."""
        remedies, bands = params or {}, self.model.sensor.bands
        if self.model.sensor.lidar:
            return self.model.predict(model_input[..., :bands], model_input[..., bands:], **remedies)
        return self.model.predict(model_input, None, **remedies)


def _load_pyfunc(path: str) -> Served:
    return Served(Model.load(Path(path)))


def save_pyfunc(model: Model, scratch: Path) -> Path:
    """Write the model under an empty folder, and return where it is."""
    import mlflow.pyfunc
    from mlflow.models import ModelSignature
    from mlflow.types import ParamSchema, ParamSpec, Schema, TensorSpec

    (scratch / FOLDER).mkdir()
    for name, content in model.to_files().items():
        (scratch / FOLDER / name).write_bytes(content)
    cube = TensorSpec(np.dtype(np.float32), (-1, -1, model.sensor.bands + model.sensor.lidar))
    flags = [ParamSpec(name, "boolean", False) for name in ("adapt", "force")]
    params = ParamSchema([ParamSpec("gain", "double", 1.0), *flags])
    warnings.filterwarnings("ignore", ".*An input example was not provided")  # a cube is too large to be one
    mlflow.pyfunc.save_model(
        str(scratch / "pyfunc"),
        loader_module=__name__,
        data_path=str(scratch / FOLDER),
        signature=ModelSignature(Schema([cube]), Schema([TensorSpec(np.dtype(np.int32), (-1, -1))]), params),
        metadata={"classes": {str(id_): model.names.get(id_, "") for id_ in model.classes}}
        | ({"nodata": map_nodata(model.classes)} if 0 in model.classes else {}),
        # hsitune itself is left out: a package index could hold another project of that name.
        pip_requirements=[f"{name}=={version(name).partition('+')[0]}" for name in REQUIREMENTS],
    )
    return scratch / "pyfunc"
