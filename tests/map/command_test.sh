#!/usr/bin/env bash
# `undying map` from outside, and its bindings under a real launcher.
set -euo pipefail
undying=$(realpath "$1") mpiexec=$2
cd "$TEST_TMPDIR"
export HOME=$PWD OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1

map() { "$undying" map "$@"; }
same() { [[ $1 == "$2" ]] || { printf 'got:\n%s\nexpected:\n%s\n' "$1" "$2" && exit 1; }; }
refused() {
    local status=0 output
    output=$(map "${@:2}" 2>&1) || status=$?
    [[ $status == 2 && $output == *"$1"* ]] || same "$status $output" "2 $1"
}

# Task 0 talks to 3, and 1 to 2.
printf '0,1,0,50\n1,0,50,0\n0,50,0,1\n50,0,1,0\n' >ring.csv
same "$(map ring.csv -t 'package:2 core:2' --print costs --format csv)" \
    "placement,cost,peak_load,package_x10,core_x1
mapped,240,1,4,200
block,2004,1,200,4
round-robin,2040,1,204,0"
same "$(map --topology 'package:2 core:2' --matrix ring.csv)" "$(map ring.csv -t 'package:2 core:2')"

printf 'a n[1,3]\nb n[2,4]\n' >switches
same "$(UNDYING_SWITCHES=switches map ring.csv -t core:1 --hosts 'n[1-4]' --print costs --format csv |
    head -2)" "placement,cost,peak_load,switch_x10,node_x1
mapped,240,1,4,200"

printf '9\n9\n1\n1\n' >loads
printf 'from,to,bytes\n0,1,5\n2,3,5\n' >pairs.csv
[[ $(map pairs.csv -l loads -t core:2) == *'block is cheaper only by overloading a core'* ]]
[[ $(map pairs.csv -l loads -t core:2 --imbalance 80 --print costs --format csv) == *mapped,0,18,0* ]]

refused 'needs a traffic matrix'
refused 'absent.csv: No such file' absent.csv
refused 'needs quotes' ring.csv -t package:2 core:2
refused 'neither a file nor a description' ring.csv -t absent.xml
refused 'topology "ring.csv"' ring.csv -t ring.csv
refused 'more than 8192 CPUs' ring.csv -t 'package:1000 core:1000'
refused 'is not a host name' ring.csv --hosts 'a&b'
refused 'use --print hostfile' ring.csv --hosts a,b --print bind-to

# Every rank must find itself on the CPUs that the placement gives its task.
cat >report <<'END'
#!/usr/bin/env bash
IFS=, read -ra ranges < <(awk '/^Cpus_allowed_list/ {print $2}' /proc/self/status)
echo "${PMI_RANK:-$PMIX_RANK},$(for r in "${ranges[@]}"; do seq "${r%-*}" "${r#*-}"; done | paste -sd+)"
END
chmod +x report
launch() { timeout 30 "$mpiexec" "$@" ./report | sort -n; }
placed() { map ring.csv --format csv "$@" | tail -n +2 | cut -d, -f1,5; }
options() { map ring.csv | sed -n "s/^$1: *mpiexec \(.*\) PROGRAM.*/\1/p"; }

if [[ $("$mpiexec" --version) == *HYDRA* ]]; then
    read -ra words < <(options MPICH)
    same "$(launch "${words[@]}")" "$(placed)"
    same "$(launch -n 4 -bind-to "$(map ring.csv --print bind-to)")" "$(placed)"
    map ring.csv --hosts localhost,127.0.0.1 --print hostfile >machines
    same "$(launch -n 4 -launcher fork -f machines)" "$(placed --hosts localhost,127.0.0.1)"
else
    read -ra words < <(options 'Open MPI')
    map ring.csv --print rankfile >FILE
    same "$(launch "${words[@]}")" "$(placed)"
fi
