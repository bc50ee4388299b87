"""What a bucket is asked, by a server that only refuses. A real MinIO has the other tests."""

import json

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from usher.logs.bucket import Bucket, BucketError


@pytest.fixture
async def asked(monkeypatch):
    """The paths. With these variables, a client asks no other address, not even for credentials."""
    paths = []

    async def refuse(request):
        paths.append(request.path)
        await request.read()
        return web.Response(status=301 if request.path.startswith("/elsewhere/") else 403)

    async with RawTestServer(refuse) as server:
        url = f"http://127.0.0.1:{server.port}"
        account = dict.fromkeys(["private_key", "private_key_id", "client_email"], "")
        variables = {
            "AWS_ENDPOINT": url,
            "AWS_ALLOW_HTTP": "true",
            "AWS_ACCESS_KEY_ID": "usher",
            "AWS_SECRET_ACCESS_KEY": "hunter2",
            "GOOGLE_SERVICE_ACCOUNT_KEY": json.dumps(account | {"gcs_base_url": url, "disable_oauth": True}),
            "AZURE_STORAGE_ENDPOINT": url,
            "AZURE_ALLOW_HTTP": "true",
            "AZURE_STORAGE_ACCOUNT_NAME": "usher",
            "AZURE_STORAGE_ACCOUNT_KEY": "aHVudGVyMg==",
        }
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        yield paths


@pytest.mark.parametrize("scheme", ["s3", "gs", "az"])
@pytest.mark.parametrize("place", ["logs", "logs/usher", "logs/team/usher/"])
async def test_a_part_goes_under_the_whole_of_the_urls_folder(asked, scheme, place):
    with pytest.raises(BucketError, match="403 Forbidden"):
        await Bucket(f"{scheme}://{place}").probe("probe")
    assert asked == [f"/{place.rstrip('/')}/probe/000000000000000.log.gz"]


async def test_a_bucket_in_another_region_is_named_as_such(asked):
    # S3 answers 301, with no Location.
    with pytest.raises(BucketError, match="incorrectly configured region"):
        await Bucket("s3://elsewhere").probe("probe")
