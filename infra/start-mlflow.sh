#!/bin/sh
# MLflow with passwords, on PostgreSQL. It serves artifacts itself, so clients need no S3 key.
set -eu
umask 077

export MLFLOW_DISABLE_TELEMETRY=true AWS_EC2_METADATA_DISABLED=true AWS_DEFAULT_REGION=us-east-1
export MLFLOW_ENABLE_AI_GATEWAY=false MLFLOW_MODEL_CATALOG_URI=""
export MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false
export PGPASSWORD="$POSTGRES_PASSWORD" # Not in the address, which any process list would show.
database="postgresql+psycopg2://mlflow@$POSTGRES_ADDRESS/mlflow"

# Every account is a member of the team: anyone may log to a project and promote its models.
MLFLOW_AUTH_CONFIG_PATH=$(mktemp)
export MLFLOW_AUTH_CONFIG_PATH
cat > "$MLFLOW_AUTH_CONFIG_PATH" <<INI
[mlflow]
default_permission = MANAGE
database_uri = $database
admin_username = admin
auth_cache_ttl_seconds = 60
INI

exec mlflow server --app-name basic-auth --backend-store-uri "$database" \
  --artifacts-destination s3://mlflow --host "$LISTEN" --port "$MLFLOW_PORT" --workers 1 \
  --allowed-hosts "$ALLOWED_HOSTS" ${ALLOWED_ORIGINS:+--cors-allowed-origins "$ALLOWED_ORIGINS"}
