#!/usr/bin/env bash
# Lays out all that is installed, and packs it. The environment describes the MPI; see BUILD.bazel.
#
#     tree.sh TAR COMMAND LIBRARY...
set -euo pipefail
tar=$1 command=$2 libraries=("${@:3}")
here=$(dirname "$0")
header=$here/../include/undying.h
version=$(sed -n 's/^#define UNDYING_VERSION "\(.*\)"$/\1/p' "$header")

tree=$(mktemp -d)
trap 'rm -rf "$tree"' EXIT
mkdir -p "$tree"/{bin,include,lib/{pkgconfig,cmake/undying},share/man/man{1,3}}
cp "$command" "$command-mpi" "$tree/bin"
cp "$header" "$tree/include"

for library in "${libraries[@]}"; do
    name=${library##*/}
    if [[ $name == *.a ]]; then
        install -m 644 "$library" "$tree/lib"
        continue
    fi
    abi=${name##*.} stem=${name%.*}
    install -m 644 "$library" "$tree/lib/$stem.$version"
    ln -s "$stem.$version" "$tree/lib/$name"
    ln -s "$name" "$tree/lib/$stem"
done

# fill TEMPLATE DIRECTORY [NAME VALUE]...: replaces each @NAME@.
fill() {
    local text file
    text=$(<"$1") file=$tree/$2/$(basename "$1" .in)
    set -- "${@:3}" VERSION "$version" ABI "$abi" MPICC "$MPICC" MPIEXEC "$MPIEXEC" MPI_LIBS "$MPI_LIBS"
    while (($#)); do
        text=${text//"@$1@"/"$2"}
        shift 2
    done
    printf '%s\n' "$text" >"$file"
}

read -ra includes <<<"$MPI_INCLUDES"
fill "$here/undying.pc.in" lib/pkgconfig MPI_CFLAGS "${includes[*]/#/-I}"

# ULFM's headers are for an MPI without its own. A later MPICH's mpi_f08 has one more of the calls.
ulfm=$tree/include/undying-ulfm
if grep -qs FTMPI "${includes[@]/%//mpi-ext.h}" /dev/null; then
    fill "$here/undying-ulfm.pc.in" lib/pkgconfig ULFM_CFLAGS '' FORTRAN_MODULES ''
elif grep -qs OMPI_HAVE_MPI_EXT "${includes[@]/%//mpi-ext.h}" /dev/null; then
    # The Fortran modules are MPICH's only.
    install -D -m 644 -t "$ulfm" "$here"/../include/ulfm/mpi-ext.h
    mv "$ulfm/mpif-ext.inc" "$ulfm/mpif-ext.h" # the name that programs know, though it is Fortran
    fill "$here/undying-ulfm.pc.in" lib/pkgconfig ULFM_CFLAGS "-I\${includedir}" FORTRAN_MODULES ''
else
    install -D -m 644 -t "$ulfm" "$here"/../include/ulfm/*
    mv "$ulfm/mpif-ext.inc" "$ulfm/mpif-ext.h" # the name that programs know, though it is Fortran
    ! grep -qs MPIX_Comm_get_failed "${includes[@]/%//mpi_proto.h}" /dev/null ||
        sed -i '/interface MPIX_Comm_get_failed/,/end interface/d' "$ulfm/mpi_ext.f90"
    fill "$here/undying-ulfm.pc.in" lib/pkgconfig ULFM_CFLAGS "-I\${includedir}" FORTRAN_MODULES "\${includedir}/mpi_ext.f90"
fi
fill "$here/undying-config.cmake.in" lib/cmake/undying MPI_INCLUDES "$MPI_INCLUDES"
fill "$here/undying-config-version.cmake.in" lib/cmake/undying

# manual NAME SUMMARY [OPTION]...: a page from the help on standard input. help2man wants a program
# to ask, so cat plays it.
manual() {
    sed 's/^usage:/Usage:/' >"$tree/help"
    echo "$1 $version" >"$tree/version"
    SOURCE_DATE_EPOCH=0 help2man --no-info --name="$2" --help-option="$tree/help" \
        --version-option="$tree/version" "${@:3}" cat | sed '/^\.TH/s/"January 1970"/""/' >"$tree/share/man/man1/$1.1"
}

# The manual pages take their text from the command and the header.
"$command" --help | while IFS= read -r line; do
    [[ $line == '  '* ]] || continue
    read -r name summary <<<"$line"
    "$command" "$name" --help | manual "undying-$name" "$summary"
done
{
    "$command" --help
    printf '\nEnvironment:\n'
    "$command" options | sed 's/^UNDYING_/\n  &/; s/    also \(.*\)/ (also \1)/; s/^    /&&&&&&/'
} | manual undying "run, measure and simulate MPI collectives that survive dead ranks" --include="$here/../docs/man/undying.1.in"
mapfile -t calls < <(sed -n 's/^[a-z].*[ *]\(undying_[a-z_]*\)(.*/\1/p' "$header")
fill "$here/../docs/man/undying.3.in" share/man/man3 \
    CALLS "$(printf ', %s' "${calls[@]}")" DESCRIPTION "$(awk -f "$here/header.awk" "$header")"
for call in "${calls[@]}"; do
    echo '.so man3/undying.3' >"$tree/share/man/man3/$call.3"
done

tar --create --file "$tar" --directory "$tree" --sort=name --owner=0 --group=0 --mtime=@0 \
    --mode=u+w,go=rX bin include lib share
