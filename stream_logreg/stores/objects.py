"""An object in a store, with those of a Path's methods that make sense for one."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from os import PathLike, fspath
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from stream_logreg.errors import Refusal
from stream_logreg.stores.clients import client_for
from stream_logreg.stores.requests import BRIEFLY, request

_URL = re.compile(r"(s3a?|gs|az)://?([^/]*)/?(.*)", re.S)  # a Path has made its two slashes one
_SIGNATURE = re.compile(r"\?(.*&)?(x-amz-|x-goog-|sig=|signature=)", re.I)
_PAGE = 1000  # objects

Tag = dict[str, str]  # what names an object's version: S3 and Azure go by an ETag, and Google by a number


class Version(NamedTuple):
    """An object as it was when it was listed."""

    url: str
    size: int
    written_at: int  # nanoseconds since 1970
    etag: str

    def __str__(self) -> str:
        return self.url


@dataclass(frozen=True)
class ObjectPath:
    bucket: str  # such as s3://lake
    key: str
    patience: float = field(default=BRIEFLY, compare=False)  # for how many seconds a request is repeated

    @classmethod
    def of(cls, url: str, patience: float = BRIEFLY) -> ObjectPath:
        """A refusal does not repeat the URL."""
        parts = _URL.fullmatch(url)
        if not parts or not re.fullmatch(r"[\w.-]+", parts[2]) or _SIGNATURE.search(parts[3]):
            raise Refusal("An object's URL is written s3://BUCKET/KEY, without credentials. Put those in variables.")
        if re.search(r"(^|/)\.{0,2}/|(^|/)\.\.?$|[\0-\x1f\x7f]", parts[3]):
            raise Refusal("An object's URL can't have an empty part, . or .., or a control character.")
        return cls(f"{parts[1].replace('s3a', 's3')}://{parts[2]}", parts[3], patience)

    def __str__(self) -> str:
        return f"{self.bucket}/{self.key}"

    def __truediv__(self, name: str) -> ObjectPath:
        return self.with_key(f"{self.key}/{name}" if self.key else name)

    @property
    def name(self) -> str:
        return self.key.rpartition("/")[2]

    @property
    def stem(self) -> str:
        return PurePosixPath(self.key).stem

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.key).suffix

    def with_key(self, key: str) -> ObjectPath:
        return replace(self, key=key)

    def with_patience(self, patience: float) -> ObjectPath:
        return replace(self, patience=patience)

    def with_name(self, name: str) -> ObjectPath:
        return self.with_key(self.key.removesuffix(self.name) + name)

    def with_suffix(self, suffix: str) -> ObjectPath:
        return self.with_name(self.stem + suffix)

    def resolve(self) -> ObjectPath:
        return self

    def version(self) -> Version | None:
        """None if there is no such object."""
        return self._version(facts) if (facts := self._head()) else None

    def exists(self) -> bool:
        return self._head() is not None

    def below(self) -> list[Version]:
        """Every object that has this as its prefix, at any depth."""
        found: list[Version] = []

        def go_on(store: Any) -> None:
            """From where a listing broke off. Not every store lists in order of key."""
            keys = [each.url.removeprefix(f"{self.bucket}/") for each in found]
            found[:] = found if keys == sorted(keys) else []
            for page in store.list(self.key or None, offset=keys[-1] if found else None, chunk_size=_PAGE):
                found.extend(map(self._version, page))

        self._ask(go_on)
        return found

    def glob(self, pattern: str) -> list[ObjectPath]:
        paths = (ObjectPath.of(each.url, self.patience) for each in self.below())
        return [path for path in paths if fnmatchcase(path.name, pattern)]

    def read_bytes(self) -> bytes:
        return self._ask(lambda store: store.get(self.key).bytes().to_bytes())

    def read_range(self, start: int, stop: int, etag: str | None = None) -> memoryview:
        options: dict[str, Any] = {"range": (start, stop)} | ({"if_match": etag} if etag else {})
        return self._ask(lambda store: memoryview(store.get(self.key, options=options).bytes()))

    def write_bytes(self, content: bytes) -> None:
        self._put(content, "overwrite")

    def write_over(self, content: bytes, tag: Tag | None) -> Tag:
        """Only if the object still has this tag or, given None, does not exist. Returns its new tag."""
        return _tag_of(self._put(content, tag or "create"))

    def tag(self) -> Tag | None:
        return _tag_of(facts) if (facts := self._head()) else None

    def copy_to(self, other: ObjectPath) -> None:
        self._ask(lambda store: store.copy(self.key, other.key), is_upload=True)

    def unlink(self, missing_ok: bool = True) -> None:
        """A store need not say whether it was there."""
        with suppress(FileNotFoundError):
            self._ask(lambda store: store.delete(self.key))

    def _head(self) -> Any:
        with suppress(FileNotFoundError):
            return self._ask(lambda store: store.head(self.key))
        return None

    def _put(self, content: bytes, mode: Any) -> Any:
        is_large = len(content) > 1 << 20
        return self._ask(lambda store: store.put(self.key, content, mode=mode, use_multipart=False), is_large)

    def _ask[Answer](self, send: Callable[[Any], Answer], is_upload: bool = False) -> Answer:
        store = client_for(self.bucket, is_upload)
        return request(str(self), lambda: send(store), self.patience)

    def _version(self, facts: Any) -> Version:
        written_at = int(facts["last_modified"].timestamp()) * 10**9
        etag = facts["e_tag"] or ""
        return Version(f"{self.bucket}/{facts['path']}", facts["size"], written_at, etag)


Location = Path | ObjectPath


def is_object(name: str) -> bool:
    return bool(_URL.match(name))


def location(name: str | PathLike[str]) -> Location:
    return ObjectPath.of(text) if is_object(text := fspath(name)) else Path(text)


def _tag_of(facts: Any) -> Tag:
    return {name: facts[name] for name in ("e_tag", "version") if facts.get(name)}
