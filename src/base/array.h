/* The one growable array: any structure with the fields `items`, `count` and `capacity`. It starts
 * zeroed, and free(array.items) releases it. */
#ifndef UNDYING_BASE_ARRAY_H
#define UNDYING_BASE_ARRAY_H

#include "src/base/base.h"

#define UD_ARRAY(type)                                                                             \
    struct {                                                                                       \
        type *items; /* NOLINT(bugprone-macro-parentheses) */                                      \
        size_t count, capacity;                                                                    \
    }

/* Makes room for `wanted` items in all. False if out of memory, which leaves the array as it was.
 */
#define UD_RESERVE(array, wanted)                                                                  \
    ((wanted) <= (array)->capacity ||                                                              \
     ud_array_grow(&(array)->items, &(array)->capacity, (wanted),                                  \
                   sizeof *(array)->items)) /* NOLINT(bugprone-sizeof-expression) */

/* Adds an item at the end. False if out of memory. */
#define UD_APPEND(array, ...)                                                                      \
    (UD_RESERVE(array, (array)->count + 1) &&                                                      \
     ((array)->items[(array)->count++] = (__VA_ARGS__), true))

/* `items` is the address of the array's pointer. */
bool ud_array_grow(void *items, size_t *capacity, size_t wanted, size_t item_size);

#endif
