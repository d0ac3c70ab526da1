# From the repository's root: docker build --file infra/Dockerfile --target TARGET .
# The targets are training, scoring and server. For a GPU, scoring takes
# --build-arg GROUP=scoring-cuda. Every version comes from uv.lock.

FROM python:3.12-slim AS base
# rasterio's wheel needs expat, which the slim image lacks.
RUN apt-get update && apt-get install --yes --no-install-recommends libexpat1 \
    && rm -rf /var/lib/apt/lists/* && useradd --create-home --uid 1000 roofsight
ENV PATH=/opt/venv/bin:$PATH

FROM base AS source
RUN pip install --no-cache-dir "uv>=0.14,<0.15"
ENV UV_PROJECT_ENVIRONMENT=/opt/venv UV_NO_CACHE=1
WORKDIR /source
COPY . .

FROM source AS training-environment
RUN uv sync --locked --no-dev --no-editable --extra s3

FROM source AS scoring-environment
ARG GROUP=scoring
RUN sh infra/install-scoring.sh "$GROUP"

FROM source AS server-environment
RUN uv sync --locked --only-group server

FROM base AS training
RUN apt-get update && apt-get install --yes --no-install-recommends git && rm -rf /var/lib/apt/lists/*
COPY --from=training-environment /opt/venv /opt/venv
USER 1000
WORKDIR /project
ENTRYPOINT ["roofsight"]

FROM base AS server
COPY --from=server-environment /opt/venv /opt/venv
COPY infra/start-mlflow.sh /
USER 1000
WORKDIR /home/roofsight
ENTRYPOINT ["sh", "/start-mlflow.sh"]

FROM base AS scoring
COPY --from=scoring-environment /opt/venv /opt/venv
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 1000
WORKDIR /data
ENTRYPOINT ["roofsight"]
