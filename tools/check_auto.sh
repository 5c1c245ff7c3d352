#!/usr/bin/env bash
# Compares `auto` in the simulator with the best named tree and chunk size, over networks, ranks and
# payloads. Prints the cases in which it is more than 10% slower, and a summary.
set -euo pipefail
cd "$(dirname "$0")/.."
bazel build //src/cli:undying

networks=(
    "-L 2 -o 1 -g 1 --bandwidth 10GiB"
    "-L 10 -o 2 -g 2 --bandwidth 1GiB"
    "-L 1.5 -o 0.15 -g 0.3 --bandwidth 24GiB"
    "-L 30 -o 3 -g 8 --bandwidth 120MiB"
    "-L 0.5 -o 0.5 -g 3 --bandwidth 10GiB"
)
trees=(binomial binomial_in_order optimal "lame --k "{2,3,5} "kary --k "{1,2,3,4,8})

# simulate LABEL NETWORK SCHEDULE: rows of label, network, ranks, bytes and colouring time.
simulate() {
    local options
    read -ra options <<<"$2 $3"
    bazel-bin/src/cli/undying sim --ranks 2,3,5,16,48,200,1000 "${options[@]}" --format csv \
        --bytes 8,1000,4KiB,20000,64KiB,300000,1MiB,6MiB |
        awk -F, -v label="$1,$2" 'NR > 1 { print label "," $1 "," $2 "," $5 }'
}

for network in "${networks[@]}"; do
    simulate auto "$network" ""
    for tree in "${trees[@]}"; do
        for chunk in 4 8 16 32 64 128 256; do
            simulate named "$network" "--dissemination $tree --chunk ${chunk}KiB"
        done
    done
done | awk -F, '
    { key = $2 " --ranks " $3 " --bytes " $4 }
    $1 == "auto" { auto[key] = $5; next }
    !(key in best) || $5 < best[key] { best[key] = $5 }
    END {
        for (key in auto) {
            ratio = auto[key] / best[key]
            cases++
            sum += ratio
            if (ratio > 1.1) printf "%.2f times the best: %s\n", ratio, key
            else near++
        }
        printf "%d of %d cases within 10%%; mean ratio %.3f\n", near, cases, sum / cases
    }'
