#!/usr/bin/env bash
# Runs Undying and other MPIs in alternation, and writes a table, CSV files and a plot.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)

usage() {
    cat <<'END'
usage: benchmarks/compare.sh [--peer NAME=MPICC]... [--rounds N] [--sizes "BYTES..."] [--out DIR] [SUITE]...

Undying is built on the first peer, by default the system's MPICH. The suites:
  node       2 ranks on one node, every form, chain and stream (the default)
  crowded    4, 8 and 32 ranks on this machine's cores
  tcp        2 ranks over loopback TCP
  nodes      8 ranks as 4 nodes, with loopback TCP between them
  dead       8 ranks of which 2 have died, against 6 ranks
  types      strided and struct datatypes, and 64 requests in flight
  costs      overlap, requests' and communicators' lifetimes, and the cost to everything else
  recovery   from a death to the next broadcast, against Open MPI's ULFM
END
    exit "$1"
}

names=() suites=() rounds=5 sizes='' out=$PWD/benchmark-results
declare -A wrapper
while (($#)); do
    case $1 in
    --peer)
        [[ ${2-} =~ ^[[:alnum:]._-]+=. ]] || usage 2 >&2
        names+=("${2%%=*}") && wrapper[${2%%=*}]=${2#*=} && shift ;;
    --rounds) rounds=${2:?} && shift ;;
    --sizes) sizes=${2:?} && shift ;;
    --out) out=$(realpath -m "${2:?}") && shift ;;
    node | crowded | tcp | nodes | dead | types | costs | recovery) suites+=("$1") ;;
    -h | --help) usage 0 ;;
    *) usage 2 >&2 ;;
    esac
    shift
done
((${#names[@]})) || { names=(mpich) && wrapper[mpich]=$(command -v mpicc.mpich); }
((${#suites[@]})) || suites=(node)
host=${names[0]}

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$out"
(cd "$here/.." && bazel build --repo_env=MPICC="${wrapper[$host]}" //:prefix && cp -rL bazel-bin/prefix "$work" && chmod -R u+w "$work")

export MPICH_CC=gcc OMPI_CC=gcc OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export UCX_NET_DEVICES=lo FI_TCP_IFACE=lo OMPI_MCA_btl_tcp_if_include=lo
launcher() { echo "${wrapper[$1]%mpicc*}mpiexec${wrapper[$1]##*mpicc}"; }
is_open_mpi() { [[ -e $work/$1.is-open-mpi ]]; }
for name in "${names[@]}"; do
    [[ $("$(launcher "$name")" --version 2>&1) != *"Open MPI"* ]] || touch "$work/$name.is-open-mpi"
    for program in bcast recovery; do
        "${wrapper[$name]}" -O2 -D_GNU_SOURCE -I"$here/../include" "$here/$program.c" -o "$work/$program.$name" \
            -Wl,-rpath,"$(dirname "${wrapper[$name]}")/../lib"
    done
done

# Open MPI knows nodes only as hosts, so this stands in for ssh and starts each one here.
cat >"$work/agent" <<'END'
#!/bin/sh
while [ "${1#-}" != "$1" ]; do shift; done
exec unshare --uts sh -c "hostname $1; $(shift && echo "$*")"
END
# It refuses to reach hosts over the loopback interface, so it gets a private network for them.
cat >"$work/private" <<'END'
#!/bin/sh
ip link set lo up && ip link add bridge0 up type bridge && ip link add up master bridge0 type veth &&
    ip link set veth0 up && ip address add 10.99.0.1/24 dev bridge0 && exec "$@"
END
chmod +x "$work/agent" "$work/private"

# options MPI RANKS NODES: what the launcher needs for that layout, one word a line.
options() {
    local bind=none
    (($2 > $(nproc))) || bind=core
    if ! is_open_mpi "$1"; then
        printf '%s\n' -n "$2" -bind-to "$bind"
        (($3 == 1)) || printf -- '-genv\n%s\n%s\n' MPIR_CVAR_NUM_CLIQUES "$3" MPIR_CVAR_CLIQUES_BY_BLOCK 1
        (($3 > 1)) && [[ $contender != undying* ]] || return 0
        printf -- '-genv\n%s\n%s\n' UCX_TLS tcp,self FI_PROVIDER tcp
        # An MPICH that can use libfabric does so, to meet Undying on the same provider.
        ! "${wrapper[$1]%/*}/mpichversion" | grep -q 'Device:.*ofi' || printf '%s\n' -genv MPIR_CVAR_CH4_NETMOD ofi
        return
    fi
    printf '%s\n' -n "$2" --bind-to "$bind" --oversubscribe
    if (($3 == $2)); then
        printf -- '--mca\n%s\n%s\n' pml ob1 btl tcp,self coll ^xhc,sm,han
    elif (($3 > 1)); then
        printf -- '--mca\n%s\n%s\n' pml ob1 btl sm,tcp,self btl_tcp_if_include bridge0 mpi_yield_when_idle 1
        printf -- '--prtemca\n%s\n%s\n' plm_ssh_agent "$work/agent" plm_ssh_no_tree_spawn 1
        printf '%s\n' --host "$(seq -s, -f "node%g:$(($2 / $3))" "$3")"
    fi
}

# contend CONTENDER RANKS NODES PROGRAM ARGUMENT...: appends one run to the raw figures.
contend() {
    local contender=$1 mpi=$1 command lib=$work/prefix/lib
    [[ $1 != undying* ]] || mpi=$host
    mapfile -t command < <(options "$mpi" "$2" "$3")
    case $1 in
    undying) command=("$(launcher "$mpi")" "${command[@]}" env LD_PRELOAD="$lib/libundying_pmpi.so:$lib/libundying.so.0") ;;
    undying-*) command=("$work/prefix/bin/undying" run "${command[@]}" --) ;;
    *) command=("$(launcher "$mpi")" "${command[@]}" "${ulfm[@]}") ;;
    esac
    ! is_open_mpi "$mpi" || (($3 == 1 || $3 == $2)) || command=(unshare --map-root-user --net "$work/private" "${command[@]}")
    if timeout -k 5 "${limit:-120}" "${command[@]}" "$work/$4.$mpi" "${@:5}" </dev/null >"$work/run" 2>"$work/errors" ||
        [[ $contender != undying* && -s $work/run ]]; then
        grep -E '^[a-z-]+,[a-z-]+,' "$work/run" | sed "s/^/$label,$round,$contender,/" >>"$out/raw.csv"
    else
        echo "$contender failed in $label, ${*:4}:" >&2 && head -5 "$work/errors" >&2
        [[ $contender != undying* ]] || exit 1
    fi
}

# race RANKS NODES CASE BYTES...: each contender in turn for each size, since the machine's speed drifts.
race() {
    local bytes contender
    for bytes in ${sizes:-${@:4}}; do
        for contender in "${contenders[@]}"; do
            contend "$contender" "$1" "$2" bcast "$3" "$bytes"
        done
    done
}

KiB=1024 MiB=1048576
spread=(8 256 $((4 * KiB)) $((64 * KiB)) "$MiB")
run_suite() {
    local label=$1 contenders=(undying "${names[@]}") ulfm=() name ranks
    case $1 in
    node)
        contenders=(undying undying-run "${names[@]}")
        race 2 1 dense 8 40 256 1000 $((4 * KiB)) 12000 $((64 * KiB)) 200000 "$MiB" 5000000 $((16 * MiB)) $((64 * MiB))
        contenders=(undying "$host")
        sizes='' race 2 1 flag 8
        sizes='' race 2 1 copy 5000000 $((16 * MiB)) $((64 * MiB)) ;;
    crowded)
        for ranks in 4 8 32; do
            # An MPI that spins takes minutes on a crowded machine, so it runs the smallest size only.
            contenders=(undying) label="crowded $ranks"
            for name in "${names[@]}"; do ! is_open_mpi "$name" || contenders+=("$name"); done
            BENCH_FORMS=012 BENCH_SECONDS=0.06 race "$ranks" 1 dense "${spread[@]}"
            BENCH_SECONDS=0.06 sizes='' race "$ranks" 1 flag 8
            contenders=(undying "$host") label="crowded $ranks against $host"
            is_open_mpi "$host" || ((round > 1)) || BENCH_FORMS=0 sizes='' race "$ranks" 1 dense 8
        done ;;
    tcp) BENCH_FORMS=012 BENCH_SECONDS=0.02 race 2 2 dense "${spread[@]}" 200000 $((16 * MiB)) ;;
    nodes) BENCH_FORMS=0 BENCH_SECONDS=0.05 race 8 4 dense "${spread[@]}" ;;
    dead)
        for bytes in ${sizes:-${spread[@]}}; do
            BENCH_FORMS=0 BENCH_SECONDS=0.1 BENCH_DEATHS=2 contend undying-run 8 1 bcast dense "$bytes"
            BENCH_FORMS=0 BENCH_SECONDS=0.1 contend undying-on-6-ranks 6 1 bcast dense "$bytes"
        done ;;
    types)
        for name in strided struct; do BENCH_FORMS=012 race 2 1 "$name" "${spread[@]:1}" $((16 * MiB)); done
        race 2 1 in-flight "${spread[@]}" ;;
    costs)
        sizes='' race 2 1 overlap $((16 * MiB))
        sizes='' race 2 1 lifetimes 8
        contenders=(undying "$host") label="costs beside $host"
        sizes='' race 2 1 lifetimes 8
        sizes='' race 2 1 costs $((16 * MiB)) ;;
    recovery)
        contend undying-run 8 1 recovery
        ulfm=(--with-ft ulfm)
        for name in "${names[@]}"; do ! is_open_mpi "$name" || limit=20 contend "$name" 8 1 recovery; done ;;
    esac
}

echo suite,round,contender,case,form,pattern,bytes,value >"$out/raw.csv"
for suite in "${suites[@]}"; do
    for ((round = 1; round <= rounds; round++)); do
        [[ ! -t 2 ]] || printf '%s: round %d of %d\r' "$suite" "$round" "$rounds" >&2
        run_suite "$suite"
    done
done
awk -F, -v csv="$out/summary.csv" -f "$here/summarize.awk" "$out/raw.csv" | tee "$out/table.txt"
if grep -q '^node,' "$out/summary.csv"; then
    (cd "$out" && gnuplot "$here/speed.gnuplot")
fi
echo "The table, the CSV files and the plot are in $out"
