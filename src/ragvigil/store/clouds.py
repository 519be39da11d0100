"""What differs between S3, Google Cloud Storage and Azure. Everything else goes through fsspec.

deltalake has its own client for each. It is given the credentials that fsspec found, so that the
two always agree.
"""

import os
from abc import ABC, abstractmethod
from functools import cached_property
from importlib.util import find_spec
from typing import Any, ClassVar

from ragvigil.errors import UsageError

FileInfo = dict[str, Any]
"""A file or folder, as fsspec describes it."""

_UNCACHED = {"use_listings_cache": False, "skip_instance_cache": True}
_HTTP = {"allow_http": "true"}  # Only an endpoint that the user named can be plain HTTP.


class Cloud(ABC):
    name: ClassVar[str]
    credentials_hint: ClassVar[str]
    endpoint_hint: ClassVar[str]

    @cached_property
    @abstractmethod
    def fs(self) -> Any:
        """Its fsspec file system, which caches no listing and retries by itself."""

    @abstractmethod
    def delta_options(self, path: str) -> dict[str, str]: ...

    def find(self, path: str) -> FileInfo | None:
        """The object or prefix at a path, if there is one."""
        try:
            return dict(self.fs.info(path))
        except FileNotFoundError:
            self.check_bucket(path)
            return None

    def check_bucket(self, path: str) -> None:
        """Tells a missing bucket from a missing object."""
        try:
            self.fs.ls(path.partition("/")[0])
        except FileNotFoundError:
            raise self.no_bucket(path) from None

    def no_bucket(self, place: str) -> UsageError:
        return UsageError(
            f"The bucket of {place} does not exist. Check its name and {self.endpoint_hint}."
        )

    def _require(self, package: str, extra: str) -> None:
        if not find_spec(package):
            raise UsageError(f"{self.name} needs an extra. Run: pip install 'ragvigil[{extra}]'")


class S3(Cloud):
    name = "S3"
    credentials_hint = "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"
    endpoint_hint = "AWS_ENDPOINT_URL"

    def __init__(self) -> None:
        self._regions: dict[str, str] = {}

    @cached_property
    def fs(self) -> Any:
        import s3fs

        return s3fs.S3FileSystem(**_UNCACHED)

    def delta_options(self, path: str) -> dict[str, str]:
        options = {"aws_region": self._region(path)}
        endpoint = self.fs.s3.meta.endpoint_url
        if not endpoint.endswith(".amazonaws.com"):
            options |= {"aws_endpoint_url": endpoint, "aws_allow_http": "true"}
        keys = self._credentials.get_frozen_credentials()
        options |= {"aws_access_key_id": keys.access_key, "aws_secret_access_key": keys.secret_key}
        return options | ({"aws_session_token": keys.token} if keys.token else {})

    def find(self, path: str) -> FileInfo | None:
        """By listing: a policy for `prefix/*` would refuse a look at `prefix` itself."""
        if self._list_one(f"{path}/").get("Contents"):
            return {"name": path, "type": "directory"}
        keys = [entry["Key"] for entry in self._list_one(path).get("Contents", ())]
        return dict(self.fs.info(path)) if keys == [path.partition("/")[2]] else None

    def check_bucket(self, path: str) -> None:
        self._region(path)

    def _region(self, path: str) -> str:
        """deltalake follows no redirect to the bucket's region, so the bucket is asked for it."""
        if path not in self._regions:
            headers = self._list_one(f"{path}/")["ResponseMetadata"]["HTTPHeaders"]
            region = headers.get("x-amz-bucket-region") or self.fs.s3.meta.region_name
            self._regions[path] = region or "us-east-1"
        return self._regions[path]

    def _list_one(self, start: str) -> Any:
        bucket, _, prefix = start.partition("/")
        return self.fs.call_s3("list_objects_v2", Bucket=bucket, Prefix=prefix, MaxKeys=1)

    @cached_property
    def _credentials(self) -> Any:
        import botocore.session

        return botocore.session.get_session().get_credentials()


class Google(Cloud):
    name = "Google Cloud Storage"
    credentials_hint = "GOOGLE_APPLICATION_CREDENTIALS, or `gcloud auth application-default login`"
    endpoint_hint = "STORAGE_EMULATOR_HOST"

    @cached_property
    def fs(self) -> Any:
        self._require("gcsfs", "gcs")
        # The class that gcsfs exports also asks Google, over gRPC, what kind each bucket is.
        from gcsfs.core import GCSFileSystem

        is_emulated = os.environ.get(self.endpoint_hint)
        token = "anon" if is_emulated else "google_default"
        return GCSFileSystem(token=token, **_UNCACHED)

    def delta_options(self, path: str) -> dict[str, str]:
        login = self.fs.credentials
        if login.method == "anon":
            endpoint = self.fs.base.removesuffix("/storage/v1/")
            plain = dict.fromkeys(["google_skip_signature", "google_disable_bulk_delete"], "true")
            return {"google_base_url": endpoint} | plain | _HTTP
        login.maybe_refresh()
        return {"google_bearer_token": login.credentials.token}


class Azure(Cloud):
    name = "Azure"
    credentials_hint = (
        "AZURE_STORAGE_CONNECTION_STRING, or AZURE_STORAGE_ACCOUNT_NAME with "
        "AZURE_STORAGE_ACCOUNT_KEY, AZURE_STORAGE_SAS_TOKEN or `az login`"
    )
    endpoint_hint = "the storage account"

    @cached_property
    def fs(self) -> Any:
        self._require("adlfs", "azure")
        import adlfs

        try:
            return adlfs.AzureBlobFileSystem(anon=False, **_UNCACHED)
        except ValueError:
            raise UsageError(f"No Azure account is named. Set {self.credentials_hint}.") from None

    def delta_options(self, path: str) -> dict[str, str]:
        client = self.fs.service_client
        endpoint, _, signature = client.url.partition("?")
        options = _HTTP | {"azure_storage_account_name": client.account_name}
        options["azure_storage_endpoint"] = endpoint.rstrip("/")
        if key := getattr(client.credential, "account_key", None):
            return options | {"azure_storage_account_key": key}
        if signature:
            return options | {"azure_storage_sas_key": signature}
        token = self.fs.sync_credential.get_token("https://storage.azure.com/.default")
        return options | {"azure_storage_token": token.token}


CLOUDS: dict[str, Cloud] = {"s3": S3(), "gs": Google(), "az": Azure()}
"""By the scheme of their URIs."""
