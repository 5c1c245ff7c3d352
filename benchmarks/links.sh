#!/usr/bin/env bash
# Times large collectives between network namespaces whose links are limited with `tc tbf`. All of
# them lie inside a namespace of this script's own, so no traffic leaves it.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin
self=$(realpath "$0")
net=10.99.0

usage() {
    cat <<'END'
usage: benchmarks/links.sh --prefix DIR [OPTION]...

  --prefix DIR         an Undying that is built on the first peer, with bin/ and lib/
  --peer NAME=MPICC    an MPI to compare with. Default: Debian's MPICH
  --with "NAME..."     which of undying and the peers to time; default all
  --hosts "N..."       default 2 4 7 12 16
  --rates "MBIT..."    default 100 1000
  --operations "..."   default bcast allreduce allgather
  --cases "..."        default even slow killed. In `slow` one host's link has half the rate. In
                       `killed` a host's rank dies in mid-transfer, which only Undying survives
  --bytes N            default 16777216
  --runs N             default 3

Prints CSV. `time_over_limit` is the time in units of what the slowest link needs for the bytes that
it must carry, and `bytes_over_limit` what the busiest link did carry in units of those bytes.
END
    exit "$1"
}

case ${1-} in
-x | host[0-9]*) # as a launcher calls ssh
    [[ $1 != -x ]] || shift
    exec ip netns exec "$1" unshare --uts sh -c "hostname $1; ${*:2}" ;;
inside) shift ;;
-h | --help) usage 0 ;;
*) exec unshare --map-root-user --net --mount "$self" inside "$@" ;;
esac

prefix='' with='' peers=() host_counts='2 4 7 12 16' rates='100 1000' bytes=16777216 runs=3
operations='bcast allreduce allgather' cases='even slow killed'
declare -A wrapper
for (( ; $#; )); do
    (($# > 1)) || usage 2 >&2
    case $1 in
    --prefix) prefix=$(realpath "$2") ;;
    --peer) [[ $2 == ?*=?* ]] || usage 2 >&2 && peers+=("${2%%=*}") && wrapper[${2%%=*}]=${2#*=} ;;
    --with) with=$2 ;;
    --hosts) [[ $2 =~ ^[0-9\ ]+$ ]] || usage 2 >&2 && host_counts=$2 ;;
    --rates) [[ $2 =~ ^[0-9\ ]+$ ]] || usage 2 >&2 && rates=$2 ;;
    --operations) [[ $2 =~ ^((bcast|allreduce|allgather)\ *)+$ ]] || usage 2 >&2 && operations=$2 ;;
    --cases) [[ $2 =~ ^((even|slow|killed)\ *)+$ ]] || usage 2 >&2 && cases=$2 ;;
    --bytes) [[ $2 =~ ^[1-9][0-9]*$ ]] || usage 2 >&2 && bytes=$2 ;;
    --runs) [[ $2 =~ ^[1-9][0-9]?$ ]] || usage 2 >&2 && runs=$2 ;;
    *) usage 2 >&2 ;;
    esac
    shift 2
done
[[ $prefix ]] || usage 2 >&2
((${#peers[@]})) || { peers=(mpich) && wrapper[mpich]=$(command -v mpicc.mpich); }
wrapper[undying]=${wrapper[${peers[0]}]}

export MPICH_CC=gcc OMPI_CC=gcc OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export FI_TCP_IFACE=eth0 UCX_NET_DEVICES=eth0 UCX_TLS=tcp,self
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

build_network() {
    mount -t tmpfs tmpfs /run
    ip link set lo up
    ip link add bridge0 up type bridge
    ip address add $net.254/24 dev bridge0
    for i in $(seq "$1"); do
        ip netns add "host$i"
        ip link add "port$i" up master bridge0 type veth peer name eth0 netns "host$i"
        ip -n "host$i" address add "$net.$i/24" dev eth0
        ip -n "host$i" link set eth0 up
        ip -n "host$i" link set lo up
    done
}

# limit HOST MBIT: in both directions.
limit() {
    local bucket=(root tbf rate "$2mbit" burst 128kb latency 50ms)
    tc -n "host$1" qdisc replace dev eth0 "${bucket[@]}"
    tc qdisc replace dev "port$1" "${bucket[@]}"
}

# launch CONTENDER HOSTS ARGUMENT...
launch() {
    local mpicc=${wrapper[$1]} hosts options
    local mpiexec=${mpicc%mpicc*}mpiexec${mpicc##*mpicc} program=$work/links.$1
    hosts=$(seq -s, -f host%g "$2")
    [[ -e $program ]] || "$mpicc" -O2 "${self%.sh}.c" -o "$program" -Wl,-rpath,"${mpicc%/*}/../lib"
    if [[ $("$mpiexec" --version 2>&1) == *"Open MPI"* ]]; then
        options=(--host "$hosts" --bind-to none --prtemca plm_ssh_agent "$self"
            --prtemca plm_ssh_no_tree_spawn 1 --mca pml ob1 --mca btl "tcp,self"
            --mca btl_tcp_if_include eth0 --mca mpi_yield_when_idle 1)
    else
        options=(-hosts "$hosts" -launcher ssh -launcher-exec "$self" -localhost "$net.254")
    fi
    local command=("$mpiexec" -n "$2" "${options[@]}")
    [[ $1 != undying ]] || command=("$prefix/bin/undying" run --on-death continue -n "$2" "${options[@]}" --)
    timeout -k 2 300 "${command[@]}" "$program" "${@:3}" </dev/null
}

# measure CONTENDER OPERATION CASE HOSTS RATE: prints a row. The odd host is rank HOSTS / 2.
measure() {
    local hosts=$4 slowest=$5 due=$bytes victim=() output
    [[ $2 != allreduce ]] || due=$((2 * bytes * (hosts - 1) / hosts))
    [[ $2 != allgather ]] || due=$((bytes * (hosts - 1) / hosts))
    [[ $3 != slow ]] || slowest=$(($5 / 2))
    for i in $(seq "$hosts"); do limit "$i" "$5"; done
    limit $((hosts / 2 + 1)) "$slowest"
    [[ $3 != killed ]] || victim=($((hosts / 2)) "$((4 * due / $5))e-6")
    output=$(launch "$1" "$hosts" "$2" "$bytes" "$runs" "${victim[@]}" 2>&1) || true
    awk -v cell="$2,$3,$hosts,$5,$1" -v due="$due" -v rate="$slowest" '
        $1 == "result" { printf "%s,%.3f,%.2f,%.3f\n", cell, $2, $2 * rate * 1e6 / 8 / due, $3 / due; found = 1 }
        END { if (!found) print cell ",failed,,"; exit !found }' <<<"$output" || tail -n 5 <<<"$output" >&2
}

build_network "$(tr ' ' '\n' <<<"$host_counts" | sort -n | tail -n 1)"
echo operation,case,hosts,mbit,contender,seconds,time_over_limit,bytes_over_limit
for operation in $operations; do
    for case in $cases; do
        for hosts in $host_counts; do
            for rate in $rates; do
                for contender in ${with:-undying ${peers[*]}}; do
                    [[ $case == killed && ($contender != undying || $hosts -lt 3) ]] ||
                        measure "$contender" "$operation" "$case" "$hosts" "$rate"
                done
            done
        done
    done
done
