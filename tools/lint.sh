#!/usr/bin/env bash
# Runs clang-format, clang-tidy, shellcheck, flake8, mypy and, if it is on the PATH, buildifier: on the files
# given, or on all that git knows.
set -euo pipefail
cd "$(dirname "$0")/.."
source tools/packages.sh

need "${test_packages[@]}" git clang-format clang-tidy shellcheck:shellcheck flake8:flake8 mypy:mypy
files=("$@")
((${#files[@]})) || mapfile -t files < <(git ls-files --cached --others --exclude-standard)
read -ra mpi_flags < <(pkg-config --cflags-only-I mpich | sed 's/-I/-isystem /g')

status=0
# on PATTERN [XARGS OPTION]... COMMAND...
on() {
    printf '%s\n' "${files[@]:?no files to check}" | sed -En "\%$1%p" | xargs -r "${@:2}" 2>&1 |
        sed '/warnings\? generated/d' || status=1
}

on '\.(c|h|cc)$' clang-format --dry-run --Werror
on '\.sh$|^\.ci/run$' shellcheck --external-sources
on '\.py$' flake8 --max-line-length=100
# Debian's mpi4py would bring Open MPI, so its types are not at hand.
on '\.py$' mypy --strict --ignore-missing-imports --scripts-are-modules --cache-dir=/dev/null --no-error-summary
! command -v buildifier >/dev/null || on '\.(bazel|bzl)$|WORKSPACE$' buildifier -mode=check
on '\.c$' -P "$(nproc)" -I{} \
    clang-tidy --quiet {} -- -std=c11 -D_GNU_SOURCE -DUD_MPIEXEC='"mpiexec"' -I. -Iinclude -Iinclude/ulfm "${mpi_flags[@]}"
exit "$status"
