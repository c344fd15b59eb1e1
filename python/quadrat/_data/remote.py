"""How remote files are reached."""

import atexit
import os
from collections.abc import Callable, Sequence
from typing import Literal

from .. import _core
from .._settings import Settings, describe, given
from .._types import AnyPath, Bytes, Names

atexit.register(_core.end_hooks)
os.register_at_fork(after_in_child=_core.forget_hooks)

Service = Literal["planetary-computer", "earthdata"]


class Remote(Settings):
    """How files behind `https://`, `s3://`, `gs://` and `az://` URLs are reached.

    Requests are unsigned unless the environment holds keys or a profile is named.

    Args:
        endpoint: The server behind bucket URLs, in place of the provider's own.
        region: The region of S3 buckets. Without it the bucket is asked.
        profile: The AWS profile whose keys sign requests.
        requester_pays: Agrees to pay for requests to buckets that ask it.
        instance_credentials: Allows asking the machine's metadata service for keys.
        sign_in: The services to sign in to. Earthdata takes its token from `EARTHDATA_TOKEN`.
        earthdata_token: Signs in to Earthdata with this token instead.
        earthdata_hosts: The hosts that get that token, in place of NASA's usual ones.
        planetary_computer_hosts: The hosts that get the Planetary Computer's tokens, in place of
            Azure's blob storage.
        planetary_computer_url: The service that gives out those tokens, in place of Microsoft's.
        cache_dir: Keeps fetched bytes in this folder, which processes may share.
        cache_size: The most that the folder holds; 10 GiB by default.
        retries: How often a failed request is tried again; 8 by default.
        timeout: The seconds for which a server may be silent; 30 by default.
        max_requests: The most requests in flight; 128 by default.
        sign: Turns a file's URL into the one to request. It is called on quadrat's threads when
            the file is first read, and again after a 401 or 403. A dataset pickles only if it does.
        sign_hosts: The hosts whose URLs `sign` sees, such as `*.example.com`. Without any it sees
            those that you name, and no further ones that a catalogue names.
    """

    def __init__(
        self,
        *,
        endpoint: str | None = None,
        region: str | None = None,
        profile: str | None = None,
        requester_pays: bool = False,
        instance_credentials: bool = False,
        sign_in: Service | Sequence[Service] | None = None,
        earthdata_token: str | None = None,
        earthdata_hosts: Names | None = None,
        planetary_computer_hosts: Names | None = None,
        planetary_computer_url: str | None = None,
        cache_dir: AnyPath | None = None,
        cache_size: Bytes | None = None,
        retries: int | None = None,
        timeout: float | None = None,
        max_requests: int | None = None,
        sign: Callable[[str], str] | None = None,
        sign_hosts: Names | None = None,
    ) -> None:
        super().__init__(given(locals(), "sign"))
        self.sign = sign

    def __repr__(self) -> str:
        hidden = {"earthdata_token": "***"} if "earthdata_token" in self._settings else {}
        return describe(self, **{**self._settings, **hidden})
