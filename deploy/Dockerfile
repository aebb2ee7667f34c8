# From the project's root:
#   docker build -f deploy/Dockerfile --target cpu -t hsitune:cpu .
#   docker build -f deploy/Dockerfile --target cuda -t hsitune:cuda .
# Both have the same Python and Ray, so their nodes can join one cluster.
FROM python:3.14-slim-bookworm AS base

# rasterio needs libexpat, and KubeRay's probes wget.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libexpat1 wget \
    && rm -rf /var/lib/apt/lists/* \
    && pip install --no-cache-dir uv \
    && useradd --create-home --uid 1000 hsitune \
    && install --directory --owner hsitune /workspace /artifacts \
    && echo '{}' > /home/hsitune/ray_bootstrap_config.yaml

# That file stops a Ray head from probing the clouds' metadata addresses. These stop the other outside calls.
ENV RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9/ \
    RAY_ENABLE_UV_RUN_RUNTIME_ENV=0 \
    MLFLOW_DISABLE_TELEMETRY=true \
    MLFLOW_MODEL_CATALOG_URI="" \
    MLFLOW_UV_AUTO_DETECT=false \
    MLFLOW_LOG_UV_FILES=false
ENV RAY_AUTH_MODE=token \
    HSITUNE_WORKSPACE=/workspace \
    NUMBA_CACHE_DIR=/tmp/numba

COPY pyproject.toml README.md /source/
COPY hsitune /source/hsitune
COPY search_spaces /source/search_spaces
WORKDIR /home/hsitune

FROM base AS cuda
# torch's default build brings its own CUDA libraries. Triton compiles a small launcher when it first runs.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends gcc libc6-dev \
    && rm -rf /var/lib/apt/lists/* \
    && uv pip install --system --no-cache --compile-bytecode "/source[cluster]"
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 1000

FROM base AS cpu
RUN uv pip install --system --no-cache --compile-bytecode --torch-backend cpu "/source[cluster]"
USER 1000
