import importlib
import os

import pytest


@pytest.fixture(scope="session")
def s3_server():
    pytest.importorskip("moto")
    from tests.storage.s3_server import S3Server

    server = S3Server()
    yield server
    server.stop()


@pytest.fixture
def s3(s3_server, monkeypatch):
    """An empty bucket "shop". No setting of the machine's own can lead a request anywhere else."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setattr("fsspec.config.conf", {})
    variables = {
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": s3_server.endpoint,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "no_proxy": "127.0.0.1",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("easyinput.storage.retries._LONGEST_WAIT_SECONDS", 0.002)
    # A machine that stalls must not make a passing fault look like a lasting one.
    monkeypatch.setattr("easyinput.storage.retries._PATIENCE_SECONDS", 120)
    s3_server.reset()
    return s3_server


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setenv("EASYINPUT_RETRY_SECONDS", "0.05")


@pytest.fixture
def memory():
    """fsspec's file system in memory, which is read as any store but S3 is."""
    system = pytest.importorskip("fsspec").filesystem("memory")
    system.makedirs("/shop", exist_ok=True)
    yield system
    system.rm("/shop", recursive=True)


@pytest.fixture
def stand_in(request, tmp_path, monkeypatch):
    """The store that the parameter names. Its client has made-up credentials and knows only loopback."""
    if request.param == "s3":
        server = request.getfixturevalue("s3")
        from tests.storage.stand_ins import S3

        yield S3(server)
        return
    # gcsfs would otherwise ask Google about the bucket by gRPC. It reads this when it is imported.
    monkeypatch.setenv("GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT", "false")
    # Its telemetry would ask the metadata server what machine this is.
    monkeypatch.setenv("GCSFS_NO_TELEMETRY", "true")
    monkeypatch.setenv("NO_GCE_CHECK", "true")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    client = pytest.importorskip({"gs": "gcsfs", "az": "adlfs"}.get(request.param, "fsspec"))
    from tests.storage import stand_ins

    registry = importlib.import_module("fsspec.registry")._registry
    settings = importlib.import_module("fsspec.config").conf
    for name in list(settings):
        monkeypatch.delitem(settings, name)
    if request.param == "hdfs":
        store = stand_ins.Arrow(tmp_path / "cluster")
        monkeypatch.setitem(registry, "hdfs", store.file_system)
        yield store
        return
    if request.param == "gs":
        assert client.GCSFileSystem is client.core.GCSFileSystem
    server = {"gs": stand_ins.Gcs, "az": stand_ins.Azure, "http": stand_ins.Web}[request.param]()
    for name, options in server.settings.items():
        monkeypatch.setitem(settings, name, options)
    yield server
    server.stop()
    # Without these settings the client would go to the real cloud, so no later test finds it loaded.
    registry.pop(request.param, None)
