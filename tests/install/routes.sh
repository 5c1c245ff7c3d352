#!/usr/bin/env bash
# Takes each route by which a user gets Undying, as an ordinary user and outside the checkout, and
# broadcasts past dead ranks. It runs Bazel, so it is no Bazel test. BAZEL names another Bazel.
set -euo pipefail

if [[ ${1-} != --in ]]; then
    cd "$(dirname "$0")/../.."
    source tools/packages.sh
    need "${install_test_packages[@]}"
    work=$(mktemp -d)
    trap 'chmod -R u+w "$work" && rm -rf "$work"' EXIT
    mkdir "$work/origin"
    git ls-files -z --cached --others --exclude-standard |
        tar --create --null --ignore-failed-read --files-from - | tar --extract --directory "$work/origin"
    cp -r examples tests/install "$work"
    as_user=()
    if ((EUID == 0)); then
        chown -R nobody: "$work"
        as_user=(setpriv --reuid=nobody --regid=nogroup --clear-groups env USER=nobody)
    fi
    cd "$work"
    "${as_user[@]}" env -u XDG_CACHE_HOME -u LD_LIBRARY_PATH HOME="$work" install/routes.sh --in
    exit
fi

work=$PWD
prefix=$work/prefix
export PKG_CONFIG_PATH=$prefix/lib/pkgconfig UCX_NET_DEVICES=lo FI_TCP_IFACE=lo

bazel() { command "${BAZEL:-bazel}" --output_user_root="$work/bazel" --max_idle_secs=30 "$@"; }
same() { [[ $1 == "$2" ]] || { printf 'got:\n%s\nexpected:\n%s\n' "$1" "$2" && false; }; }

# check FUNCTION: shows its output only if it fails.
failures=0
check() {
    set +e
    (set -e && "$1") >"$work/log" 2>&1 </dev/null
    local status=$?
    set -e
    ((status == 0)) && echo "ok ${1//_/ }" && return
    tail -40 "$work/log" && echo "not ok ${1//_/ }" && ((++failures))
}

# survives PROGRAM [LAUNCHER...]: PROGRAM is one of the two examples, and ranks 1 and 2 are dead.
survives() {
    local program=$1 has=0.01 lacks=0 output
    [[ $1 != *unchanged ]] || has='the data of 100 of 100 broadcasts' lacks=${has/100/0}
    shift
    (($#)) || set -- mpiexec.mpich
    output=$(DYING_LIST=1,2 UNDYING_DISSEMINATION=tree_binomial timeout 60 "$@" -n 4 "$program" | sort)
    same "$output" "$(printf 'rank %d has %s\n' 0 "$has" 1 "$lacks" 2 "$lacks" 3 "$has")"
}

# shellcheck disable=SC2046 # pkg-config prints several words
compile() { "${CC:-cc}" "examples/$1.c" -o "$1" $(pkg-config --cflags --libs undying); }
names() { nm --extern-only --defined-only --format=just-symbols "$@" | sed '/^$/d; /:$/d' | sort; }
calls() { grep -o '\bundying_[a-z_]*(' "$prefix/include/undying.h" | tr -d '(' | sort -u; }

a_clone_installs_and_packages() {
    git -C origin init -q
    git -C origin add -A
    git -C origin -c user.name=test -c user.email=test@example.org commit -qm Snapshot
    git clone -q "file://$work/origin" checkout
    cd checkout/examples
    bazel run //:install -- ../../prefix
    DESTDIR=../../stage bazel run //:install -- /opt/undying
    bazel build //:deb
    cp ../bazel-bin/packaging/undying.deb "$work"
    bazel clean --expunge
    rm -rf "$work/checkout"
}

destdir_leaves_no_trace_in_the_files() {
    same "$(grep -rl "$work" stage)" ''
    same "$(PKG_CONFIG_PATH=stage/opt/undying/lib/pkgconfig pkg-config --variable=prefix undying)" /opt/undying
}

libraries_export_only_public_names() {
    # The interposer finds its wrappers by name, and may hook a program's start.
    same "$(names --dynamic "$prefix/lib/libundying.so" | grep -ivE '^undying_mpi[ix]?_')" "$(calls)"
    same "$(names --dynamic "$prefix/lib/libundying_pmpi.so" | grep -ivE '^(p?mpi[ix]?_|undying_|__gmon_start__$)')" ''
    same "$(names "$prefix/lib/libundying.a")" "$(calls)"
    same "$(readelf --sections --wide "$prefix/lib/libundying.a" | grep lto_)" ''
}

versions_agree() {
    local version
    version=$(pkg-config --modversion undying)
    same "$("$prefix/bin/undying" --version)" "undying $version"
    same "$(dpkg-deb --field undying.deb Version)" "$version"
    same "$(realpath "$prefix/lib/libundying.so")" "$prefix/lib/libundying.so.$version"
}

manual_has_each_call_and_setting() {
    local name
    export MANPATH=$prefix/share/man MANOPT='--no-justification --no-hyphenation'
    for name in $(calls); do
        [[ $(man "$name") == *"$name("* ]]
    done
    man undying >page
    for name in $("$prefix/bin/undying" options | grep -o '^[A-Z_]*'); do
        grep -q "$name=" page
    done
    same "$(man --warnings --all undying 2>&1 >/dev/null)" ''
    for name in $("$prefix/bin/undying" --help | awk '/^  / { print $1 }'); do
        [[ $(man "undying-$name") == *"undying $name "* ]]
        same "$(man --warnings "undying-$name" 2>&1 >/dev/null)" ''
    done
}

pkg_config_builds_a_program() {
    compile persistent
    survives ./persistent
}

interposer_serves_an_unchanged_program() {
    mpicc.mpich examples/unchanged.c -o unchanged
    survives ./unchanged mpiexec.mpich -genv LD_PRELOAD "$(pkg-config --variable=interposer undying)"
    ln -s "$prefix/bin/undying" link
    survives ./unchanged ./link run
}

cmake_builds_programs_from_a_moved_prefix() {
    cmake -S install -B cmake -DCMAKE_PREFIX_PATH="$work/stage/opt/undying"
    cmake --build cmake --parallel
    survives cmake/shared
    survives cmake/unchanged
    survives cmake/static
    same "$(ldd cmake/static | grep undying)" ''
}

# The package is unpacked rather than installed, which would change this machine.
deb_serves_programs_on_two_nodes() {
    apt-get install --simulate ./undying.deb
    [[ $(dpkg-deb --field undying.deb Depends) == *libhwloc*libmpich*libfabric1*' mpich'* ]]
    dpkg-deb --extract undying.deb root
    export LD_LIBRARY_PATH=$work/root/usr/lib MPIR_CVAR_NUM_CLIQUES=2
    mpicc.mpich examples/persistent.c -o persistent -Iroot/usr/include -Lroot/usr/lib -lundying
    survives ./persistent root/usr/bin/undying run
}

bazel_workspace_depends_on_a_git_url() {
    mkdir dependent
    cd dependent
    cp ../examples/{persistent,unchanged}.c .
    cp ../install/BUILD.in BUILD
    sed "s|@URL@|file://$work/origin|; s|@COMMIT@|$(git -C ../origin rev-parse HEAD)|" ../install/WORKSPACE.in >WORKSPACE
    grep '^startup' ../origin/.bazelrc >.bazelrc
    bazel build //:all
    bazel aquery 'inputs(".*/engine[.]c", deps(//:persistent))' >actions
    bazel shutdown
    grep -qe -O2 actions
    survives bazel-bin/persistent
    survives bazel-bin/unchanged
}

check a_clone_installs_and_packages
((failures == 0))
check destdir_leaves_no_trace_in_the_files
check libraries_export_only_public_names
check versions_agree
check manual_has_each_call_and_setting
check pkg_config_builds_a_program
check interposer_serves_an_unchanged_program
check cmake_builds_programs_from_a_moved_prefix
check deb_serves_programs_on_two_nodes
check bazel_workspace_depends_on_a_git_url
((failures == 0))
