#!/usr/bin/env bash
# Installs what is missing, and runs the tests.
#
#     tools/test.sh [BAZEL OPTION]... [TARGET]...
set -euo pipefail
cd "$(dirname "$0")/.."
source tools/packages.sh

need "${test_packages[@]}"
everything=(//...)
for word; do
    [[ $word != //* && ! -d ${word%%[:.]*} ]] || everything=()
done
exec bazel test --keep_going "${everything[@]}" "$@"
