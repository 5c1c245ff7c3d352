# shellcheck shell=bash
# Shows that an adversary can fail: a script that sources this breaks a scratch copy of the sources
# in several ways, and expects the adversary to catch each. It needs only a C compiler.
set -euo pipefail

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp -rL "$(dirname "${BASH_SOURCE[0]}")/../../src" "$scratch"
cd "$scratch"

compile() { "${CC:-cc}" -std=c11 -D_GNU_SOURCE -O1 -w -I. "$@"; }
object_of() { echo "$1/${2//\//-}.o"; }

# adversary FOLDER HEADER TOTALS STATEMENTS SOURCE...
# FOLDER is where the mutants' files are. STATEMENTS run one `seed`, and add to `totals`, which has
# the type TOTALS from HEADER. The other sources are those that the two need besides the usual ones.
adversary() {
    folder=$1
    cat >main.c <<END
#include "$2"
#include <stdlib.h>
int main(int argc, char **argv)
{
    $3 totals = {0};
    for (uint64_t seed = 1; seed <= strtoul(argv[1], NULL, 10); seed++) {
        $4
        if (*totals.broken)
            return printf("seed %lu: %s", seed, totals.broken), 1;
    }
}
END
    sources=(main.c "$folder"/*.c "${2%/*}"/*.c src/sim/queue.c src/{base,plan,wire}/*.c "${@:5}")
    mkdir sound
    for source in "${sources[@]}"; do compile -c -o "$(object_of sound "$source")" "$source"; done
    compile -o adversary sound/*.o -lm
    ./adversary 1000 || { echo " (without any mutation)" && exit 1; }
}

# mutant DESCRIPTION FILE TEXT REPLACEMENT
mutant() {
    local file=$folder/$2 sound verdict changed source
    sound=$(<"$file")
    [[ $sound == *"$3"* ]] || { echo "$2 no longer holds: $3" >&2 && exit 1; }
    printf '%s\n' "${sound/"$3"/"$4"}" >"$file"
    changed=("$file")
    [[ $file == *.c ]] || changed=("$folder"/*.c)
    rm -rf mutated && cp -r sound mutated
    for source in "${changed[@]}"; do compile -c -o "$(object_of mutated "$source")" "$source"; done
    compile -o adversary mutated/*.o -lm
    verdict=$(./adversary 100000 2>&1) || true
    [[ $verdict == "seed "* ]] || { echo "NOT CAUGHT: $1: $verdict" >&2 && exit 1; }
    printf '%-56s %s\n' "$1" "$verdict"
    printf '%s\n' "$sound" >"$file"
}
