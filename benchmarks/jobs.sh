# shellcheck shell=bash disable=SC2154,SC2034 # variables are shared with compare.sh
# Starts the contenders' jobs for compare.sh, and talks to them.
#
# A contender is a peer's name, "undying" (preloaded) or "undying-run", perhaps with a suffix after
# a plus sign. Its job stays alive for a whole layout, and sleeps between its turns.

export MPICH_CC=gcc OMPI_CC=gcc OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export UCX_NET_DEVICES=lo FI_TCP_IFACE=lo OMPI_MCA_btl_tcp_if_include=lo

declare -A job_pid job_answers job_ranks job_folder

launcher() { echo "${wrapper[$1]%mpicc*}mpiexec${wrapper[$1]##*mpicc}"; }
is_open_mpi() { [[ -e $work/$1.is-open-mpi ]]; }

# compile PEER PROGRAM SOURCE...
compile() {
    [[ -e $work/$2.$1 ]] || "${wrapper[$1]}" -O2 -flto -D_GNU_SOURCE -I"$here/.." -I"$here/../include" "${@:3}" \
        -o "$work/$2.$1" -ldl -Wl,-rpath,"$(dirname "${wrapper[$1]}")/../lib"
}

prepare_peer() {
    [[ $("$(launcher "$1")" --version 2>&1) != *"Open MPI"* ]] || touch "$work/$1.is-open-mpi"
    compile "$1" collectives "$here"/{collectives,costs,floors}.c "$here"/../src/bench/*.c
}

write_open_mpi_helpers() {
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
}

# layout_options CONTENDER MPI RANKS NODES: what the launcher needs for that layout, one word a line.
layout_options() {
    local mpi=$2 ranks=$3 nodes=$4 bind=none
    ((ranks > $(nproc))) || bind=core
    if ! is_open_mpi "$mpi"; then
        printf '%s\n' -n "$ranks" -bind-to "$bind"
        ((nodes == 1)) || printf -- '-genv\n%s\n%s\n' MPIR_CVAR_NUM_CLIQUES "$nodes" MPIR_CVAR_CLIQUES_BY_BLOCK 1
        ((nodes > 1)) && [[ $1 != undying* ]] || return 0
        printf -- '-genv\n%s\n%s\n' UCX_TLS tcp,self FI_PROVIDER tcp
        # An MPICH that can use libfabric does so, to meet Undying on the same provider.
        [[ $("${wrapper[$mpi]%/*}/mpichversion" | grep Device:) != *ofi* ]] || printf '%s\n' -genv MPIR_CVAR_CH4_NETMOD ofi
        return
    fi
    printf '%s\n' -n "$ranks" --bind-to "$bind" --oversubscribe
    if ((nodes == ranks)); then
        printf -- '--mca\n%s\n%s\n' pml ob1 btl tcp,self coll ^xhc,sm,han
    elif ((nodes > 1)); then
        printf -- '--mca\n%s\n%s\n' pml ob1 btl sm,tcp,self btl_tcp_if_include bridge0 mpi_yield_when_idle 1
        printf -- '--prtemca\n%s\n%s\n' plm_ssh_agent "$work/agent" plm_ssh_no_tree_spawn 1
        printf '%s\n' --host "$(seq -s, -f "node%g:$((ranks / nodes))" "$nodes")"
    fi
}

# launch_command CONTENDER RANKS NODES PROGRAM [LAUNCHER OPTION]...: sets `command`.
launch_command() {
    local mpi=$1 options
    [[ $1 != undying* ]] || mpi=$host
    mapfile -t options < <(layout_options "$1" "$mpi" "$2" "$3")
    case $1 in
    undying-run*) command=("$prefix/bin/undying" run "${options[@]}" "${@:5}" --) ;;
    undying*) command=("$(launcher "$mpi")" "${options[@]}" env LD_PRELOAD="$prefix/lib/libundying_pmpi.so") ;;
    *) command=("$(launcher "$mpi")" "${options[@]}" "${@:5}") ;;
    esac
    ! is_open_mpi "$mpi" || (($3 == 1 || $3 == $2)) || command=(unshare --map-root-user --net "$work/private" "${command[@]}")
    command+=("$work/$4.$mpi")
}

# start_job CONTENDER RANKS NODES. With the suffix +N-dead, N further ranks start and die.
start_job() {
    local folder command answers answer deaths=0 mode=()
    [[ ! $1 =~ \+([0-9]+)-dead$ ]] || { deaths=${BASH_REMATCH[1]} && mode=(--on-death continue); }
    folder=$(mktemp -d -p "$work")
    (cd "$folder" && seq 0 $(($2 - 1)) | xargs mkfifo answers)
    exec {answers}<>"$folder/answers"
    launch_command "$1" $(($2 + deaths)) "$3" collectives "${mode[@]}"
    (
        trap 'kill $! 2>/dev/null' TERM
        timeout -k 2 1800 "${command[@]}" --deaths "$deaths" --serve "$folder" </dev/null >"$folder/log" 2>&1 &
        wait $! || wait
        echo ended >&"$answers"
    ) &
    job_pid[$1]=$! job_answers[$1]=$answers job_ranks[$1]=$2 job_folder[$1]=$folder
    read -rt 60 -u "$answers" answer && [[ $answer == ready ]] && return
    echo "$1 did not start:" >&2
    head "$folder/log" >&2
    exit 1
}

tell() {
    local rank
    for ((rank = 0; rank < job_ranks[$1]; rank++)); do echo "${*:2}" 1<>"${job_folder[$1]}/$rank"; done
}

# ask CONTENDER METHOD SECONDS CELL: sets `figure` to a number, wrong, absent, crashed or hung.
ask() {
    local answer
    tell "$@"
    read -rt 15 -u "${job_answers[$1]}" answer || answer=hung,
    [[ $answer != ended ]] || answer=crashed,
    answer=${answer%,*}
    figure=${answer##*,}
}

stop_job() {
    local answers=${job_answers[$1]}
    tell "$1" quit
    [[ ! -d /proc/${job_pid[$1]} ]] || read -rt 1 -u "$answers" || kill "${job_pid[$1]}" 2>/dev/null || true
    wait "${job_pid[$1]}" || true
    exec {answers}<&-
    unset "job_pid[$1]"
}

stop_jobs() {
    local contender
    for contender in "${!job_pid[@]}"; do stop_job "$contender"; done
}
