# A team's MLflow server, on PostgreSQL and S3-compatible storage, which is also the DVC remote.
#   python make_env.py > .env && docker compose up --detach --build
# Ports are published on loopback. Put a TLS proxy in front to reach them from other machines.
name: roofsight

services:
  postgres:
    image: postgres:18
    restart: unless-stopped
    environment:
      POSTGRES_USER: mlflow
      POSTGRES_DB: mlflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run make_env.py}
    volumes:
      - postgres:/var/lib/postgresql
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=mlflow]
      interval: 2s
      retries: 60

  storage:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    entrypoint: [sh, /start-storage.sh]
    environment:
      LISTEN: 0.0.0.0
      DATA: /data
      S3_PORT: "8333"
      INTERNAL_PORT: "9333"
      MLFLOW_S3_SECRET: ${MLFLOW_S3_SECRET:?run make_env.py}
      TEAM_S3_SECRET: ${TEAM_S3_SECRET:?run make_env.py}
    ports:
      - 127.0.0.1:8333:8333
    volumes:
      - storage:/data
      - ./start-storage.sh:/start-storage.sh:ro

  mlflow:
    build:
      context: ..
      dockerfile: infra/Dockerfile
      target: server
    restart: unless-stopped
    depends_on:
      postgres:
        condition: service_healthy
      storage:
        condition: service_started
    environment:
      LISTEN: 0.0.0.0
      MLFLOW_PORT: "5000"
      ALLOWED_HOSTS: ${ALLOWED_HOSTS:-127.0.0.1:5000,localhost:5000}
      ALLOWED_ORIGINS: ${ALLOWED_ORIGINS:-}
      POSTGRES_ADDRESS: postgres:5432
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run make_env.py}
      MLFLOW_AUTH_ADMIN_PASSWORD: ${MLFLOW_ADMIN_PASSWORD:?run make_env.py}
      MLFLOW_FLASK_SERVER_SECRET_KEY: ${MLFLOW_SESSION_SECRET:?run make_env.py}
      MLFLOW_S3_ENDPOINT_URL: http://storage:8333
      AWS_ACCESS_KEY_ID: mlflow
      AWS_SECRET_ACCESS_KEY: ${MLFLOW_S3_SECRET:?run make_env.py}
    ports:
      - 127.0.0.1:5000:5000

volumes:
  postgres:
  storage:
