#!/usr/bin/env bash
# Shows that the bench can fail: breaks a scratch copy of the engine in several ways, and expects
# `undying sim --test adversary` to catch each. Run it from anywhere; it needs only a C compiler.
set -euo pipefail
cd "$(dirname "$0")/../.."

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp -rL src "$scratch"
cd "$scratch"
echo 'int ud_sim_command(int, char **);
      int main(int argc, char **argv) { return ud_sim_command(argc, argv); }' >main.c

compile() { "${CC:-cc}" -std=c11 -D_GNU_SOURCE -O1 -w -I. "$@"; }
compile -r -o rest.o main.c src/cli/{cli,table}.c src/{cli/sim,sim,base,plan,options}/*.c
bench() { compile -o bench rest.o src/{engine,wire}/*.c && ./bench --test adversary --runs "$1" 2>&1; }

# mutant DESCRIPTION FILE TEXT REPLACEMENT
mutant() {
    local file=src/engine/$2 sound verdict
    sound=$(<"$file")
    [[ $sound == *"$3"* ]] || { echo "$2 no longer holds: $3" >&2 && exit 1; }
    printf '%s\n' "${sound/"$3"/"$4"}" >"$file"
    verdict=$(bench 100000) || true
    [[ $verdict == "undying: seed "* ]] || { echo "NOT CAUGHT: $1: $verdict" >&2 && exit 1; }
    verdict=${verdict#undying: }
    printf '%-50s %s\n' "$1" "${verdict%%;*}"
    printf '%s\n' "$sound" >"$file"
}

bench 1000 >/dev/null || { echo "the sound engine fails the bench" >&2 && exit 1; }
mutant "A reader ignores the seal" data.c \
    'return ud_intact(payload);' 'return true;'
mutant "An acknowledgement from another view counts" stability.c \
    'header->view != stream->schedule->view' 'false'
mutant "A pull is not passed on toward the root" repair.c \
    'ud_send(stream->engine, stream->schedule->parent, &passed);' ';'
mutant "The root's death counts as success" stream.c \
    'whole &= transfer != stream->current;' ''
mutant "A dispute is forgotten before the stream opens" archive.c \
    'ud_on_conflict(stream, &archive->conflict);' ';'
mutant "A short payload counts as success" data.c \
    'transfer->moved != transfer->size' 'transfer->moved > transfer->size'
mutant "A rank fails without waiting for the cut" fetch.c \
    '!stream->current || stream->engine->rescue.is_deciding' '!stream->current'
mutant "A frozen stream's own chunks are not archived" rescue.c \
    'preserve(stream->engine, &frame);' ';'
mutant "A dead mate's window is not read" rescue.c \
    'if (engine->host->is_gone(engine, mate))' 'if (false)'
mutant "The table ends after its first page" rescue.c \
    'if (page->count == page->size)' 'if (false)'
