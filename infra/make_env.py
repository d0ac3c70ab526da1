"""Print fresh secrets for compose.yaml: ``python make_env.py > .env``."""

import secrets

for name in (
    "POSTGRES_PASSWORD",
    "MLFLOW_ADMIN_PASSWORD",
    "MLFLOW_SESSION_SECRET",
    "MLFLOW_S3_SECRET",
    "TEAM_S3_SECRET",
):
    print(f"{name}={secrets.token_hex(24)}")
