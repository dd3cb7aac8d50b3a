"""Input from, and reports to, a real S3 server on loopback. Its credentials are made up."""

import json
import logging

import httpx
import pyarrow.parquet as pq
import pytest

import seqmine
from seqmine.ingest.sources.files import find_inputs
from seqmine.store.files import hash_file
from seqmine.store.uploading import upload_report
from tests.ingest.helpers import write
from tests.scale.cases import unequal_customers

ROWS = unequal_customers()
KEY, SECRET = "AKIAMADEUPFORTHETEST", "made-up-secret-0451"


@pytest.fixture(scope="module")
def endpoint():
    pytest.importorskip("s3fs")
    server = pytest.importorskip("moto.server").ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    yield "http://{}:{}".format(*server.get_host_and_port())
    server.stop()


@pytest.fixture
def s3(endpoint, monkeypatch, tmp_path):
    """The bucket `shop`, with two exports. Nothing of the machine's own AWS set-up is used."""
    import s3fs

    environment = {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ENDPOINT_URL_S3": endpoint,
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": str(tmp_path / "none"),
        "AWS_SHARED_CREDENTIALS_FILE": str(tmp_path / "none"),
        "NO_PROXY": "127.0.0.1",
    }
    for name in ("AWS_PROFILE", "AWS_SESSION_TOKEN", "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS"):
        monkeypatch.delenv(name, raising=False)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("fsspec.config.conf", {})
    monkeypatch.setattr(logging.getLogger("werkzeug"), "disabled", True)
    s3fs.S3FileSystem.clear_instance_cache()
    system = s3fs.S3FileSystem(endpoint_url=endpoint, use_listings_cache=False)
    system.mkdir("shop")
    for name, rows in (("first", ROWS.slice(0, 4000)), ("second", ROWS.slice(4000))):
        with system.open(f"shop/exports/{name}.parquet", "wb") as file:
            pq.write_table(rows, file)
    yield system
    system.rm("shop", recursive=True)
    s3fs.S3FileSystem.clear_instance_cache()


@pytest.mark.parametrize("url", ["s3://shop/exports", "s3://shop/exports/*.parquet"])
def test_a_folder_or_glob_on_s3_gives_the_local_result(s3, url):
    assert seqmine.mine(url, min_count=40).to_arrow().equals(seqmine.mine(ROWS, min_count=40).to_arrow())


@pytest.mark.parametrize("pattern", ["2024-*", "[2024]/", "", "**/*.csv"])
def test_s3_gives_the_same_files_as_a_disk(s3, tmp_path, pattern):
    names = ["2024-01.csv", "2024-02/a.csv", "2024-02/_temporary/a.csv", "[2024]/b.csv", "2/c.csv"]
    for name in [
        *names,
        *(f"reports/run/{name}" for name in ("manifest.json", "index.html", "patterns.csv")),
    ]:
        s3.pipe(f"shop/x/{name}", write(tmp_path, "1", name).read_bytes())
    on_disk, on_s3 = (
        [file.location.removeprefix(root) for file in find_inputs([root + pattern]).files]
        for root in (f"{tmp_path}/", "s3://shop/x/")
    )
    assert on_s3 == on_disk


def test_a_run_reads_and_publishes_on_s3_and_records_no_credentials(s3, cli, prefect_server, tmp_path):
    done = cli("run", "s3://shop/exports", "--min-count", 40, "--publish", "s3://shop/reports", "--json")
    assert done.status == 0, done.err
    manifest = json.loads(done.out)
    assert manifest["patterns"] == len(seqmine.mine(ROWS, min_count=40))
    run_id = s3.cat("shop/reports/patterns/latest.txt").decode().strip()
    assert f"url={run_id}/index.html" in s3.cat("shop/reports/patterns/latest.html").decode()
    s3.get(f"shop/reports/patterns/{run_id}/", f"{tmp_path / 'copy'}/", recursive=True)
    copy, original = (
        {path.name: hash_file(path) for path in (tmp_path / folder).iterdir()}
        for folder in ("copy", "reports/patterns/latest")
    )
    assert {"index.html", "manifest.json", "patterns.csv", "patterns.parquet"} <= copy.keys()
    assert copy == original
    for page in ("latest.html", f"{run_id}/index.html"):
        assert s3.info(f"shop/reports/patterns/{page}")["ContentType"] == "text/html"

    login = tuple(prefect_server.environment["PREFECT_API_AUTH_STRING"].split(":", 1))
    with httpx.Client(base_url=f"{prefect_server.url}/api", auth=login, trust_env=False) as api:
        flow_run = api.get(f"/flow_runs/{manifest['prefect_flow_run']}")
        logs = api.post("/logs/filter", json={"logs": {"flow_run_id": {"any_": [flow_run.json()["id"]]}}})
    assert flow_run.json()["parameters"]["publish"] == "s3://shop/reports"
    assert logs.json()
    records = [flow_run.content, logs.content, (done.out + done.err).encode()]
    records += [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert not [record for record in records if KEY.encode() in record or SECRET.encode() in record]


def test_a_missing_bucket_is_not_created_and_the_report_is_kept(s3, cli, prefect_server, tmp_path):
    done = cli("run", "s3://shop/exports/first.parquet", "--min-count", 90, "--publish", "s3://shpo/reports")
    assert done.status == 2
    assert "was not copied to s3://shpo/reports" in done.err
    assert s3.ls("") == ["shop"]
    assert (tmp_path / "reports/patterns/latest/index.html").exists()
    published = seqmine.open_run(workspace=tmp_path)
    upload_report(published, (tmp_path / "share").as_uri())
    assert (tmp_path / "share/patterns" / published.run_id / "manifest.json").exists()


@pytest.mark.parametrize("option", ["source", "items", "publish"])
@pytest.mark.parametrize("url", [f"s3://{KEY}:{SECRET}@shop/a.csv", f"s3://shop/a.csv?token={SECRET}"])
def test_a_login_in_a_url_never_becomes_a_flow_parameter(monkeypatch, tmp_path, option, url):
    monkeypatch.setattr("seqmine.flows.api.run_flow", lambda *given: pytest.fail("the flow was started"))
    with pytest.raises(seqmine.InputError, match="Give credentials in the environment") as refusal:
        seqmine.run(**{"source": "a.csv", "workspace": tmp_path, option: url})
    assert SECRET not in str(refusal.value)
