#!/usr/bin/env bash
# Makes a Debian package of the tree. The environment describes the MPI; see BUILD.bazel.
#
#     deb.sh DEB TAR
set -euo pipefail
umask 022
deb=$PWD/$1
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/debian/undying

# The libraries go to /usr/lib, not to a multiarch directory: the command looks in ../lib.
DESTDIR=$root "$(dirname "$0")/install.sh" "$2" /usr >/dev/null
cd "$work"
binaries=("$root"/usr/bin/undying{,-mpi} "$root"/usr/lib/lib*.so.*.*)
strip --strip-unneeded "${binaries[@]}"
gzip -9nr "$root/usr/share/man"
version=$(sed -n 's/^Version: //p' "$root/usr/lib/pkgconfig/undying.pc")

# No binary shows the need for the launcher, for mpi.h, or for libfabric, which is loaded on demand.
if ! mpi=$(dpkg-query --search "$(realpath "$MPIEXEC")" "${MPI_INCLUDES%% *}/mpi.h" | cut -d: -f1); then
    echo "A .deb can depend only on an MPI from Debian, and $MPICC is none. Use //:install." >&2
    exit 1
fi
mkdir "$root/DEBIAN"
touch debian/control
linked=$(dpkg-shlibdeps -O "${binaries[@]}")

cat >"$root/DEBIAN/control" <<END
Package: undying
Version: $version
Architecture: $(dpkg --print-architecture)
Maintainer: The Undying developers
Section: libs
Priority: optional
Installed-Size: $(du -sk "$root/usr" | cut -f1)
Depends: ${linked#*=}, libfabric1, ${mpi//$'\n'/, }
Recommends: libhwloc-dev
Description: MPI collectives that survive dead ranks
 A C library, an interposer for unchanged MPI programs, and the undying command.
END
echo 'activate-noawait ldconfig' >"$root/DEBIAN/triggers"
(cd "$root" && find usr -type f | sort | xargs md5sum >DEBIAN/md5sums)
dpkg-deb --root-owner-group --build "$root" "$deb" >/dev/null
