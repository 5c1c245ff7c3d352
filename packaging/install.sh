#!/usr/bin/env bash
# Unpacks the tree into $DESTDIR/PREFIX. Bazel gives the first argument, and the user the second.
set -euo pipefail
tar=$(realpath "$1")
shift

if [[ $# != 1 || $1 == -* || ! $1 ]]; then
    echo "usage: [DESTDIR=STAGE] bazel run //:install -- PREFIX" >&2
    exit 2
fi
cd "${BUILD_WORKING_DIRECTORY:-.}"
prefix=$(realpath --canonicalize-missing --no-symlinks -- "$1")
target=$(realpath --canonicalize-missing --no-symlinks -- "${DESTDIR-}$prefix")
if [[ $prefix == *[[:space:]:]* ]]; then
    echo "cannot install in \"$prefix\": LD_PRELOAD cannot hold a path with a space or a colon" >&2
    exit 2
fi

umask 022
if ! mkdir -p "$target" || [[ ! -w $target ]]; then
    echo "cannot write to $target; choose another PREFIX, or stage with DESTDIR and copy as root" >&2
    exit 1
fi
# Only files are named, so directories that exist keep their modes and may be links. tar replaces
# a file rather than overwriting it, which leaves running jobs unharmed.
tar --list --file "$tar" | grep -v '/$' |
    tar --extract --file "$tar" --directory "$target" --touch --no-same-owner --files-from -

# With a run path, programs find the library without LD_LIBRARY_PATH.
rpath="-Wl,-rpath,\${prefix}/lib"
[[ $prefix != /usr ]] || rpath=
for pc in "$target"/lib/pkgconfig/undying{,-ulfm}.pc; do
    body=$(<"$pc")
    printf 'prefix=%s\nrpath=%s\n%s\n' "${prefix//#/\\#}" "$rpath" "$body" >"$pc"
done
echo "Installed Undying in $target"
