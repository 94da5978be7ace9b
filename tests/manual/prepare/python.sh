# shellcheck shell=bash disable=SC2034,SC2154,SC1091
cp python/* .
# An export of the usual recording takes seconds.
perf record -e intel_pt//u "$BUILD/programs/static-calls" 2>/dev/null
if ! /usr/bin/python3 -c 'import PySide2.QtSql' 2>/dev/null; then
	export PYTHONPATH=$SOURCE/tests/python/scripts/pyside6 PYTHONDONTWRITEBYTECODE=1
fi
