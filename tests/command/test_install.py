import os
import shutil
import subprocess
import sys

from tests.support import POINTS, ROOT, program


def call(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr
    return result


def test_a_wheel_and_a_git_url_install_and_run_without_writing_to_the_package(tmp_path):
    source = tmp_path / "source"
    shutil.copytree(ROOT / "stream_logreg", source / "stream_logreg", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    git = [program("git"), "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for step in (["init"], ["add", "."], ["commit", "-m", "All"]):
        call(*git, *step)
    pip = [sys.executable, "-m", "pip"]
    call(*pip, "wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", tmp_path, source)

    said, target = [], tmp_path / "site"
    for number, origin in enumerate([next(tmp_path.glob("*.whl")), f"git+file://{source}"]):
        call(*pip, "install", "--no-deps", "--no-build-isolation", "--target", target, origin)
        call("chmod", "-R", "a-w", target)
        installed = set(target.rglob("*"))
        where = {
            "cwd": tmp_path,
            "env": os.environ | {"PYTHONPATH": str(target), "XDG_CACHE_HOME": str(tmp_path / "cache")},
        }
        assert str(target) in call(sys.executable, "-c", "import stream_logreg; print(stream_logreg)", **where).stdout
        for command in ([target / "bin" / "stream-logreg"], [sys.executable, "-m", "stream_logreg"]):
            # The second run resumes the first, and must need no more compiling for that.
            passes = ["--passes", len(said) % 2 + 1]
            said.append(call(*command, "learn", POINTS, "-c", f"{number}.ckpt", *passes, **where).stderr)
        assert set(target.rglob("*")) == installed
        call("chmod", "-R", "u+w", target)
        shutil.rmtree(target)

    assert all("Learned 100 records" in text for text in said)
    assert [text.count("Compiling") for text in said] == [1, 0, 0, 0]  # the same code needs no compiling again
