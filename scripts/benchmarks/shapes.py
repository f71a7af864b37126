"""Generated records with a known model behind them, written in each format that is compared."""

import gzip
import json
import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet as pq

STEP = 250_000
CROSSED = {"c2": "a", "c5": "b", "c8": "c", "c11": "d"}
Random = np.random.Generator
Columns = dict[str, pl.Series | np.ndarray]


def _effect(codes: np.ndarray, salt: int) -> np.ndarray:
    """A fixed weight for each code."""
    return np.sin(codes * 12.9898 + salt * 78.233)


def _zipf(random: Random, size: int | tuple[int, int], distinct: int) -> np.ndarray:
    return np.floor((distinct + 1.0) ** random.random(size)).astype(np.int64) - 1


def _hex(codes: np.ndarray, salt: int) -> pl.Series:
    digits = ((codes + salt * 1_000_003) * 2654435761 % 2**32).astype(">u4").tobytes().hex().encode()
    return pl.Series(np.frombuffer(digits, "S8")).cast(pl.String)


def clicks(random: Random, size: int) -> tuple[Columns, np.ndarray]:
    """13 counts and 26 Zipf categories, with about 700,000 distinct features."""
    counts = {f"i{n}": random.geometric(1 / (2 + n * n), size) for n in range(13)}
    codes = [_zipf(random, size, int(distinct)) for distinct in np.geomspace(4, 250_000, 26)]
    z = sum(0.3 * _effect(code, n) for n, code in enumerate(codes)) - 1.5
    z += sum(0.2 * (-1) ** n * count / (2 + n * n) for n, count in enumerate(counts.values()))
    return counts | {f"c{n}": _hex(code, n) for n, code in enumerate(codes)}, z


def _numbers(width: int) -> Callable[[Random, int], tuple[Columns, np.ndarray]]:
    def shape(random: Random, size: int) -> tuple[Columns, np.ndarray]:
        x = random.normal(size=(width, size)).round(4)
        return {f"x{n}": column for n, column in enumerate(x)}, _effect(np.arange(width), 0) @ x * 2 / width**0.5

    return shape


def narrow(random: Random, size: int) -> tuple[Columns, np.ndarray]:
    site, hour, price = _zipf(random, size, 5000), random.integers(0, 24, size), random.gamma(2, 10, size).round(2)
    device = random.integers(0, 3, size)
    columns = {"site": _hex(site, 0), "device": pl.Series(["ios", "android", "web"])[device], "hour": hour}
    return columns | {"price": price}, _effect(site, 0) - price / 20 + device / 2


def ids(random: Random, size: int) -> tuple[Columns, np.ndarray]:
    """Clicks that each have an id never seen before."""
    columns, z = clicks(random, size)
    return columns | {"session": pl.Series(random.integers(0, 2**62, size)).cast(pl.String)}, z


def _text(alphabet: str) -> Callable[[Random, int], tuple[Columns, np.ndarray]]:
    def shape(random: Random, size: int) -> tuple[Columns, np.ndarray]:
        speller = np.random.default_rng(0)
        words = pl.Series(["".join(speller.choice(list(alphabet), speller.integers(2, 10))) for _ in range(30_000)])
        codes = _zipf(random, (20, size), len(words))
        text = pl.select(pl.concat_str([words[row].alias(str(n)) for n, row in enumerate(codes)], separator=" "))
        return {"text": text.to_series()}, _effect(codes, 0).sum(axis=0) / 3

    return shape


SHAPES = {
    "clicks": clicks,
    "dense": _numbers(28),
    "wide": _numbers(2000),
    "narrow": narrow,
    "text": _text("abcdefghijklmnopqrstuvwxyz"),
    "escaped": _text("абвгдежзиклмнопрстéüñç日本語"),
    "nested": clicks,
    "ids": ids,
}


def data_file(folder: Path, shape: str, records: int, suffix: str) -> Path:
    """Made on first use. The same shape and count give the same records in every format."""
    path = folder / f"{shape}-{records}.{suffix}"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_name(path.name + ".tmp")
        _write(unfinished, shape, records, suffix)
        unfinished.rename(path)
    return path


def frames(shape: str, records: int, shift: float = 0.0):
    step = STEP // 50 if shape == "wide" else STEP
    for first in range(0, records, step):
        random = np.random.default_rng(first)
        columns, z = SHAPES[shape](random, min(step, records - first))
        yield pl.DataFrame(columns | {"label": (random.logistic(size=len(z)) < z + shift).astype(np.int8)})


def _write(path: Path, shape: str, records: int, suffix: str) -> None:
    if suffix.endswith(".gz"):
        with (
            data_file(path.parent, shape, records, suffix[:-3]).open("rb") as plain,
            gzip.open(path, "wb", 1) as packed,
        ):
            shutil.copyfileobj(plain, packed)
    elif suffix == "parquet":
        schema = next(frames(shape, 1)).to_arrow().schema
        with pq.ParquetWriter(path, schema) as writer:
            for frame in frames(shape, records):
                writer.write_table(frame.to_arrow())
    else:
        with path.open("wb") as file:
            for frame in frames(shape, records):
                if suffix == "csv":
                    frame.write_csv(file, include_header=not file.tell())
                else:
                    lines = (
                        _sparse_lines(frame, suffix) if suffix.endswith(("vw", "libsvm")) else _json_lines(frame, shape)
                    )
                    lines = _spoiled(lines) if suffix == "bad.jsonl" else lines
                    lines.to_frame().write_csv(file, include_header=False, quote_style="never")


def _json_lines(frame: pl.DataFrame, shape: str) -> pl.Series:
    if shape == "escaped":
        return pl.Series([json.dumps(row) for row in frame.iter_rows(named=True)])
    if shape != "nested":
        return frame.select(pl.struct(pl.all()).struct.json_encode()).to_series()
    random, spellings = np.random.default_rng(1), []
    groups = {"user": frame.columns[:13], "page": frame.columns[13:26], "ad": frame.columns[26:39]}
    for part in frame.with_row_index().with_columns(order=random.integers(0, 64, len(frame))).partition_by("order"):
        objects = [pl.struct(random.permutation(names).tolist()).alias(group) for group, names in groups.items()]
        members = [[*objects, pl.col("label")][n] for n in random.permutation(4)]
        spellings.append(part.select("index", line=pl.struct(members).struct.json_encode()))
    return pl.concat(spellings).sort("index")["line"]


def _spoiled(lines: pl.Series) -> pl.Series:
    """One in ten is cut short."""
    rows = np.arange(5, len(lines), 10)
    return lines.scatter(rows, lines[rows].str.head(-3))


def _sparse_lines(frame: pl.DataFrame, suffix: str) -> pl.Series:
    numbers = [name for name in frame.columns[:-1] if frame[name].dtype.is_numeric()]
    words = [pl.col(name) for name in frame.columns[:-1] if name not in numbers]
    if suffix == "spaces.vw":  # the fields to be crossed each get a namespace
        words = [word for word in words if word.meta.output_name() not in CROSSED]
        words += [pl.format(f"|{space} {{}}", name) for name, space in CROSSED.items()]
    values = [pl.format(f"{name if suffix != 'libsvm' else n + 1}:{{}}", name) for n, name in enumerate(numbers)]
    bar = [pl.lit("|")] * (suffix != "libsvm")
    return frame.select(pl.concat_str([pl.col("label") * 2 - 1, *bar, *values, *words], separator=" ")).to_series()
