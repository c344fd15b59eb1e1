"""Catalogues, stores and sign-in services, on mocks that follow their documentation."""

import gzip
import json
import os
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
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


@pytest.mark.parametrize("method", ["GET", "POST"])
@pytest.mark.parametrize("way", ["headers", "merged headers", "body", "merged body"])
def test_every_page_of_a_search_is_read(method: str, way: str, serve: Serve, raster: Files) -> None:
    def answer(request: Request) -> Answer:
        if request.path == "/":
            search = {"rel": "search", "href": "/old", "method": method, "headers": {"Key": "k"}}
            return document({"type": "Catalog", "links": [search]})
        if request.path == "/old" and method == "POST":
            return status(301, Location="/search")
        if request.path.endswith(".tif"):
            return raster(request)
        fields = request.body or request.query
        page = int(request.headers.get("search-after") or fields.get("page", 1))
        searches.append(("collections" in fields, "key" in request.headers, request.method))
        link = {"rel": "next", "href": f"{server.url}/search", "method": method}
        link |= {"merge": True} if "merged" in way else {}
        if "headers" in way:
            link["headers"] = {"Search-After": [str(page + 1)]}
        else:
            link["body"] = {"page": page + 1}
        return document({"features": [item(page, f"{page}.tif")], "links": [link] * (page < 3)})

    searches: list[tuple[bool, bool, str]] = []
    server = serve(answer)
    found = sources(opened(q.Stac(f"{server.url}/", collections="c")))
    assert found == [f"{server.url}/{page}.tif" for page in (1, 2, 3)]
    repeats_search = "merged" in way or (method, way) == ("POST", "headers")
    assert searches == [(True, True, method), *[(repeats_search, "merged" in way, method)] * 2]


def test_a_links_headers_stay_with_its_origin(serve: Serve, raster: Files) -> None:
    files = serve(raster)
    last = serve(lambda _: document({"features": [item(1, f"{files.url}/a.tif")]}))
    pages = {
        "/1": {"rel": "next", "href": "2", "headers": {"Token": SECRET}},
        "/2": {"rel": "next", "href": f"{last.url}/3", "merge": True},
    }
    first = serve(lambda request: document({"features": [], "links": [pages[request.path]]}))
    assert sources(opened(q.Stac(f"{first.url}/1")))
    assert first.log[1].headers["token"] == SECRET
    assert SECRET not in str(last.log + files.log)


def test_links_start_where_a_redirect_ends(serve: Serve, raster: Files) -> None:
    def answer(request: Request) -> Answer:
        if request.path in moves:
            return status(302, Location=moves[request.path])
        return document(item(1, "./a.tif")) if request.path.endswith("json") else raster(request)

    own, other = serve(answer), serve(answer)
    moves = {
        "/near": "v2/item.json",
        "/far": f"{other.url}/v3/item.json",
        "/stored": f"{other.url}/blobs/9f.json?X-Amz-Signature=1",
    }
    for path, folder in [
        ("near", f"{own.url}/v2"),
        ("far", f"{other.url}/v3"),
        ("stored", own.url),
    ]:
        assert sources(opened(q.Stac(f"{own.url}/{path}?sig={SECRET}"))) == [f"{folder}/a.tif"]
    assert all(request.query == {"sig": SECRET} for request in own.log if ".tif" in request.path)
    assert SECRET not in str(other.log)


def test_gzip_is_inflated(serve: Serve, raster: Files) -> None:
    whole = gzip.compress(json.dumps(item(1, "a.tif")).encode())
    bodies = {"/whole": whole, "/cut": whole[:-9]}
    gzipped = {"Content-Encoding": "gzip"}
    server = serve(lambda it: (200, gzipped, bodies[it.path]) if it.path in bodies else raster(it))
    assert sources(opened(q.Stac(f"{server.url}/whole")))
    with pytest.raises(q.ReadError, match="cut: its gzip is damaged"):
        opened(q.Stac(f"{server.url}/cut"))


def test_an_alternate_is_chosen_by_its_name(serve: Serve, raster: Files, tmp_path: Path) -> None:
    url, path = serve(raster).url, tmp_path / "item.json"
    copies = {
        "s3": {"href": "s3://b/a.tif"},
        "1": {"href": "served/a.tif", "alternate:name": "Disk"},
    }
    asset = {"alternate": copies, "alternate:name": "web"}
    path.write_text(json.dumps(item(1, f"{url}/a.tif", **asset)))
    for name, expected in [
        (None, f"{url}/a.tif"),
        ("web", f"{url}/a.tif"),
        ("s3", "s3://b/a.tif"),
        ("disk", f"{tmp_path}/served/a.tif"),
    ]:
        assert sources(opened(q.Stac(path, alternate=name), endpoint=url)) == [expected]
    with pytest.raises(q.DataError, match="no alternate `gs`; choose from s3, 1, web"):
        opened(q.Stac(path, alternate="gs"))


@pytest.mark.parametrize(
    ("source", "wait"),
    [("s3://b/*.tif", "1"), ("search", "Sat, 01 Jan 2000 00:00:01 GMT")],
)
def test_listings_and_searches_wait_as_long_as_they_are_told(
    source: str, wait: str, serve: Serve, raster: Files
) -> None:
    def answer(request: Request) -> Answer:
        times.append(time.monotonic())
        if times[-1] < times[0] + 1:
            return status(503, Retry_After=wait, Date="Sat, 01 Jan 2000 00:00:00 GMT")
        if request.path == "/search":
            return document({"features": [item(1, f"{url}/a.tif")]})
        return listing("a.tif") if request.query else raster(request)

    times: list[float] = []
    url = serve(answer).url
    stac = q.Stac(f"{url}/search")
    assert sources(opened(stac if source == "search" else source, endpoint=url, retries=1))


class PlanetaryComputer:
    """A token service, and blob hosts that take only the latest token of a container."""

    def __init__(self, serve: Serve, raster: Files) -> None:
        self.raster, self.life = raster, timedelta(hours=1)
        self.valid: dict[str, str] = {}
        self.issued: list[str] = []
        self.refused = 0
        self.server = serve(self.answer, proxy=True)
        self.settings: dict[str, Any] = {
            "sign_in": "planetary-computer",
            "planetary_computer_hosts": "http://*.blob.test",
            "planetary_computer_url": f"{self.server.url}/token",
        }

    def answer(self, request: Request) -> Answer:
        if request.path.startswith("/token/"):
            container = request.path.removeprefix("/token/")
            if container.startswith("mine"):
                return status(404)
            self.issued.append(container)
            self.valid[container] = f"{SECRET}{len(self.issued)}"
            expiry = (datetime.now(UTC) + self.life).isoformat()
            return document({"msft:expiry": expiry, "token": f"sp=rl&sig={self.valid[container]}"})
        container = f"{request.host.split('.')[0]}/{request.path.split('/')[1]}"
        if container.startswith(("mine", "public")):
            return self.raster(request)
        if "sig" not in request.query:
            return status(409)
        if request.query["sig"] != self.valid.get(container):
            self.refused += 1
            return status(403)
        return self.raster(request)


def test_each_container_of_the_planetary_computer_has_one_token(
    serve: Serve, raster: Files, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    service = PlanetaryComputer(serve, raster)
    monkeypatch.setenv("PC_SDK_SUBSCRIPTION_KEY", "key")
    urls = [
        "http://one.blob.test/x/1.tif",
        "http://one.blob.test/x/2.tif?sp=rl&sig=expired",
        "http://one.blob.test/y/3.tif",
        "http://two.blob.test/x/4.tif",
        "http://mine.blob.test/x/5.tif?sig=own",
        "http://public.test/x/6.tif",
    ]
    items = [item(day + 1, url) for day, url in enumerate(urls)]
    (tmp_path / "items.json").write_text(json.dumps({"features": items}))
    data = opened(q.Stac(tmp_path / "items.json"), **service.settings)
    service.refused = 0
    assert len(sources(data)) == 6
    assert set(service.issued) == {"one/x", "one/y", "two/x"}
    # Opening and reading each sign in at most once.
    assert len(service.issued) <= 6
    assert service.refused == 0
    for request in service.server.log:
        assert ("ocp-apim-subscription-key" in request.headers) == ("/token/" in request.path)
        if request.host.startswith(("mine", "public")):
            assert request.query == ({"sig": "own"} if "mine" in request.host else {})
    with pytest.raises(q.ReadError, match="set `sign_in` to planetary-computer"):
        opened(urls[0], planetary_computer_hosts="http://*.blob.test")


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_token_is_renewed_before_it_expires_when_refused_and_after_a_fork(
    serve: Serve, raster: Files
) -> None:
    service = PlanetaryComputer(serve, raster)
    data = opened("http://one.blob.test/x/a.tif", **service.settings)
    loader = q.Loader(q.GridSampler(data, 64), threads=1)
    loader.get(0, 1)
    service.valid.clear()
    service.life = timedelta(seconds=2)
    loader.get(0, 5)
    assert service.refused > 0
    service.life = timedelta(hours=1)
    time.sleep(1)
    service.valid.clear()
    service.refused = 0
    loader.get(0, 9)
    assert service.refused == 0
    service.valid.clear()
    if (child := os.fork()) == 0:
        try:
            os._exit(len(sources(data)) - 1)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0


class Earthdata:
    """An archive that redirects those with a token to a signed URL, and others to its login."""

    def __init__(self, serve: Serve, raster: Files) -> None:
        self.raster, self.signature = raster, "1"
        self.archive, self.store = serve(self.redirect), serve(self.download)
        self.login = serve(lambda _: (200, {}, b"<html>Log in</html>"))

    def redirect(self, request: Request) -> Answer:
        if request.headers.get("authorization") != f"Bearer {SECRET}":
            return status(302, Location=f"{self.login.url}/oauth/authorize?client_id=1")
        if not request.path.endswith(".tif"):
            return status(404)
        signed = f"{self.store.url}/bucket{request.path}?X-Amz-Signature={self.signature}"
        return status(303, Location=signed)

    def download(self, request: Request) -> Answer:
        if "authorization" in request.headers:
            return status(400)
        is_valid = request.query == {"X-Amz-Signature": self.signature}
        return self.raster(request) if is_valid else status(403)


def test_an_earthdata_token_goes_only_to_its_hosts(serve: Serve, raster: Files) -> None:
    nasa, other = Earthdata(serve, raster), serve(raster)
    url, hosts = f"{nasa.archive.url}/a.tif", nasa.archive.url
    data = opened(url, earthdata_token=SECRET, earthdata_hosts=hosts)
    loader = q.Loader(q.GridSampler(data, 64), threads=1)
    loader.get(0, 1)
    nasa.archive.log.clear()
    loader.get(0, 5)
    assert not nasa.archive.log
    nasa.signature = "2"
    assert sources(data) == [url]
    assert sources(opened(f"{other.url}/a.tif", earthdata_token=SECRET, earthdata_hosts=hosts))
    assert SECRET not in str(nasa.store.log + other.log)
    for settings, advice in [({}, "set `sign_in`"), ({"earthdata_token": "old"}, "not expired")]:
        with pytest.raises(q.ReadError, match=f"a.tif: .*401.*{advice}"):
            opened(url, earthdata_hosts=hosts, **settings)
    assert not nasa.login.log


def test_the_command_signs_in_with_a_token_from_the_environment(
    serve: Serve,
    raster: Files,
    tmp_path: Path,
    monkeypatch: pytest.MonkeyPatch,
) -> None:
    url = Earthdata(serve, raster).archive.url
    config = tmp_path / "quadrat.toml"
    config.write_text(f'[remote]\nearthdata_hosts = "{url}"\n[layers.image]\npaths = "{url}/a.tif"')
    stats = ["stats", "--config", config]
    assert "set EARTHDATA_TOKEN" in command(*stats, "--sign-in", "earthdata")[1]
    monkeypatch.setenv("EARTHDATA_TOKEN", f"{SECRET}\n")
    assert command(*stats, "--sign-in", "earthdata")[0] == 0
    assert "set `sign_in`" in command(*stats)[1]


def test_an_azure_container_is_listed_and_read_with_its_token(
    serve: Serve, raster: Files, monkeypatch: pytest.MonkeyPatch
) -> None:
    def answer(request: Request) -> Answer:
        if request.query.get("sig") != SECRET or "x-ms-version" not in request.headers:
            return 403, {}, str(request).encode()
        if request.query.get("comp") != "list":
            return raster(request)
        blob = (
            "<Name>a.tif</Name><Properties><Last-Modified>Sat, 01 Jan 2000 00:00:00 GMT"
            "</Last-Modified><Content-Length>1</Content-Length><Content-Type>image/tiff"
            "</Content-Type></Properties>"
        )
        page = f"<EnumerationResults><Blobs><Blob>{blob}</Blob></Blobs></EnumerationResults>"
        return 200, {}, page.encode()

    url = serve(answer).url
    monkeypatch.setenv("AZURE_STORAGE_ACCOUNT_NAME", "account")
    monkeypatch.setenv("AZURE_STORAGE_SAS_TOKEN", f"sig={SECRET}")
    assert sources(opened("az://c/*.tif", endpoint=url)) == ["az://c/a.tif"]
    monkeypatch.setenv("AZURE_STORAGE_SAS_TOKEN", f"sig=old{SECRET}")
    with pytest.raises(q.ReadError, match="403 Forbidden; check the URL and the keys") as raised:
        opened("az://c/*.tif", endpoint=url)
    assert SECRET not in str(raised.value)
