/* One layout for each datatype: in a table for the common named ones, else in a type attribute. */
#include "src/datatype/layout.h"

#include "src/base/base.h"
#include "src/datatype/copy.h"
#include "src/datatype/decode.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/queue.h>

struct ud_layout {
    atomic_size_t references;
    uint64_t element_size;
    MPI_Aint extent;
    bool dense_element;
    struct ud_type_shape elements; /* as many as 63 bits can hold, so it serves every count */
    struct ud_arena arena;
    LIST_ENTRY(ud_layout) in_cache;
};

/* An open-addressed table that is written only by open and close, and so read without a lock. */
enum { SLOT_BITS = 8, SLOTS = 1 << SLOT_BITS };
static struct named {
    MPI_Datatype type;
    uint32_t size;            /* 0: the slot is free */
    struct ud_layout *layout; /* NULL: any count is dense */
} named[SLOTS];

static int keyval = MPI_KEYVAL_INVALID;

/* Setting an attribute twice would free the first layout under a thread that has just read it. */
static pthread_mutex_t attaching = PTHREAD_MUTEX_INITIALIZER;

/* MPI may hold its own lock when it deletes an attribute, so no MPI call is made under this one. */
static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, ud_layout) cache; /* holds a reference on each */
static uintptr_t generation;         /* counts closings, which leave attributes dangling */

void ud_layout_retain(struct ud_layout *layout)
{
    if (layout)
        atomic_fetch_add_explicit(&layout->references, 1, memory_order_relaxed);
}

void ud_layout_release(struct ud_layout *layout)
{
    if (layout && atomic_fetch_sub_explicit(&layout->references, 1, memory_order_acq_rel) == 1) {
        ud_arena_free(&layout->arena);
        free(layout);
    }
}

/* The new layout's one reference belongs to the cache. */
static int create(MPI_Datatype type, struct ud_layout **result)
{
    struct ud_layout *layout = calloc(1, sizeof *layout);
    if (!layout)
        return MPI_ERR_NO_MEM;
    struct ud_element element;
    int error = ud_decode_type(type, &layout->arena, &element);
    uint64_t size = layout->element_size = ud_shape_size(&element.shape);
    layout->extent = (MPI_Aint)element.extent;
    layout->dense_element = ud_shape_is_dense(&element.shape);
    if (!error && size) {
        layout->elements =
            ud_shape_repeat(&layout->arena, element.shape, INT64_MAX / size, element.extent);
        error = layout->arena.out_of_memory ? MPI_ERR_NO_MEM : MPI_SUCCESS;
    }
    atomic_store_explicit(&layout->references, 1, memory_order_release); /* see look_up */
    if (error) {
        ud_layout_release(layout);
        return error;
    }
    pthread_mutex_lock(&cache_lock);
    LIST_INSERT_HEAD(&cache, layout, in_cache);
    pthread_mutex_unlock(&cache_lock);
    *result = layout;
    return MPI_SUCCESS;
}

static int evict(MPI_Datatype type, int key, void *value, void *keyval_generation)
{
    (void)type;
    (void)key;
    struct ud_layout *layout = value;
    pthread_mutex_lock(&cache_lock);
    bool cached = (uintptr_t)keyval_generation == generation;
    if (cached)
        LIST_REMOVE(layout, in_cache);
    pthread_mutex_unlock(&cache_lock);
    if (cached)
        ud_layout_release(layout);
    return MPI_SUCCESS;
}

static struct ud_layout *look_up(MPI_Datatype type)
{
    struct ud_layout *layout;
    int found;
    if (PMPI_Type_get_attr(type, keyval, &layout, &found) || !found)
        return NULL;
    /* The pointer came through MPI, which promises no ordering for what it points to. */
    (void)atomic_load_explicit(&layout->references, memory_order_acquire);
    return layout;
}

static int attach(MPI_Datatype type, MPI_Comm comm, struct ud_layout **layout)
{
    /* MPI has no query for an uncommitted type, but it checks that of even an empty MPI_Pack. */
    if (PMPI_Pack(&(char){0}, 0, type, &(char){0}, 1, &(int){0}, comm) != MPI_SUCCESS)
        return UD_TYPE_REFUSED;
    struct ud_layout *fresh;
    int error = create(type, &fresh);
    if (error)
        return error;
    pthread_mutex_lock(&attaching);
    *layout = look_up(type);
    if (!*layout && PMPI_Type_set_attr(type, keyval, fresh) == MPI_SUCCESS)
        *layout = fresh;
    pthread_mutex_unlock(&attaching);
    if (*layout != fresh)
        evict(type, keyval, fresh, (void *)generation);
    return *layout ? MPI_SUCCESS : MPI_ERR_NO_MEM;
}

/* The type's slot, or the free one where it would go. Handles are integers or pointers. */
static struct named *slot_of(MPI_Datatype type)
{
    uint64_t slot = (uintptr_t)type * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SLOT_BITS);
    while (named[slot].type != type && named[slot].size)
        slot = (slot + 1) % SLOTS;
    return &named[slot];
}

static int measure(MPI_Count count, uint64_t element_size, struct ud_elements *elements)
{
    int64_t size;
    if (count < 0 || __builtin_mul_overflow(count, (int64_t)element_size, &size))
        return MPI_ERR_COUNT;
    *elements = (struct ud_elements){
        .size = (uint64_t)size, .element_size = element_size, .extent = (MPI_Aint)element_size};
    return MPI_SUCCESS;
}

/* Out of line, so that the path for dense named types needs no stack frame. */
static UD_NOINLINE int describe_by_layout(MPI_Count count, MPI_Datatype type, MPI_Comm comm,
                                          struct ud_layout *layout, struct ud_elements *elements)
{
    if (type == MPI_DATATYPE_NULL || !type)
        return MPI_ERR_TYPE;
    if (!layout)
        layout = look_up(type);
    int error = layout ? MPI_SUCCESS : attach(type, comm, &layout);
    if (!error)
        error = measure(count, layout->element_size, elements);
    if (!error)
        elements->extent = layout->extent;
    if (error || !elements->size)
        return error;
    if (ud_shape_is_dense(&layout->elements) || (count == 1 && layout->dense_element)) {
        elements->offset = (MPI_Aint)layout->elements.offset;
    } else {
        ud_layout_retain(layout);
        elements->layout = layout;
    }
    return MPI_SUCCESS;
}

UD_INLINE int ud_describe(MPI_Count count, MPI_Datatype type, MPI_Comm comm,
                          struct ud_elements *elements)
{
    const struct named *slot = slot_of(type);
    if (slot->size && !slot->layout)
        return measure(count, slot->size, elements);
    return describe_by_layout(count, type, comm, slot->layout, elements);
}

void ud_layout_gather(const struct ud_layout *layout, const void *buffer, uint64_t offset, void *to,
                      size_t length)
{
    ud_shape_copy(&layout->elements, (uintptr_t)buffer, offset, (uintptr_t)to, length, UD_PACK);
}

void ud_layout_scatter(const struct ud_layout *layout, void *buffer, uint64_t offset,
                       const void *from, size_t length)
{
    ud_shape_copy(&layout->elements, (uintptr_t)buffer, offset, (uintptr_t)from, length, UD_UNPACK);
}

/* The commonest come first, to get the slot that is tried first. The optional named types are
 * left to the attribute. An MPI built without Fortran or C++ has null or empty types for them. */
static int fill_named(void)
{
    // clang-format off
    const MPI_Datatype types[] = {
        MPI_BYTE, MPI_CHAR, MPI_INT, MPI_DOUBLE, MPI_FLOAT, MPI_LONG, MPI_LONG_LONG,
        MPI_INTEGER, MPI_DOUBLE_PRECISION, MPI_REAL, MPI_CHARACTER, MPI_LOGICAL, MPI_COMPLEX,
        MPI_UNSIGNED, MPI_UNSIGNED_LONG, MPI_UNSIGNED_LONG_LONG, MPI_UNSIGNED_CHAR,
        MPI_INT8_T, MPI_INT16_T, MPI_INT32_T, MPI_INT64_T,
        MPI_UINT8_T, MPI_UINT16_T, MPI_UINT32_T, MPI_UINT64_T,
        MPI_SHORT, MPI_UNSIGNED_SHORT, MPI_SIGNED_CHAR, MPI_WCHAR, MPI_LONG_DOUBLE, MPI_C_BOOL,
        MPI_PACKED, MPI_AINT, MPI_OFFSET, MPI_COUNT,
        MPI_C_FLOAT_COMPLEX, MPI_C_DOUBLE_COMPLEX, MPI_C_LONG_DOUBLE_COMPLEX,
        MPI_CXX_BOOL, MPI_CXX_FLOAT_COMPLEX, MPI_CXX_DOUBLE_COMPLEX, MPI_CXX_LONG_DOUBLE_COMPLEX,
        MPI_2INT, MPI_SHORT_INT, MPI_LONG_INT, MPI_FLOAT_INT, MPI_DOUBLE_INT, MPI_LONG_DOUBLE_INT,
        MPI_2INTEGER, MPI_2REAL, MPI_2DOUBLE_PRECISION,
#ifdef MPI_DOUBLE_COMPLEX
        MPI_DOUBLE_COMPLEX,
#endif
#if defined MPI_REAL4 && defined MPI_REAL8 && defined MPI_COMPLEX8 && defined MPI_COMPLEX16
        MPI_REAL4, MPI_REAL8, MPI_COMPLEX8, MPI_COMPLEX16,
#endif
#if defined MPI_INTEGER1 && defined MPI_INTEGER2 && defined MPI_INTEGER4 && defined MPI_INTEGER8
        MPI_INTEGER1, MPI_INTEGER2, MPI_INTEGER4, MPI_INTEGER8,
#endif
    };
    // clang-format on
    for (size_t i = 0; i < sizeof types / sizeof(MPI_Datatype); i++) {
        if (types[i] == MPI_DATATYPE_NULL)
            continue;
        struct ud_layout *layout;
        int error = create(types[i], &layout);
        if (error)
            return error;
        *slot_of(types[i]) = (struct named){types[i], (uint32_t)layout->element_size,
                                            ud_shape_is_dense(&layout->elements) ? NULL : layout};
    }
    return MPI_SUCCESS;
}

int ud_layouts_open(void)
{
    int error = MPI_ERR_OTHER;
    if (!PMPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, evict, &keyval, (void *)generation))
        error = fill_named();
    if (error)
        ud_layouts_close();
    return error;
}

/* The attributes stay, disarmed: a type that was freed, but lives on inside another, has no valid
 * handle to delete its attribute by. */
void ud_layouts_close(void)
{
    pthread_mutex_lock(&cache_lock);
    generation++;
    for (struct ud_layout *layout = LIST_FIRST(&cache), *next; layout; layout = next) {
        next = LIST_NEXT(layout, in_cache);
        ud_layout_release(layout);
    }
    LIST_INIT(&cache);
    pthread_mutex_unlock(&cache_lock);

    for (int i = 0; i < SLOTS; i++)
        named[i] = (struct named){0};
    if (keyval != MPI_KEYVAL_INVALID)
        PMPI_Type_free_keyval(&keyval);
}
