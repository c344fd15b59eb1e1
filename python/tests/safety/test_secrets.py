"""Signatures and tokens go to their own servers, and appear nowhere else."""

import json
import pickle
import subprocess
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

import quadrat as q

from .servers import (
    SECRET,
    Answer,
    Request,
    Serve,
    command,
    document,
    item,
    listing,
    opened,
    raster,
    serve,
    sources,
    status,
)

__all__ = ["raster", "serve"]
Files = Callable[[Request], Answer]
KEYS = {"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "key", "AWS_SESSION_TOKEN": SECRET}


def set_variables(monkeypatch: pytest.MonkeyPatch, **variables: str) -> None:
    for name, value in variables.items():
        monkeypatch.setenv(name, value)


def write_vrt(path: Path, source: str) -> str:
    path.write_text(
        '<VRTDataset rasterXSize="8" rasterYSize="8"><VRTRasterBand dataType="UInt16" band="1">'
        f"<SimpleSource><SourceFilename>{source.replace('&', '&amp;')}</SourceFilename>"
        "</SimpleSource></VRTRasterBand></VRTDataset>"
    )
    return str(path)


@pytest.mark.parametrize(
    "call",
    [
        "info --manifest {url}",
        "info --config {url}",
        "info --config {folder}/typed.toml",
        "info --manifest {folder}/headless.csv",
        "info --config {folder}/image.toml --region {url}",
        "info --image {url}",
        "info --image /vsicurl/{url}",
        "info --image {bare}",
        "info --image {password}",
        "stats --image {folder}/outer.vrt",
        "info {url}",
        "info --image {image} --memory {url}",
        "stats --image {image} --split {url} --part train",
        "split --image {image} --polygons {url} -o {folder}/split.geojson",
        "evaluate --image {image} --mask {image} --prediction {url}",
        "convert {url} -o {folder}/copy.tif",
    ],
)
def test_no_mistake_prints_a_signature(
    call: str, serve: Serve, raster: Files, tmp_path: Path
) -> None:
    server = serve(lambda request: (403, {}, f"<Code>{request}</Code> {request}".encode()))
    url, image = f"{server.url}/b.tif?v=1&sig=a/{SECRET}", tmp_path / "served" / "a.tif"
    (tmp_path / "typed.toml").write_text(f'[layers.image]\nstac = "{url}"')
    (tmp_path / "image.toml").write_text(f'[layers.image]\npaths = "{image}"')
    (tmp_path / "headless.csv").write_text(f"{url}\n{url}\n")
    write_vrt(tmp_path / "outer.vrt", f"/vsicurl/{url}")
    call = call.format(
        url=url,
        bare=url.removeprefix("http://"),
        password=server.url.replace("//", f"//me:{SECRET}@"),
        folder=tmp_path,
        image=image,
    )
    code, printed = command(*call.split())
    assert code != 0
    assert "error" in printed
    assert SECRET not in printed


def test_nothing_that_is_shown_or_written_holds_a_signature(
    serve: Serve, raster: Files, tmp_path: Path
) -> None:
    server = serve(lambda request: raster(request) if request.query["sig"] else status(403))
    url, out = f"{server.url}/a.tif?sig={SECRET}", tmp_path / "out"
    out.mkdir()
    (tmp_path / "rows.csv").write_text(f"image\n{url}\n")
    (tmp_path / "quadrat.toml").write_text(
        f'[remote]\nearthdata_token = "{SECRET}"\n[layers.image]\npaths = "{url}"'
    )
    (tmp_path / "item.json").write_text(json.dumps(item(1, url)))
    remote, image = q.Remote(earthdata_token=SECRET), q.Image(url)
    shown: list[Any] = [remote, image, q.Stac(f"{server.url}/a?name=o'clock&sig={SECRET}")]
    for number, data in enumerate(
        [
            q.Dataset(image=image, remote=remote, index=out / "index"),
            q.Dataset(image=q.Image(), manifest=tmp_path / "rows.csv"),
            q.Dataset(image=q.Image(stac=q.Stac(tmp_path / "item.json")), index=out / "items"),
            q.Dataset.from_config(tmp_path / "quadrat.toml"),
        ]
    ):
        split = q.split.grid_cells(data, {"a": 0.5, "b": 0.5}, cell_size="64px", size=16)
        split.save(out / f"{number}.geojson")
        loader = q.Loader(q.RandomSampler(split["a"], 16, count=2), batch_size=2)
        loader.write_chips(out / f"chips{number}")
        shown += [data, data.config, data.warnings, split, loader, loader.state_dict()]
        shown += [data.summary(), vars(data.summary()), next(iter(loader))["meta"]]
    shown.append(vars(q.convert(url, out / "copy.tif")))
    assert f"{server.url}/a.tif" in repr(shown)
    assert SECRET not in repr(shown) + "".join(map(str, shown))
    for path in out.rglob("*"):
        assert SECRET not in str(path)
        assert path.is_dir() or SECRET.encode() not in path.read_bytes(), path


def test_another_process_gets_the_secrets_in_a_pickle(
    serve: Serve, raster: Files, tmp_path: Path
) -> None:
    def answer(request: Request) -> Answer:
        given = request.query.get("sig"), request.headers.get("authorization")
        return raster(request) if given == (SECRET, f"Bearer {SECRET}") else status(403)

    url = serve(answer).url
    (tmp_path / "quadrat.toml").write_text(
        f'[remote]\nearthdata_token = "{SECRET}"\nearthdata_hosts = "{url}"\n'
        f'[layers.image]\npaths = "{url}/a.tif?sig={SECRET}"'
    )
    data = q.Dataset.from_config(tmp_path / "quadrat.toml")
    program = "import pickle, sys; pickle.load(sys.stdin.buffer).stats()"
    subprocess.run([sys.executable, "-c", program], input=pickle.dumps(data), check=True)
    with pytest.raises(q.ConfigError, match="query was left out"):
        opened(data.config["layers"]["image"]["paths"])


def test_a_traceback_holds_no_secret(serve: Serve, tmp_path: Path) -> None:
    url = f"{serve(lambda _: status(404)).url}/a.tif?sig={SECRET}"

    class Url:
        def __repr__(self) -> str:
            return f"URL({url!r})"

    def failing_hook(url: str) -> str:
        raise ValueError(f"cannot sign {url}")

    def from_config(line: str) -> q.Dataset:
        (tmp_path / "quadrat.toml").write_text(f"[remote]\n{line}")
        return q.Dataset.from_config(tmp_path / "quadrat.toml")

    calls: list[Callable[[], object]] = [
        lambda: opened(url, sign=failing_hook),
        lambda: opened(url, sign_in=SECRET),
        lambda: opened(url, earthdata_token=f"{SECRET} x"),
        lambda: opened(url, retries=url),
        lambda: q.Image(Url()),  # type: ignore[arg-type]
        lambda: from_config(f"earthdata_token = {SECRET}"),
        lambda: from_config(f'earthdata_token = ["{SECRET}"]'),
        lambda: from_config(f'earthdata_token = "{SECRET}'),
    ]
    for call in calls:
        with pytest.raises(q.Error) as raised:
            call()
        assert SECRET not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize("url", ["{origin}/a.tif?sig=" + SECRET, "s3://b/a.tif", "s3://b/*.tif"])
def test_a_redirect_takes_no_secret_to_another_origin(
    url: str, serve: Serve, raster: Files, monkeypatch: pytest.MonkeyPatch
) -> None:
    set_variables(monkeypatch, **KEYS)
    mirror = serve(lambda it: raster(it) if it.path.endswith(".tif") else listing("a.tif"))
    origin = serve(lambda request: status(307, Location=mirror.url + request.path))
    assert len(sources(opened(url.format(origin=origin.url), endpoint=origin.url))) == 1
    assert all(SECRET in str(request) for request in origin.log)
    names = {name for request in mirror.log for name in request.headers}
    assert names <= {"host", "accept", "accept-encoding", "user-agent", "range", "content-length"}
    assert SECRET not in str(mirror.log)


def test_a_signed_request_does_not_leave_tls(
    serve: Serve, raster: Files, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    keys = tmp_path / "keys.pem"
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -days 2 -keyout - -out - "
    make += "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE"
    keys.write_bytes(subprocess.run(make.split(), capture_output=True, check=True).stdout)
    if sys.platform != "linux":
        pytest.skip("only Linux takes certificates from a variable")
    monkeypatch.setenv("SSL_CERT_FILE", str(keys))
    plain = serve(raster)
    safe = serve(lambda request: status(302, Location=plain.url + request.path), keys)
    with pytest.raises(q.ReadError, match="without TLS"):
        opened(f"{safe.url}/a.tif?sig={SECRET}")
    assert not plain.log
    assert sources(opened(f"{safe.url}/a.tif"))


def test_endless_and_local_redirects_are_errors(serve: Serve) -> None:
    for target, cause in [("/a.tif", "more than 10 times"), ("file:///a.tif", "not a web URL")]:
        server = serve(lambda _, target=target: status(302, Location=target))
        with pytest.raises(q.ReadError, match=cause):
            opened(f"{server.url}/a.tif")


def test_the_hook_sees_only_its_own_hosts(serve: Serve, raster: Files, tmp_path: Path) -> None:
    def answer(request: Request) -> Answer:
        return document({"features": items}) if request.path == "/items" else raster(request)

    def signed_hosts(source: str | Path, **settings: Any) -> set[str]:
        own.log.clear()
        other.log.clear()
        data = opened(q.Stac(source), sign=lambda url: f"{url}?sig={SECRET}", **settings)
        assert len(sources(data)) == 2
        return {server.url for server in (own, other) if SECRET in str(server.log)}

    own, other = serve(answer), serve(raster)
    items = [item(1, f"{other.url}/a.tif"), item(2, f"{own.url}/a.tif")]
    assert signed_hosts(f"{own.url}/items") == {own.url}
    assert signed_hosts(f"{own.url}/items", sign_hosts=other.url) == {other.url}
    (tmp_path / "items.json").write_text(json.dumps({"features": items}))
    assert signed_hosts(tmp_path / "items.json", sign_hosts=[own.url]) == {own.url}
    with pytest.raises(q.ConfigError, match="sign_hosts"):
        signed_hosts(tmp_path / "items.json")
    other.answer = lambda _: status(403)
    with pytest.raises(q.ReadError, match=f"{other.url}, add that to `sign_hosts`"):
        signed_hosts(f"{own.url}/items")


def test_urls_that_differ_only_in_their_query_are_not_taken_for_one_file(
    serve: Serve, raster: Files, tmp_path: Path
) -> None:
    url = f"{serve(raster).url}/a.tif"
    assert sources(opened([f"{url}?v=1&sig=a", f"{url}?sig=b&v=1"])) == [url]
    (tmp_path / "rows.csv").write_text(f"image\n{url}?id=1\n{url}?id=2\n")
    calls: list[Callable[[], object]] = [
        lambda: opened([f"{url}?id=1", f"{url}?id=2"]),
        lambda: q.Dataset(image=q.Image(f"{url}?id=1"), other=q.Image(f"{url}?id=2")),
        lambda: q.Dataset(image=q.Image(), manifest=tmp_path / "rows.csv"),
    ]
    for call in calls:
        with pytest.raises(q.ConfigError, match="two queries"):
            call()


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, "b.store.test/a.tif"),
        ({"AWS_VIRTUAL_HOSTING": "FALSE"}, "store.test/b/a.tif"),
        ({"AWS_ENDPOINT_URL": "http://store.test/"}, "store.test/b/a.tif"),
        ({"AWS_S3_ENDPOINT": "http://store.test", "AWS_HTTPS": "YES"}, "b.store.test/a.tif"),
    ],
)
def test_gdals_variables_name_the_server_and_who_pays(
    variables: dict[str, str],
    expected: str,
    serve: Serve,
    raster: Files,
    monkeypatch: pytest.MonkeyPatch,
) -> None:
    store = serve(lambda it: listing("a.tif") if it.query else raster(it), proxy=True)
    gdal = {"AWS_S3_ENDPOINT": "store.test", "AWS_HTTPS": "NO", "AWS_REQUEST_PAYER": "requester"}
    set_variables(monkeypatch, **KEYS, **{**gdal, **variables})
    assert sources(opened("s3://b/*.tif")) == ["s3://b/a.tif"]
    assert store.log[-1].host + store.log[-1].path == expected
    assert {it.headers["x-amz-request-payer"] for it in store.log} == {"requester"}
    store.log.clear()
    monkeypatch.setenv("AWS_NO_SIGN_REQUEST", "YES")
    assert sources(opened("s3://b/*.tif"))
    assert not any("authorization" in it.headers or SECRET in str(it) for it in store.log)


def test_two_endpoints_are_refused_until_the_option_settles_it(
    serve: Serve, raster: Files, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    first, second = serve(raster), serve(raster)
    (tmp_path / "aws").write_text(
        f"[profile p]\nservices = own\n[services own]\ns3 =\n  endpoint_url = {second.url}\n"
        f"sts =\n  endpoint_url = {first.url}\n"
    )
    files = dict.fromkeys(["AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"], f"{tmp_path}/aws")
    set_variables(monkeypatch, **KEYS, **files, AWS_PROFILE="p")
    assert sources(opened("s3://b/a.tif"))
    monkeypatch.setenv("AWS_S3_ENDPOINT", first.url)
    with pytest.raises(q.ConfigError, match=f"{first.url}, but the AWS profile names {second.url}"):
        opened("s3://b/a.tif")
    monkeypatch.setenv("AWS_ENDPOINT_URL", second.url)
    with pytest.raises(q.ConfigError, match=r"but AWS_ENDPOINT_URL names .* set `endpoint`"):
        opened("s3://b/a.tif")
    assert sources(opened("s3://b/a.tif", endpoint=second.url))
    assert not first.log


def test_the_sources_of_a_vrt_are_asked_of_the_same_server(
    serve: Serve, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    store = serve(lambda _: status(404))
    set_variables(monkeypatch, **KEYS, AWS_ENDPOINT_URL=store.url)
    command("stats", "--image", write_vrt(tmp_path / "a.vrt", "/vsis3/b/a.tif"))
    assert "/b/a.tif" in {request.path for request in store.log}
