#!/usr/bin/env bash
# Writes compile_commands.json for clangd and the like. Arguments go to Bazel.
set -euo pipefail
cd "$(dirname "$0")/.."
source tools/packages.sh

need "${test_packages[@]}" jq:jq
bazel aquery --output=jsonproto "$@" 'mnemonic(CppCompile, //...)' |
    jq --arg directory "$PWD" --arg base "$(bazel info output_base)" '
        def gcc_only: test("^-(fno-canonical-system-headers|ffat-lto-objects|flto)$");
        [.actions[].arguments | {
            $directory,
            file: .[index("-c") + 1],
            arguments: map(select(gcc_only | not) | sub("^external/"; $base + "/external/"))
        }] | unique_by(.file)' >compile_commands.json
echo "Wrote compile_commands.json for $(jq length compile_commands.json) files"
