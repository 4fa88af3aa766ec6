"""A real PostgreSQL and a real S3-compatible server, both on loopback."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
import psycopg
import pytest

from tests.helpers import eventually, free_port

PASSWORD = "s3cr@t/pass:word"


class Postgres:
    def __init__(self, programs, folder):
        self.programs, self.folder, self.port = programs, folder, free_port()
        self.user = {"user": "nobody"} if os.geteuid() == 0 else {}  # it refuses to run as root
        (folder / "password").write_text(PASSWORD)
        if self.user:
            shutil.chown(folder, "nobody")
        create = ["-D", "data", "-U", "owner", "-A", "scram-sha-256", "--pwfile=password", "-E", "UTF8", "--no-sync"]
        subprocess.run([programs / "initdb", *create], cwd=folder, check=True, capture_output=True, **self.user)

    @property
    def url(self):
        return f"postgresql://owner:${{WAREHOUSE_PASSWORD}}@127.0.0.1:{self.port}/postgres"

    def start(self):
        options = ["-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-c", "timezone=America/Denver"]
        self.process = subprocess.Popen(
            [self.programs / "postgres", *options], cwd=self.folder, stderr=subprocess.DEVNULL, **self.user
        )
        eventually(self._answers)

    def kill(self):
        children = psutil.Process(self.process.pid).children()
        self.process.send_signal(signal.SIGKILL)
        for child in children:
            with suppress(psutil.NoSuchProcess):
                child.kill()
        self.process.wait()

    def connect(self, **options):
        return psycopg.connect(
            host="127.0.0.1", port=self.port, user="owner", password=PASSWORD, dbname="postgres", **options
        )

    def rows(self, sql, *parameters):
        with self.connect() as connection:
            cursor = connection.execute(sql, parameters or None)
            return cursor.fetchall() if cursor.description else None

    def _answers(self):
        with suppress(psycopg.OperationalError):
            return self.rows("SELECT 1")


@pytest.fixture(scope="session")
def postgres_server():
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if not found:
        pytest.skip("PostgreSQL is not installed")
    with tempfile.TemporaryDirectory() as folder:  # pytest's own folders are closed to other users
        server = Postgres(Path(found).parent, Path(folder))
        server.start()
        yield server
        server.process.send_signal(signal.SIGINT)
        server.process.wait()


@pytest.fixture
def postgres(postgres_server, monkeypatch):
    monkeypatch.setenv("WAREHOUSE_PASSWORD", PASSWORD)
    return postgres_server


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr("mixplan.remote.outages.PATIENCE", 0)


@pytest.fixture
def s3(tmp_path, monkeypatch):
    """The file system of a server with the bucket `shop`. Its `process` can be killed."""
    import s3fs

    weed, port = shutil.which("weed") or pytest.skip("SeaweedFS is not installed"), free_port()
    identity = {"name": "tests", "credentials": [{"accessKey": "tests", "secretKey": PASSWORD}], "actions": ["Admin"]}
    (folder := tmp_path / "weed").mkdir()
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    ports = {
        f"{part}.port{kind}": free_port() for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
    }
    ports |= {"s3.port": port, "s3.port.iceberg": 0}
    options = ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", f"-dir={folder}", "-s3", "-s3.config=s3.json"]
    options += ["-master.volumeSizeLimitMB=16", "-master.telemetry=false", *(f"-{key}={ports[key]}" for key in ports)]
    variables = {"ENDPOINT_URL": f"http://127.0.0.1:{port}", "ACCESS_KEY_ID": "tests", "SECRET_ACCESS_KEY": PASSWORD}
    for name, text in (variables | {"EC2_METADATA_DISABLED": "true", "DEFAULT_REGION": "us-east-1"}).items():
        monkeypatch.setenv(f"AWS_{name}", text)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with (folder / "log").open("w") as log:
        process = subprocess.Popen([weed, "server", *options], cwd=folder, stdout=log, stderr=log)
    storage = s3fs.S3FileSystem(skip_instance_cache=True, use_listings_cache=False)

    def takes_a_file():
        with suppress(Exception):
            storage.makedirs("shop", exist_ok=True)
            storage.pipe("shop/other.txt", b"kept")
            return True

    try:
        eventually(takes_a_file)
        storage.process = process
        yield storage
    finally:
        process.kill()
        process.wait()
