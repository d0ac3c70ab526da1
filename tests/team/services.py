"""The services of infra/compose.yaml, started on loopback from its own settings and scripts."""

import os
import re
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import boto3
import requests
from botocore.config import Config
from ruamel.yaml import YAML

from tests.commands import ROOT, environment, program, run

INFRA = ROOT / "infra"


@dataclass(frozen=True)
class Team:
    mlflow: str
    storage: str
    env: dict
    """What a member, or a workflow, has in its environment."""


def fresh_secrets():
    return dict(line.split("=") for line in run("python", INFRA / "make_env.py").stdout.split())


def free_ports(count):
    """Consecutive ports that are free, as are those 10,000 higher, which SeaweedFS also takes."""
    for first in range(12000 + os.getpid() % 400 * 20, 22000, 20):
        with suppress(OSError), ExitStack() as stack:
            for port in range(first, first + count):
                for offset in (0, 10_000):
                    stack.enter_context(socket.create_server(("127.0.0.1", port + offset)))
            return range(first, first + count)
    raise RuntimeError("No free ports")


@contextmanager
def started(command, log, ready, stop="SIGKILL", **options):
    with log.open("w") as stream:
        process = subprocess.Popen(
            command, stdout=stream, stderr=stream, start_new_session=True, **options
        )
    try:
        deadline = time.monotonic() + 120
        while True:
            with suppress(Exception):
                ready()
                break
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()[-3000:]
            time.sleep(0.5)
        yield
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, getattr(signal, stop))
        process.wait()


@contextmanager
def team_services(folder):
    secrets, services = fresh_secrets(), YAML(typ="safe").load(INFRA / "compose.yaml")["services"]
    postgres, mlflow, s3, internal, *_ = free_ports(6)
    programs = Path(program("postgres")).parent, Path(program("weed")).parent
    storage = f"http://127.0.0.1:{s3}"

    def settings(service, **here):
        def filled(text):
            return re.sub(r"\$\{(\w+):[?-]([^}]*)}", lambda m: secrets.get(m[1], m[2]), text)

        stated = {key: filled(value) for key, value in services[service]["environment"].items()}
        assert set(here) <= set(stated), "Only addresses that compose.yaml sets may differ here"
        env = environment(**stated | {key: str(value) for key, value in here.items()})
        return env | {"PATH": os.pathsep.join([env["PATH"], *map(str, programs)])}

    with ExitStack() as stack:
        # PostgreSQL refuses to run as root, and another user cannot enter pytest's folders.
        cluster = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        cluster.chmod(0o777)
        database, user = settings("postgres"), {"user": 65534} if os.geteuid() == 0 else {}
        (cluster / "password").write_text(database["POSTGRES_PASSWORD"])
        owner = ["--username", database["POSTGRES_USER"]]
        tools = {"cwd": cluster, "check": True, "capture_output": True}
        subprocess.run(
            [
                programs[0] / "initdb",
                "data",
                *owner,
                "--pwfile=password",
                "--auth=scram-sha-256",
                "--no-sync",
            ],
            **tools,
            **user,
        )
        create = [
            programs[0] / "createdb",
            "-h",
            "127.0.0.1",
            "-p",
            str(postgres),
            *owner,
            database["POSTGRES_DB"],
        ]
        stack.enter_context(
            started(
                [
                    programs[0] / "postgres",
                    "-D",
                    "data",
                    "-h",
                    "127.0.0.1",
                    "-p",
                    str(postgres),
                    "-k",
                    "",
                ],
                folder / "postgres.log",
                lambda: subprocess.run(
                    create, env={"PGPASSWORD": database["POSTGRES_PASSWORD"]}, **tools
                ),
                "SIGQUIT",
                cwd=cluster,
                **user,
            )
        )
        keys = {"aws_access_key_id": "team", "aws_secret_access_key": secrets["TEAM_S3_SECRET"]}
        client = boto3.client(
            "s3", endpoint_url=storage, config=Config(retries={"max_attempts": 0}), **keys
        )
        stack.callback(client.close)
        stack.enter_context(
            started(
                ["sh", INFRA / "start-storage.sh"],
                folder / "storage.log",
                lambda: client.head_bucket(Bucket="inventories"),
                cwd=folder,
                env=settings(
                    "storage", LISTEN="127.0.0.1", DATA=folder, S3_PORT=s3, INTERNAL_PORT=internal
                ),
            )
        )
        address = f"http://127.0.0.1:{mlflow}"
        stack.enter_context(
            started(
                ["sh", INFRA / "start-mlflow.sh"],
                folder / "mlflow.log",
                lambda: requests.get(f"{address}/health", timeout=5).raise_for_status(),
                cwd=folder,
                env=settings(
                    "mlflow",
                    LISTEN="127.0.0.1",
                    MLFLOW_PORT=mlflow,
                    ALLOWED_HOSTS="127.0.0.1:*",
                    POSTGRES_ADDRESS=f"127.0.0.1:{postgres}",
                    MLFLOW_S3_ENDPOINT_URL=storage,
                ),
            )
        )
        member = {"username": "member", "password": secrets["MLFLOW_SESSION_SECRET"][::-1]}
        admin = ("admin", secrets["MLFLOW_ADMIN_PASSWORD"])
        requests.post(
            f"{address}/api/2.0/mlflow/users/create", json=member, auth=admin, timeout=60
        ).raise_for_status()
        env = {
            "MLFLOW_TRACKING_URI": address,
            **{f"MLFLOW_TRACKING_{key.upper()}": value for key, value in member.items()},
            **{key.upper(): value for key, value in keys.items()},
            "FSSPEC_S3_ENDPOINT_URL": storage,
            "XDG_CACHE_HOME": str(folder / "cache"),
        }
        yield Team(address, storage, env)
