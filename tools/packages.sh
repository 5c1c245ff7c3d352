# shellcheck shell=bash
# The Debian packages that the scripts need, and a way to get them. COMMAND:PACKAGE is content with
# any COMMAND on the PATH. Nothing here may depend on Open MPI, which would take over mpicc.

# shellcheck disable=SC2034 # the scripts that source this file use the lists
{
    build_packages=(bazel:bazel-bootstrap gcc libc6-dev pkg-config:pkgconf mpich libmpich-dev
        libfabric-dev libhwloc-dev libmetis-dev help2man:help2man)
    demo_packages=("${build_packages[@]}" gnuplot:gnuplot-nox)
    test_packages=("${demo_packages[@]}" libcriterion-dev g++ gfortran graphviz iproute2 nftables
        procps strace lstopo-no-graphics:hwloc-nox)
    slurm_test_packages=("${test_packages[@]}" slurmd slurmctld slurm-client munge)
    install_test_packages=("${build_packages[@]}" cmake:cmake make g++ git dpkg-dev man-db)
}

is_installed() {
    [[ $1 == *:* && $(command -v "${1%:*}") ]] ||
        [[ $(dpkg-query --show --showformat='${db:Status-Status}' "${1#*:}" 2>/dev/null) == installed* ]]
}

# need PACKAGE...: installs those that are missing.
need() {
    local package missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
    for package; do
        is_installed "$package" || missing+=("${package#*:}")
    done
    ((${#missing[@]})) || return 0
    if ! command -v apt-get >/dev/null; then
        echo "There is no apt-get here. Going on as if you had the likes of: ${missing[*]}" >&2
        return 0
    fi
    if ((EUID == 0)); then
        echo "Installing with apt-get: ${missing[*]}" >&2
    elif command -v sudo >/dev/null; then
        echo "Installing with sudo apt-get: ${missing[*]}" >&2
        apt=(sudo "${apt[@]}")
    else
        echo "There is no sudo here. As root, run: apt-get install --no-install-recommends ${missing[*]}" >&2
        return 1
    fi
    "${apt[@]}" update || true # a source that fails may not be one that is needed
    "${apt[@]}" install --yes --no-install-recommends "${missing[@]}"
}
