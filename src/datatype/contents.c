#include "src/datatype/contents.h"

#include <stdlib.h>

struct envelope {
    int combiner;
    MPI_Count integers, addresses, counts, types;
};

/* MPICH refuses the int forms of these two calls for a type from a large-count constructor. */
static int get_envelope(MPI_Datatype type, struct envelope *envelope)
{
#if MPI_VERSION >= 4
    return PMPI_Type_get_envelope_c(type, &envelope->integers, &envelope->addresses,
                                    &envelope->counts, &envelope->types, &envelope->combiner);
#else
    int integers = 0, addresses = 0, types = 0, combiner = MPI_COMBINER_NAMED;
    int error = PMPI_Type_get_envelope(type, &integers, &addresses, &types, &combiner);
    *envelope = (struct envelope){combiner, integers, addresses, 0, types};
    return error;
#endif
}

static int get_contents(MPI_Datatype type, const struct envelope *envelope, int *integers,
                        MPI_Aint *addresses, MPI_Count *counts, MPI_Datatype *types)
{
#if MPI_VERSION >= 4
    return PMPI_Type_get_contents_c(type, envelope->integers, envelope->addresses, envelope->counts,
                                    envelope->types, integers, addresses, counts, types);
#else
    (void)counts;
    return PMPI_Type_get_contents(type, (int)envelope->integers, (int)envelope->addresses,
                                  (int)envelope->types, integers, addresses, types);
#endif
}

static bool is_predefined(int combiner)
{
#if UD_HAS_VALUE_INDEX
    if (combiner == MPI_COMBINER_VALUE_INDEX)
        return true;
#endif
    return combiner == MPI_COMBINER_NAMED || combiner == MPI_COMBINER_F90_INTEGER ||
           combiner == MPI_COMBINER_F90_REAL || combiner == MPI_COMBINER_F90_COMPLEX;
}

/* Never asks for nothing, so that NULL means failure. */
static void *allocate(MPI_Count count, size_t size)
{
    return calloc((size_t)count + 1, size);
}

int ud_contents_read(MPI_Datatype type, struct ud_contents *contents)
{
    struct envelope envelope;
    *contents = (struct ud_contents){0};
    if (get_envelope(type, &envelope))
        return MPI_ERR_TYPE;
    contents->combiner = envelope.combiner;
    if (envelope.combiner == MPI_COMBINER_NAMED)
        return MPI_SUCCESS;

    int *integers = allocate(envelope.integers, sizeof(int));
    MPI_Aint *addresses = allocate(envelope.addresses, sizeof(MPI_Aint));
    MPI_Count *values = contents->values =
        allocate(envelope.counts + envelope.integers + envelope.addresses, sizeof(MPI_Count));
    contents->types = allocate(envelope.types, sizeof(MPI_Datatype));
    int error = MPI_SUCCESS;
    if (!integers || !addresses || !values || !contents->types) {
        error = MPI_ERR_NO_MEM;
    } else if (get_contents(type, &envelope, integers, addresses, values, contents->types)) {
        error = MPI_ERR_TYPE;
    } else {
        contents->type_count = envelope.types;
        contents->large = envelope.counts > 0;
        contents->next[UD_COUNT] = values;
        values += envelope.counts;
        contents->next[UD_INTEGER] = values;
        for (MPI_Count i = 0; i < envelope.integers; i++)
            *values++ = integers[i];
        contents->next[UD_ADDRESS] = values;
        for (MPI_Count i = 0; i < envelope.addresses; i++)
            *values++ = addresses[i];
    }
    free(integers);
    free(addresses);
    return error;
}

void ud_contents_free(struct ud_contents *contents)
{
    for (MPI_Count i = 0; i < contents->type_count; i++) {
        struct envelope envelope;
        if (!get_envelope(contents->types[i], &envelope) && !is_predefined(envelope.combiner))
            PMPI_Type_free(&contents->types[i]);
    }
    free(contents->types);
    free(contents->values);
}

const MPI_Count *ud_contents_take(struct ud_contents *contents, enum ud_argument kind,
                                  MPI_Count count)
{
    if (kind != UD_INTEGER && contents->large)
        kind = UD_COUNT;
    else if (kind == UD_COUNT)
        kind = UD_INTEGER;
    const MPI_Count *values = contents->next[kind];
    contents->next[kind] += count;
    return values;
}
