#!/bin/sh
# SeaweedFS with its buckets. The key "mlflow" reaches only the artifacts, and the key "team" only
# the DVC remote and the inventories.
set -eu
umask 077

cat > "$DATA/s3.json" <<JSON
{"identities": [
  {"name": "mlflow",
   "credentials": [{"accessKey": "mlflow", "secretKey": "$MLFLOW_S3_SECRET"}],
   "actions": ["Read:mlflow", "Write:mlflow", "List:mlflow"]},
  {"name": "team",
   "credentials": [{"accessKey": "team", "secretKey": "$TEAM_S3_SECRET"}],
   "actions": ["Read:dvc", "Write:dvc", "List:dvc",
               "Read:inventories", "Write:inventories", "List:inventories"]}
]}
JSON

(
  for bucket in mlflow dvc inventories; do
    for _ in $(seq 120); do
      printf 's3.bucket.create -name %s\ns3.bucket.list\n' "$bucket" |
        weed shell -master="127.0.0.1:$INTERNAL_PORT" 2>/dev/null | grep -q "$bucket" && break
      sleep 1
    done
  done
) &

# Master, volume and filer ask for no credentials, so only the S3 port listens beyond loopback.
exec weed server -dir="$DATA" -ip=127.0.0.1 -ip.bind=127.0.0.1 \
  -master.telemetry=false -master.port="$INTERNAL_PORT" -master.volumeSizeLimitMB=1024 \
  -volume.port=$((INTERNAL_PORT + 1)) -volume.max=0 -filer.port=$((INTERNAL_PORT + 2)) \
  -s3 -s3.ip.bind="$LISTEN" -s3.port="$S3_PORT" -s3.port.iceberg=0 -s3.iam=false \
  -s3.config="$DATA/s3.json"
