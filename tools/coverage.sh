#!/usr/bin/env bash
# Line coverage of src/, over the tests and all processes that they launch. A process that is killed
# adds nothing. Takes the arguments of tools/test.sh.
set -euo pipefail
cd "$(dirname "$0")/.."

counts=$(mktemp -d)
trap 'rm -rf "$counts"' EXIT

# The objects know themselves as /proc/self/cwd/bazel-out/CONFIGURATION/bin/src/...
status=0
tools/test.sh --config=gcov --test_env=GCOV_PREFIX="$counts" --test_env=GCOV_PREFIX_STRIP=6 "$@" || status=$?

# Code that no test links counts too.
bazel build --config=gcov --show_result=0 //src/...
(cd bazel-bin && find src -name '*.gcno' -exec cp --parents --target-directory="$counts" {} +)

: >uncovered.txt
find "$counts" -name '*.gcno' -exec gcov --stdout {} + 2>/dev/null | awk -F: '
    $3 == "Source" { file = $4 }
    file ~ /^(\.\/)?src\// && $1 ~ /^ *([0-9]+\*?|#####)$/ {
        sub(/^\.\//, "", file)
        line = file ":" $2 + 0
        runs[line] += $1
        text[line] = substr($0, length($1 $2) + 3)
    }
    function row(name, hit, all) { return sprintf("%-28s %5d of %5d %5.1f%%", name, hit, all, 100 * hit / all) }
    END {
        for (line in runs) {
            split(line, place)
            lines[place[1]]++
            if (runs[line])
                hits[place[1]]++
            else
                print line ":" text[line] | "sort -t: -k1,1 -k2,2n >uncovered.txt"
        }
        for (file in lines) {
            print row(file, hits[file], lines[file]) | "sort"
            all_hits += hits[file]
            all_lines += lines[file]
        }
        close("sort")
        print row("all", all_hits, all_lines)
    }'
echo "The lines that never ran are in uncovered.txt"
exit "$status"
