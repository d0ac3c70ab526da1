#!/bin/sh
# Build the slim scoring environment in $UV_PROJECT_ENVIRONMENT: a locked dependency group, then
# Roofsight without its own dependencies. Run it from the repository's root.
set -eu
"${UV:-uv}" sync --locked --only-group "${1:-scoring}"
"${UV:-uv}" pip install --python "$UV_PROJECT_ENVIRONMENT" --no-deps .
