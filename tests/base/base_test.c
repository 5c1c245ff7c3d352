#include <criterion/criterion.h>
#include <stdlib.h>

#include "src/base/array.h"
#include "src/base/map.h"

Test(array, keeps_its_items_as_it_grows_and_when_it_cannot)
{
    UD_ARRAY(uint64_t) numbers = {0};
    for (uint64_t i = 0; i < 1000; i++)
        cr_assert(UD_APPEND(&numbers, ud_mix(i)));
    cr_assert_not(UD_RESERVE(&numbers, SIZE_MAX / 4));
    cr_assert_eq(numbers.count, 1000);
    for (uint64_t i = 0; i < 1000; i++)
        cr_assert_eq(numbers.items[i], ud_mix(i));
    free(numbers.items);
}

Test(map, agrees_with_a_plain_table_over_random_changes)
{
    enum { KEYS = 500 };
    static struct ud_entry entries[KEYS];
    bool present[KEYS] = {false};
    struct ud_map map = {0};
    for (uint64_t round = 0; round < 20000; round++) {
        uint64_t key = ud_mix(round) % KEYS;
        cr_assert_eq(ud_map_find(&map, key / 7, key % 7), present[key] ? &entries[key] : NULL);
        if ((present[key] = !present[key]))
            ud_map_add(&map, &entries[key], key / 7, key % 7);
        else
            ud_map_remove(&map, &entries[key]);
        uint32_t listed = 0;
        for (struct ud_entry *entry = NULL; (entry = ud_map_next(&map, entry));)
            listed += present[entry - entries];
        cr_assert_eq(listed, map.count);
    }
    ud_map_free(&map);
}
