import doctest
import re
import shlex
import shutil
import subprocess
import sys

from tests.support import POINTS, ROOT, environment, run


def test_the_tutorials_commands_print_what_it_shows(tmp_path):
    (tmp_path / "docs").mkdir()
    shutil.copy(POINTS, tmp_path / "docs")
    blocks = re.findall(r"```console\n(.*?)```", (ROOT / "docs" / "tutorial.md").read_text(), re.DOTALL)
    steps = re.findall(r"^\$ (?:echo '(.*)' \| )?stream-logreg (.*)\n((?:(?!\$).*\n)*)", "".join(blocks), re.MULTILINE)
    assert len(steps) == "".join(blocks).count("$ ") > 0
    for piped, arguments, shown in steps:
        printed = run(*shlex.split(arguments), input=piped + "\n", cwd=tmp_path).stdout
        assert doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS), printed


def test_the_picture_is_the_one_that_its_script_draws():
    command = [sys.executable, ROOT / "scripts" / "draw_boundary.py"]
    drawn = subprocess.run(command, env=environment(), capture_output=True, text=True, check=True).stdout
    assert drawn == (ROOT / "docs" / "boundary.svg").read_text()
