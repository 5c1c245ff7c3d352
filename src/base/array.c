#include "src/base/array.h"

#include <stdlib.h>
#include <string.h>

bool ud_array_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
    enum { SMALLEST = 16 };
    size_t larger = ud_max(ud_max(wanted, 2 * *capacity), SMALLEST);
    void *memory = NULL;
    memcpy(&memory, items, sizeof memory);
    if (!(memory = reallocarray(memory, larger, item_size)))
        return false;
    memcpy(items, &memory, sizeof memory);
    *capacity = larger;
    return true;
}
