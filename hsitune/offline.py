"""Switches that stop Ray and MLflow from calling outside addresses. Both read them on import."""

import os

SWITCHES = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_UV_AUTO_DETECT": "false",
    "MLFLOW_LOG_UV_FILES": "false",
}


def silence_telemetry() -> None:
    """Set each switch that the user has not set."""
    for name, value in SWITCHES.items():
        os.environ.setdefault(name, value)
