#!/usr/bin/env bash
# Times Undying and other MPIs in alternation, and writes a table, CSV files and a plot.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)

usage() {
    cat <<'END'
usage: benchmarks/compare.sh [OPTION]... [SUITE]...

  --peer NAME=MPICC  an MPI to compare with; Undying is built on the first. Default: Debian's MPICH
  --prefix DIR       an Undying that is already built on the first peer, with bin/ and lib/
  --only REGEX       only the cells that match, such as '^allreduce,blocking,double,(8|4096),'
  --sizes "BYTES..." instead of each suite's own sizes
  --ranks "N..."     for `crowded`, instead of 4, 8 and 32
  --with "NAME..."   which of undying (preloaded), undying-run and undying-api to time
  --rounds N         at most; default 7
  --seconds N        a suite starts no round that would end later; default 110 for `node`, else 50
  --out DIR          default benchmark-results

A cell is operation,form,type,bytes,roots,place. The suites:
  node       2 ranks on one node: every operation and form, 8 B to 64 MiB (the default)
  floor      barrier and 8-byte calls against bare flags; large broadcasts against memcpy
  crowded    4, 8 and 32 ranks on this machine's cores
  tcp        2 ranks over loopback TCP
  nodes      8 ranks as 4 nodes, with loopback TCP between them
  types      strided and struct datatypes, and 64 requests in flight
  dead       8 ranks of which 2 have died, against 6 ranks
  costs      overlap, requests' and communicators' lifetimes, and the cost to everything else
  recovery   from a death to the next collective, against Open MPI's ULFM
END
    exit "$1"
}

peers=() suites=() prefix='' only='' sizes='' crowds='4 8 32' with='' rounds=7 seconds='' out=$PWD/benchmark-results
declare -A wrapper
while (($#)); do
    case $1 in
    --peer)
        [[ ${2-} =~ ^[[:alnum:]._-]+=. && $2 != undying* ]] || usage 2 >&2
        peers+=("${2%%=*}") && wrapper[${2%%=*}]=${2#*=} && shift ;;
    --prefix) prefix=$(realpath "${2:?}") && shift ;;
    --only) only=${2:?} && shift ;;
    --sizes) [[ ${2-} =~ ^[0-9\ ]+$ ]] || usage 2 >&2 && sizes=$2 && shift ;;
    --ranks) [[ ${2-} =~ ^[0-9\ ]+$ ]] || usage 2 >&2 && crowds=$2 && shift ;;
    --with) [[ ${2-} =~ ^(undying(-run|-api)?\ *)+$ ]] || usage 2 >&2 && with=$2 && shift ;;
    --rounds) [[ ${2-} =~ ^[1-9][0-9]*$ ]] || usage 2 >&2 && rounds=$2 && shift ;;
    --seconds) [[ ${2-} =~ ^[1-9][0-9]*$ ]] || usage 2 >&2 && seconds=$2 && shift ;;
    --out) out=$(realpath -m "${2:?}") && shift ;;
    node | floor | crowded | tcp | nodes | dead | types | costs | recovery) suites+=("$1") ;;
    -h | --help) usage 0 ;;
    *) usage 2 >&2 ;;
    esac
    shift
done
((${#peers[@]})) || { peers=(mpich) && wrapper[mpich]=$(command -v mpicc.mpich); }
((${#suites[@]})) || suites=(node)
host=${peers[0]}

# shellcheck source=benchmarks/jobs.sh
source "$here/jobs.sh"
work=$(mktemp -d)
trap 'stop_jobs; rm -rf "$work"' EXIT
mkdir -p "$out"
if [[ ! $prefix ]]; then
    prefix=$work/prefix
    (cd "$here/.." && bazel build --repo_env=MPICC="${wrapper[$host]}" //:prefix && cp -rL bazel-bin/prefix "$work" && chmod -R u+w "$work")
fi
write_open_mpi_helpers
for peer in "${peers[@]}"; do prepare_peer "$peer" & done
for peer in "${peers[@]}"; do wait -n; done

# An MPI that spins takes minutes where ranks share a core, so there only those that yield take part.
yielding=()
for peer in "${peers[@]}"; do ! is_open_mpi "$peer" || yielding+=("$peer"); done

KiB=1024 MiB=1048576
forms=(blocking nonblocking persistent)
small=(8 256 $((4 * KiB)) $((64 * KiB)) "$MiB")
gathers=(allgather gather scatter allgatherv gatherv scatterv)

# cell METHOD OPERATION FORM TYPE BYTES ROOTS PLACE
cell() {
    local IFS=,
    [[ ! "${*:2}" =~ $only ]] || cells+=("$1 ${*:2}")
}

# Each of these adds one family's cells at the sizes given, in all of `forms`.
barriers() {
    local form
    for form in "${forms[@]}"; do cell call barrier "$form" double 0 rotating apart; done
}

broadcasts() {
    local form bytes roots
    for form in "${forms[@]}"; do for bytes in ${sizes:-$@}; do for roots in rotating fixed; do
        cell call bcast "$form" "${type:-double}" "$bytes" "$roots" apart
    done; done; done
}

# reductions VARIANTS BYTES...: that many of the six types and places for each cell, taken by turns.
reductions() {
    local operation form bytes i turn=0 variants=("double apart" "float in-place" "int apart" "double in-place" "float apart" "int in-place")
    for operation in allreduce reduce; do for bytes in ${sizes:-${@:2}}; do for form in "${forms[@]}"; do
        for ((i = 0; i < $1; i++, turn++)); do
            cell call "$operation" "$form" "${variants[turn % 6]% *}" "$bytes" rotating "${variants[turn % 6]#* }"
        done
    done; ((++turn)); done; done
}

gathering() {
    local operation form bytes
    for operation in "${gathers[@]}"; do for form in "${forms[@]}"; do for bytes in ${sizes:-$@}; do
        cell call "$operation" "$form" "${type:-double}" "$bytes" rotating apart
    done; done; done
}

record() { echo "$label,$round,$1,$2,$3,$4" >>"$out/raw.csv"; }

# turn CONTENDER METHOD CELL. A peer that fails in a cell stays out of that cell.
turn() {
    local job=$1 method=$2 figure
    case $1 in
    undying-api) job=undying method=api && [[ $2 == call ]] || return 0 ;;
    flags | copy) job=undying method=$1 ;;
    esac
    [[ ! ${failed[$*]-} ]] || return 0
    [[ ${job_pid[$job]-} ]] || start_job "$job" "$ranks" "$nodes"
    ask "$job" "$method" "$budget" "$3"
    record "$@" "$figure"
    [[ $figure == [0-9]* ]] || failed[$*]=1
    [[ $figure == [0-9]* || $figure == absent || $1 != undying* ]] || { status=1 && tail "${job_folder[$job]}/log" >&2; }
    [[ $figure != crashed && $figure != hung ]] || stop_job "$job"
}

# race LABEL RANKS NODES SECONDS-A-FIGURE RIVAL...: all contenders take each of `cells` in turn, in an
# order that changes with the round, since the machine's speed drifts within seconds.
race() {
    local label=$1 ranks=$2 nodes=$3 budget=$4 contenders round entry i began=$SECONDS last=0 before
    local -A failed=()
    read -ra contenders <<<"${with:-${subjects:-undying undying-run}} ${*:5}"
    (($# > 4)) || { echo "$label needs an Open MPI as a peer" >&2 && cells=(); }
    for ((round = 1; ${#cells[@]} && round <= rounds && (round == 1 || SECONDS + last - began <= limit); round++)); do
        before=$SECONDS
        for entry in "${cells[@]}"; do
            [[ ! -t 2 ]] || printf '\r%s, round %d: %s\e[K' "$label" "$round" "${entry#* }" >&2
            for ((i = 0; i < ${#contenders[@]}; i++)); do
                turn "${contenders[(i + round) % ${#contenders[@]}]}" "${entry% *}" "${entry#* }"
            done
        done
        last=$((SECONDS - before))
    done
    [[ ! -t 2 ]] || printf '\r\e[K' >&2
    ((round == 1)) || echo "$label: ${#cells[@]} cells, $((round - 1)) rounds, $((SECONDS - began)) s" >&2
    stop_jobs
    cells=()
}

suite_node() {
    limit=${seconds:-110}
    barriers
    reductions 6 "${small[@]}"
    [[ $sizes ]] || { reductions 2 $((16 * MiB)) && reductions 1 $((64 * MiB)); }
    gathering "${small[@]}" $((16 * MiB))
    broadcasts "${small[@]}" $((16 * MiB))
    race node 2 1 0.002 "${peers[@]}"
}

suite_floor() {
    local operation form bytes
    barriers
    for operation in allreduce reduce bcast; do for form in "${forms[@]}"; do
        cell call "$operation" "$form" double 8 rotating apart
    done; done
    race floor 2 1 0.004 flags
    for bytes in ${sizes:-$((16 * MiB)) $((64 * MiB))}; do cell call bcast blocking double "$bytes" fixed apart; done
    race floor 2 1 0.004 copy
}

# Fewer cells, for the layouts where each call is slow.
sample() {
    local gathers=("${gathers[@]::3}")
    barriers
    reductions 1 "$@"
    gathering "$@"
    broadcasts "$@"
}

suite_crowded() {
    local ranks subjects=undying
    limit=$((limit / $(wc -w <<<"$crowds")))
    for ranks in $crowds; do
        sample 8 $((4 * KiB)) $((ranks > 8 ? 32 * KiB : 256 * KiB))
        race "crowded $ranks" "$ranks" 1 "$((2 * ranks))e-3" "${yielding[@]}"
    done
}

suite_tcp() {
    sample "${small[@]}"
    race tcp 2 2 0.004 "${peers[@]}"
}

suite_nodes() {
    sample 8 $((4 * KiB)) $((256 * KiB))
    race nodes 8 4 0.01 "${yielding[@]}"
}

suite_types() {
    local type form bytes operation gathers=("${gathers[@]::3}")
    type=strided && gathering "${small[@]:1}"
    for type in strided struct; do broadcasts "${small[@]:1}"; done
    for operation in bcast allreduce; do for form in "${forms[@]:1}"; do for bytes in ${sizes:-${small[@]::4}}; do
        cell in-flight "$operation" "$form" double "$bytes" fixed apart
    done; done; done
    race types 2 1 0.002 "${peers[@]}"
}

# A dead root would fail the call, so only the last ranks die.
suite_dead() {
    local with=undying-run+2-dead forms=(blocking)
    barriers
    reductions 1 "${small[@]}"
    broadcasts "${small[@]}"
    race dead 6 1 0.02 undying-run+6-ranks
}

suite_costs() {
    local operation method with=undying
    for operation in bcast allreduce; do
        cell peak-MiB "$operation" nonblocking double $((16 * MiB)) rotating apart
    done
    for method in MPI_Init-ms own-wait-ns own-test-ns idle-core-%; do cell "$method" barrier blocking double 0 fixed apart; done
    rounds=3 race "beside $host" 2 1 0.01 "$host"
    for operation in bcast allreduce; do
        cell exposed-% "$operation" nonblocking double $((16 * MiB)) fixed apart
        cell init+free "$operation" persistent double 8 fixed apart
        cell dup+call+free "$operation" blocking double 8 fixed apart
    done
    rounds=3 race costs 2 1 0.01 "${peers[@]}"
}

# A job can measure only one death, so each figure takes a launch.
suite_recovery() {
    local label=recovery round contender command options operation bytes figure began=$SECONDS
    for peer in "$host" "${yielding[@]}"; do compile "$peer" recovery "$here/recovery.c"; done
    for ((round = 1; round <= rounds && SECONDS - began < limit; round++)); do
        for contender in undying-run "${yielding[@]}"; do
            [[ $contender == undying-run ]] && options=(--on-death continue) || options=(--with-ft ulfm)
            for operation in bcast allreduce agree shrink; do
                launch_command "$contender" 8 1 recovery "${options[@]}"
                timeout -k 2 10 "${command[@]}" "$operation" </dev/null >"$work/log" 2>&1 || true
                IFS=, read -r _ _ _ bytes figure < <(grep "^recovery,$operation," "$work/log") || bytes=8 figure=crashed
                record "$contender" after-a-death "$operation,blocking,double,$bytes,fixed,apart" "$figure"
            done
        done
    done
}

status=0
echo suite,round,contender,method,operation,form,type,bytes,roots,place,figure >"$out/raw.csv"
for suite in "${suites[@]}"; do
    cells=() limit=${seconds:-50}
    "suite_$suite"
done
awk -F, -v csv="$out/summary.csv" -v curves="$out/curves.csv" -f "$here/summarize.awk" "$out/raw.csv" | tee "$out/table.txt"
if [[ -s $out/curves.csv ]]; then
    (cd "$out" && gnuplot "$here/speed.gnuplot" 2> >(grep -v "no valid points" >&2))
fi
echo "The table, the CSV files and the plot are in $out"
((status == 0))
