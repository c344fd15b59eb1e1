"""How remote files are reached."""

import atexit
import os
from collections.abc import Callable

from .. import _core
from .._settings import Settings, given
from .._types import AnyPath, Bytes

atexit.register(_core.end_hooks)
os.register_at_fork(after_in_child=_core.forget_hooks)


class Remote(Settings):
    """How files behind `https://`, `s3://`, `gs://` and `az://` URLs are reached.

    Requests are unsigned unless the environment holds keys or a profile is named.

    Args:
        endpoint: The server behind bucket URLs, in place of the provider's own.
        region: The region of S3 buckets. Without it the bucket is asked.
        profile: The AWS profile whose keys sign requests.
        requester_pays: Agrees to pay for requests to buckets that ask it.
        instance_credentials: Allows asking the machine's metadata service for keys.
        cache_dir: Keeps fetched bytes in this folder, which processes may share.
        cache_size: The most that the folder holds; 10 GiB by default.
        retries: How often a failed request is tried again; 8 by default.
        timeout: The seconds for which a server may be silent; 30 by default.
        max_requests: The most requests in flight; 128 by default.
        sign: Turns a file's URL into the one to request. It is called on quadrat's threads when
            the file is first read, and again after a 401 or 403. A dataset pickles only if it does.
    """

    def __init__(
        self,
        *,
        endpoint: str | None = None,
        region: str | None = None,
        profile: str | None = None,
        requester_pays: bool = False,
        instance_credentials: bool = False,
        cache_dir: AnyPath | None = None,
        cache_size: Bytes | None = None,
        retries: int | None = None,
        timeout: float | None = None,
        max_requests: int | None = None,
        sign: Callable[[str], str] | None = None,
    ) -> None:
        super().__init__(given(locals(), "sign"))
        self.sign = sign
