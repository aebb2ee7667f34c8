import subprocess
import sys

from tests.tracking.field import WEAK

LOAD = "import hsitune, sys; print(hsitune.load('field').origin, *{'mlflow', 'ray'} & set(sys.modules))"


def test_a_name_needs_no_mlflow_until_the_registry_changes(field):
    field.run(WEAK)
    field.run()
    loaded = subprocess.run([sys.executable, "-c", LOAD], capture_output=True, text=True, check=True)
    assert loaded.stdout.split() == ["models:/field/2"]
    field.client.set_registered_model_alias("field", "champion", "1")
    assert field.predicting().json["model"] == "models:/field/1"
    field.client.delete_model_version("field", "1")
    assert "no version or alias champion" in field.predicting().err
