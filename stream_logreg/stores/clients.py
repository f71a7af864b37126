"""A client for a bucket, with the credentials that its cloud's own tools would find."""

import os
import re
from datetime import timedelta
from functools import cache
from typing import Any

from stream_logreg.errors import Refusal, needing

# Only silence ends a request, since a large one may take long. `requests` repeats those that fail.
_TIMEOUTS = {"timeout": "1h", "read_timeout": "30s", "connect_timeout": "5s"}
_UPLOAD_TIMEOUTS = {"timeout": "15m", "connect_timeout": "5s"}  # the server is silent until an upload ends
_NO_RETRIES = {"max_retries": 0}
_CREDENTIALS_LAST = timedelta(minutes=5)  # botocore renews them at least ten minutes before they expire


@cache
def client_for(bucket: str, is_for_uploads: bool = False) -> Any:
    """`bucket` is a URL such as `s3://lake`."""
    with needing("cloud", "An object store"):
        import obstore.store

    options: dict[str, Any] = dict(_UPLOAD_TIMEOUTS if is_for_uploads else _TIMEOUTS)
    own = _s3_options() if bucket.startswith("s3") else {}
    if not re.fullmatch(r"https?://[\w.:\[\]-]+(/[\w./-]*)?", own.get("endpoint", "https://aws")):
        raise Refusal("AWS_ENDPOINT_URL must be written https://HOST:PORT, or with http://, and without credentials.")
    options |= {"allow_http": True} if own.get("endpoint", "").startswith("http://") else {}
    try:
        return obstore.store.from_url(bucket, client_options=options, retry_config=_NO_RETRIES, **own)  # type: ignore[call-overload]
    except obstore.exceptions.BaseError:  # its text may quote a key
        raise Refusal(
            f"{bucket} can't be used: its cloud's variables are missing or wrong. See docs/lakes.md."
        ) from None


def _s3_options() -> dict[str, Any]:
    """obstore reads keys from variables. Profiles, single sign-on and roles take AWS's own library."""
    options = {"endpoint": os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")}
    if not (os.environ.get("AWS_ACCESS_KEY_ID") or os.environ.get("AWS_SKIP_SIGNATURE")):
        options = _from_profile() | _given(options)
    return _given(options)


def _from_profile() -> dict[str, Any]:
    with needing("cloud", "An object store"):
        import botocore.exceptions
        import botocore.session
        from obstore.auth.boto3 import Boto3CredentialProvider

    try:
        session = botocore.session.get_session()
        provider = Boto3CredentialProvider(session, ttl=_CREDENTIALS_LAST)
    except (ValueError, botocore.exceptions.BotoCoreError) as error:
        raise Refusal(
            f"No AWS credentials were found ({type(error).__name__}). Set AWS_PROFILE, or AWS_ACCESS_KEY_ID and "
            "AWS_SECRET_ACCESS_KEY. For a public bucket, set AWS_SKIP_SIGNATURE=true."
        ) from None
    return {
        "credential_provider": provider,
        "region": os.environ.get("AWS_REGION") or session.get_config_variable("region"),
        "endpoint": session.get_scoped_config().get("endpoint_url"),
    }


def _given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value}
