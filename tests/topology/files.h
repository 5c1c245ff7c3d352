/* Scratch files and seeded damage, for the tests of readers. */
#ifndef UNDYING_TESTS_TOPOLOGY_FILES_H
#define UNDYING_TESTS_TOPOLOGY_FILES_H

#include <criterion/criterion.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "src/plan/tree.h"

static inline uint32_t below(uint64_t *seed, size_t bound)
{
    return (uint32_t)(ud_mix(++*seed) % bound);
}

/* The path of a file in memory that holds `bytes` until the next call. */
static inline const char *file_of_bytes(const char *bytes, size_t size)
{
    static char path[32];
    static int file = -1;
    if (file < 0)
        file = memfd_create("input", 0);
    if (ftruncate(file, 0) || pwrite(file, bytes, size, 0) != (ssize_t)size)
        cr_assert_fail("cannot write a scratch file");
    snprintf(path, sizeof path, "/dev/fd/%d", file);
    return path;
}

static inline const char *file_of(const char *text)
{
    return file_of_bytes(text, strlen(text));
}

/* `text` with a few bytes replaced, inserted or dropped. */
static inline const char *damaged_file_of(const char *text, uint64_t *seed)
{
    static const char alphabet[] = "0123456789,;\t \n\r\"[]-=.#%\\ex\xff\xfe";
    char bytes[1024];
    size_t size = (size_t)snprintf(bytes, sizeof bytes, "%s", text);
    for (uint32_t edits = 1 + below(seed, 4); edits-- && size;) {
        size_t at = below(seed, size);
        uint32_t kind = below(seed, 3);
        if (kind == 0) {
            memmove(bytes + at, bytes + at + 1, --size - at);
            continue;
        }
        if (kind == 1)
            memmove(bytes + at + 1, bytes + at, size++ - at);
        bytes[at] = alphabet[below(seed, sizeof alphabet)];
    }
    return file_of_bytes(bytes, size);
}

#endif
