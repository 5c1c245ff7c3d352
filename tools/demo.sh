#!/usr/bin/env bash
# Installs what is missing, kills two ranks of a plain MPI program, and then races the MPI.
set -euo pipefail
cd "$(dirname "$0")/.."
source tools/packages.sh

need "${demo_packages[@]}"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

heading() { printf '\n== %s\n\n' "$1"; }

heading "Building Undying, and examples/pi.c with the MPI alone"
bazel build --repo_env=MPICC=mpicc.mpich --show_result=0 //:prefix
mpicc.mpich -O2 examples/pi.c -o "$work/pi"
undying=$PWD/bazel-bin/prefix/bin/undying

ranks=6 survivors=4
options=(-n "$ranks" --on-death continue --kill 0@0.3s --kill 4@0.6s)
heading "A Monte Carlo estimate on $ranks ranks, of which ranks 0 and 4 get kill -9"
printf '$ undying run %s ./pi\n\n' "${options[*]}"
timeout 120 "$undying" run "${options[@]}" "$work/pi" 2>&1 | tee "$work/output"
answers=$(sed -n 's/^rank .: \(pi is 3\.1[34].*; '"$survivors"' ranks.*\)/\1/p' "$work/output")
if [[ $(wc -l <<<"$answers") != "$survivors" || $(sort -u <<<"$answers" | wc -l) != 1 ]]; then
    echo "Not all $survivors survivors have the same right answer." >&2
    exit 1
fi
printf '\nAll %d survivors have the same answer.\n' "$survivors"

heading "How many times as fast as the MPI's own collectives: 2 ranks, 8 B to 1 MiB"
benchmarks/compare.sh --rounds 3 --with undying --only '^[a-z]*[^v],[a-z]*,double,' --sizes "8 4096 1048576" | sed -n '/geometric mean/,$p'
