"""A compressed file's bytes. Its first ones say which kind it is."""

import bz2
import lzma
import re
import zipfile
from typing import Any

from stream_logreg.errors import Refusal

_ZSTD = re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18")  # pzstd starts with a frame to be skipped
_BZIP2 = re.compile(rb"BZh[1-9](1AY&SY|\x17rE8P)")
_LARGEST_WINDOW_BITS = 31  # as `zstd --long=31` writes


def decompressed(file: Any, name: str) -> tuple[Any, str]:
    """A reader, and the name of the file inside."""
    magic = file.peek(10)
    if magic.startswith(b"\x1f\x8b"):
        from isal.igzip import GzipFile

        return GzipFile(fileobj=file, mode="rb"), name
    if _ZSTD.match(magic):
        from compression import zstd

        return zstd.ZstdFile(file, options={zstd.DecompressionParameter.window_log_max: _LARGEST_WINDOW_BITS}), name
    if _BZIP2.match(magic):
        return bz2.BZ2File(file), name
    if magic.startswith(b"\xfd7zXZ"):
        return lzma.LZMAFile(file), name
    if magic.startswith(b"PK\x03\x04") and file.seekable():
        return _only_member(file, name)
    return file, name


def _only_member(file: Any, name: str) -> tuple[Any, str]:
    try:
        archive = zipfile.ZipFile(file)
        # macOS and others add hidden files of their own.
        members = [each for each in archive.namelist() if not re.search(r"/$|(^|/)(__MACOSX/|\.[^./])", each)]
        if len(members) == 1:
            return archive.open(members[0]), members[0]
    except (zipfile.BadZipFile, RuntimeError) as error:  # the second is for a password or an unknown method
        raise Refusal(f"{name} is a zip file that can't be read ({error}). Unzip it first.") from error
    if {"[Content_Types].xml", "mimetype"} & set(members):
        raise Refusal(f"{name} is a spreadsheet or a document, which is not read. Save it as CSV.")
    raise Refusal(f"{name} is a zip of {len(members):,} files, not of one. Unzip it, and name the folder.")
