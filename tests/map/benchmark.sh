#!/usr/bin/env bash
# Times `undying map` on 4,096 tasks, from reading the file to printing the costs.
set -euo pipefail
undying=$(realpath "$1")
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
cd "$scratch"

# A 16 x 16 x 16 stencil with its tasks shuffled, a random graph, all-to-all traffic, and loads.
awk 'function below(bound) { return (seed = seed * 48271 % 2147483647) % bound }
BEGIN {
    n = 4096; seed = 1
    for (p = 0; p < n; p++) { q = below(p + 1); task[p] = task[q]; task[q] = p }
    print "%%MatrixMarket matrix coordinate pattern symmetric\n" n, n, 3 * 15 * 256 >"stencil.mtx"
    for (p = 0; p < n; p++)
        for (stride = 1; stride < n; stride *= 16)
            if (int(p / stride) % 16 < 15) {
                a = task[p]; b = task[p + stride]; linked[a * n + b]; linked[b * n + a]
                print (a > b ? a : b) + 1, (a > b ? b : a) + 1 >"stencil.mtx"
            }
    print "from,to,bytes" >"random.csv"
    for (a = 0; a < n; a++) {
        print 1 + below(1000) >"loads"
        for (i = 0; i < 16; i++) print a "," below(n) "," 1 + below(1000) >"random.csv"
        for (b = 0; b < n; b++) {
            end = b + 1 < n ? "," : "\n"; near = (a * n + b) in linked
            printf "%d%s", near, end >"stencil.csv"
            printf "%d%s", 10000 * near + 1 + below(9), end >"all-to-all.csv"
        }
    }
}'

TIMEFORMAT='%R %U %S'
run() {
    { time "$undying" map "$1" --topology 'package:2 l3:4 core:8' --hosts "node[1-$2]" "${@:3}" \
        --print costs --format csv >table; } 2>seconds
    awk -F, -v name="$1 ${*:3}" -v nodes="$2" '{ cost[$1] = $2 } END {
        getline times <"seconds"; split(times, t, " ")
        printf "%-41s %5d %7.2f %7.2f %8.2fx %11.2fx\n", name, nodes, t[1], t[2] + t[3],
            cost["block"] / cost["mapped"], cost["round-robin"] / cost["mapped"] }' table
}
printf '%-41s %5s %7s %7s %9s %12s\n' input nodes wall_s cpu_s block round-robin
run stencil.mtx 64
run stencil.csv 64
run stencil.mtx 8 --loads loads
run stencil.mtx 64 --ratio 2
run stencil.mtx 32 --loads loads
run stencil.mtx 32 --loads loads --imbalance 20
run random.csv 64
run all-to-all.csv 64
