#!/usr/bin/env bash
# Runs clang-format, clang-tidy and shellcheck on the files given, or on all that git knows.
set -euo pipefail
cd "$(dirname "$0")/.."

files=("$@")
((${#files[@]})) || mapfile -t files < <(git ls-files --cached --others --exclude-standard)
matching() { printf '%s\n' "${files[@]}" | grep -E "$1" || true; }
read -ra mpi_flags < <(pkg-config --cflags-only-I mpich | sed 's/-I/-isystem /g')

matching '\.(c|h|cc)$' | xargs -r clang-format --dry-run --Werror
matching '\.sh$|^\.ci/run$' | xargs -r shellcheck --external-sources
matching '\.c$' | xargs -r -P "$(nproc)" -I{} \
    clang-tidy --quiet {} -- -std=c11 -D_GNU_SOURCE -DUD_MPIEXEC='"mpiexec"' -I. -Iinclude "${mpi_flags[@]}" 2>&1 |
    { grep -v 'warnings\? generated' || true; }
