/* The arguments that a datatype was made with, alike for the int and large-count constructors. */
#ifndef UNDYING_DATATYPE_CONTENTS_H
#define UNDYING_DATATYPE_CONTENTS_H

#include <mpi.h>
#include <stdbool.h>

#define UD_HAS_VALUE_INDEX (MPI_VERSION * 10 + MPI_SUBVERSION >= 41)

/* UD_COUNT is an int, and UD_ADDRESS an MPI_Aint, unless the constructor was a large-count one. */
enum ud_argument { UD_INTEGER, UD_ADDRESS, UD_COUNT, UD_ARGUMENT_KINDS };

struct ud_contents {
    int combiner;
    MPI_Count type_count;
    MPI_Datatype *types;
    bool large;
    MPI_Count *values;
    const MPI_Count *next[UD_ARGUMENT_KINDS];
};

/* Returns an MPI error class. The contents need freeing either way. */
int ud_contents_read(MPI_Datatype type, struct ud_contents *contents);
void ud_contents_free(struct ud_contents *contents);

/* The next `count` arguments of a kind, in the order of the constructor's parameters. */
const MPI_Count *ud_contents_take(struct ud_contents *contents, enum ud_argument kind,
                                  MPI_Count count);

#endif
