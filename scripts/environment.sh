# Sourced by scripts/run and scripts/test.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/.venv

# Make the virtual environment if it is missing, and install again whenever pyproject.toml has changed.
install() {
  local extra=$1 stamp=$venv/installed-$1.toml python=${PYTHON:-python3}
  cmp -s "$root/pyproject.toml" "$stamp" && return
  if [ ! -x "$venv/bin/pip" ]; then
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed. Set PYTHON to one.")'
    "$python" -m venv "$venv"
  fi
  echo "Installing into $venv ..." >&2
  "$venv/bin/pip" install --quiet --disable-pip-version-check --editable "$root[$extra]" >&2
  "$venv/bin/python" -m compileall -q "$root/stream_logreg"  # as pip does for a copy; Python may be told not to
  cp "$root/pyproject.toml" "$stamp"
}
