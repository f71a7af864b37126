"""Where the files that belong with a checkpoint are."""

from pathlib import Path


def beside(path: Path, suffix: str) -> Path:
    """A file that belongs with a checkpoint, such as `model.ckpt.lock`."""
    path = path.resolve()
    return path.with_name(f"{path.name}.{suffix}")
