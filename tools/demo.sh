#!/usr/bin/env bash
# Installs what is missing, runs a plain MPI program with dead ranks, and then races the MPI.
set -euo pipefail
cd "$(dirname "$0")/.."
source tools/packages.sh

need "${demo_packages[@]}"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

heading() { printf '\n== %s\n\n' "$1"; }

heading "Building Undying, and examples/unchanged.c with the MPI alone"
bazel build --repo_env=MPICC=mpicc.mpich --show_result=0 //:prefix
cp -L bazel-bin/prefix/{bin/undying,lib/*} "$work"
mpicc.mpich examples/unchanged.c -o "$work/unchanged"

ranks=8 dead=1,2,3,6 survivors=4
tree=(UNDYING_DISSEMINATION=tree_binomial UNDYING_DISTANCE=1) # so short a distance leaves a gap to repair
heading "The plan for $ranks ranks, made without knowing who will die"
env "${tree[@]}" "$work/undying" plan --ranks $ranks

heading "100 broadcasts from rank 0, with ranks $dead dead"
settings=("${tree[@]}" "DYING_LIST=$dead" UNDYING_STATS=1)
echo "\$ ${settings[*]} \\"
printf '  mpiexec -n %d -genv LD_PRELOAD libundying_pmpi.so ./unchanged\n\n' $ranks
(cd "$work" && env "${settings[@]}" timeout 120 mpiexec.mpich -n $ranks -genv LD_PRELOAD ./libundying_pmpi.so ./unchanged) 2>&1 |
    sort | tee "$work/output"
if [[ $(grep -c 'data of 100 of 100' "$work/output") != "$survivors" ]]; then
    echo "Not all $survivors survivors have the data." >&2
    exit 1
fi
cat <<END

All $survivors survivors have all the data. Where a rank's parent is dead, a ring neighbour's copy
stood in ("corrected"), or the rank noticed the gap and asked for the data ("repaired").
END

heading "How many times as fast as the MPI's own collectives: 2 ranks, 8 B to 1 MiB"
benchmarks/compare.sh --rounds 3 --with undying --only '^[a-z]*[^v],[a-z]*,double,' --sizes "8 4096 1048576" | sed -n '/geometric mean/,$p'
