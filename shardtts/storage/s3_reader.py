"""Ranged reads from S3 that skip the work which botocore repeats for every request.

That work, and aiohttp's copies, cost more than receiving a megabyte. So one read goes through s3fs and is watched:
it shows the URL, the headers and the credentials that the user's settings come to, after any redirect. For a minute,
other reads follow that route, signed by botocore and sent over its own connection pool. Whatever else than data comes
back, s3fs takes over again, so errors keep its explanations.
"""

import contextvars
import os
import time
import weakref
from typing import Any, NamedTuple

import botocore
import fsspec.asyn
from botocore.awsrequest import AWSPreparedRequest, AWSRequest
from botocore.exceptions import ClientError
from botocore.httpsession import URLLib3Session
from botocore.utils import get_environ_proxies, percent_encode
from urllib3.connection import HTTPConnection

from shardtts.storage.receiving import receive

_ROUTE_SECONDS = 60  # Well within the life of a signature, and of credentials that botocore has not yet renewed.
_PAUSE_SECONDS = 10  # After a failure, so that a route which never works costs little.
_PLAIN_SIGNATURES = ("v4", "s3v4", botocore.UNSIGNED)  # Not those of directory buckets or of several regions.
_OWN_TRANSPORT_SETTINGS = {"connector_args", "http_session_cls"}  # These mean nothing to another pool.
_HEADERS_OF_ONE_REQUEST = {"range", "amz-sdk-invocation-id", "amz-sdk-request", "x-amz-checksum-mode"}


class _Sighting(NamedTuple):
    url: str
    headers: dict[str, str]
    signer: Any  # None for anonymous access.


_sightings: contextvars.ContextVar[list[_Sighting]] = contextvars.ContextVar("sightings")
# By botocore's client, which lasts as long as the process. A forked process makes its own.
_pools: weakref.WeakKeyDictionary[Any, URLLib3Session] = weakref.WeakKeyDictionary()


class _Route:
    def __init__(self, sighting: _Sighting, key: str, connections: URLLib3Session) -> None:
        self.expires = time.monotonic() + _ROUTE_SECONDS
        self._sighting = sighting
        self._bucket_url = sighting.url.removesuffix(key)
        self._connections = connections
        self._signed: dict[str, dict[str, str]] = {}  # A signature does not cover the range, so a file needs only one.

    def read(self, key: str, start: int, end: int) -> memoryview | None:
        """None if s3fs should ask instead: the credentials may have been withdrawn, or the bucket may have moved."""
        headers = {**self._signed_headers(key), "Range": f"bytes={start}-{end - 1}"}
        request = AWSPreparedRequest("GET", self._bucket_url + key, headers, body=None, stream_output=True)
        reply = self._connections.send(request).raw
        if reply.status == 206:
            return receive(reply, end - start)
        reply.close()
        if reply.status >= 500 or reply.status in (408, 429):
            details = {"HTTPStatusCode": reply.status, "HTTPHeaders": dict(reply.headers)}
            error = {"Code": str(reply.status), "Message": reply.reason}
            raise ClientError({"Error": error, "ResponseMetadata": details}, "GetObject")
        return None

    def _signed_headers(self, key: str) -> dict[str, str]:
        if key not in self._signed:
            request = AWSRequest("GET", self._bucket_url + key, self._sighting.headers)
            if self._sighting.signer:
                self._sighting.signer.add_auth(request)
            self._signed[key] = dict(request.headers.items())
        return self._signed[key]


class S3Reader:
    """For the files of one bucket. `files` is an `S3FileSystem`."""

    def __init__(self, files: Any) -> None:
        self._files = files
        self._route: _Route | None = None
        self._paused_until = 0.0

    def read(self, path: str, start: int, end: int, timeout: float) -> bytes | memoryview:
        """One attempt, in place of the file system's `cat_file`. On a route, only a stall is timed out."""
        key = percent_encode(path.partition("/")[2], safe="/~")
        route = self._route
        if route and time.monotonic() < route.expires:
            try:
                data = route.read(key, start, end)
            except Exception:
                self._pause()
                raise
            if data is not None:
                return data
            self._pause()
        return bytes(fsspec.asyn.sync(self._files.loop, self._read_and_watch, path, key, start, end, timeout=timeout))

    def _pause(self) -> None:
        self._route, self._paused_until = None, time.monotonic() + _PAUSE_SECONDS

    async def _read_and_watch(self, path: str, key: str, start: int, end: int) -> Any:
        await self._files.set_session()
        client = await self._files.get_s3(path.partition("/")[0])
        client.meta.events.register_last("before-sign.s3.GetObject", _note_request, unique_id=__name__)
        sightings: list[_Sighting] = []
        _sightings.set(sightings)  # Each call is a task with a context of its own.
        data = await self._files._cat_file(path, start=start, end=end)
        if time.monotonic() < self._paused_until or _OWN_TRANSPORT_SETTINGS.intersection(self._files.config_kwargs):
            return data
        if sightings and sightings[-1].url.endswith(f"/{key}"):
            if client not in _pools:
                _pools[client] = _pool_like(client, self._files)
            self._route = _Route(sightings[-1], key, _pools[client])
        return data


async def _note_request(
    request: AWSRequest, request_signer: Any, signature_version: Any, signing_name: str, region_name: str, **_: Any
) -> None:
    """botocore calls this before it signs any read of the file system, and again after a redirect."""
    sightings = _sightings.get(None)
    if sightings is None or signature_version not in _PLAIN_SIGNATURES:
        return
    signer, chosen = None, request.context.get("signing", {})
    if signature_version is not botocore.UNSIGNED:
        signer = await request_signer.get_auth_instance(
            signing_name=chosen.get("signing_name", signing_name),
            region_name=chosen.get("region", region_name),
            signature_version=signature_version,
            request_credentials=chosen.get("request_credentials"),
        )
    headers = {name: value for name, value in request.headers.items() if name.lower() not in _HEADERS_OF_ONE_REQUEST}
    sightings.append(_Sighting(request.url, headers, signer))


def _pool_like(client: Any, files: Any) -> URLLib3Session:
    config, verify = client.meta.config, files.client_kwargs.get("verify")
    if verify is None:
        verify = files.session.get_config_variable("ca_bundle") or os.environ.get("REQUESTS_CA_BUNDLE", True)
    return URLLib3Session(
        verify=verify,
        proxies=get_environ_proxies(client.meta.endpoint_url) if config.proxies is None else config.proxies,
        proxies_config=config.proxies_config,
        client_cert=config.client_cert,
        timeout=(config.connect_timeout, config.read_timeout),
        max_pool_connections=config.max_pool_connections,
        socket_options=HTTPConnection.default_socket_options,
    )
