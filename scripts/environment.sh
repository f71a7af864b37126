# Sourced by the scripts that need the virtual environment.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/.venv

# Make the virtual environment if it is missing, and install again whenever pyproject.toml or the pins have changed.
install() {
  local extra=$1 pins=/dev/null stamp=$venv/installed-$1.txt python=${PYTHON:-python$(cat "$root/.python-version")}
  # A warning fails a test, so the tests get pinned releases, whose warnings are known.
  [ "$extra" != dev ] || pins=$root/.ci/constraints.txt
  cat "$root/pyproject.toml" "$pins" | cmp -s - "$stamp" && return
  if [ ! -x "$venv/bin/pip" ]; then
    # Ray, orjson, lz4 and Vowpal Wabbit have no builds for later releases yet.
    "$python" -c '' || { echo "$python is needed. If it has another name, set PYTHON to that." >&2; exit 1; }
    "$python" -m venv "$venv"
  fi
  echo "Installing into $venv ..." >&2
  "$venv/bin/pip" install --quiet --disable-pip-version-check --constraint "$pins" --editable "$root[$extra]" >&2
  "$venv/bin/python" -m compileall -q "$root/stream_logreg"  # as pip does for a copy; Python may be told not to
  cat "$root/pyproject.toml" "$pins" >"$stamp"
}
