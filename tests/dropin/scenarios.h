/* What the ranks of the drop-in tests do. They use nothing but MPI. */
#ifndef UNDYING_TESTS_DROPIN_SCENARIOS_H
#define UNDYING_TESTS_DROPIN_SCENARIOS_H

#include "tests/harness/rank.h"

#define OK(call) CHECK((call) == MPI_SUCCESS)

enum { BEYOND_WINDOW = 12 << 20 };

/* A blocking broadcast is over when it has begun, and has no request. */
MPI_Request begin(enum form form, void *buffer, int count, MPI_Datatype type, int root,
                  MPI_Comm comm);
void end(MPI_Request request);
void cast(enum form form, void *buffer, int count, MPI_Datatype type, int root, MPI_Comm comm);

/* The seed's bytes on the root, and others elsewhere. `verify` checks and frees them. */
void *payload(size_t size, uint64_t seed, bool is_root);
void verify(void *bytes, size_t size, uint64_t seed);

/* One checked broadcast in each form, from changing roots. */
void exercise(MPI_Comm comm, size_t size);

void datatypes(void);
void huge(void);
void requests(void);
void errors(void);
void no_handles(void);
void progress(void);
void lifetimes(void);
void churn(void);
void hoard(void);
void intercommunicators(void);
void threads(void);
void signals(void);
void forks(void);
void differential(void);

#endif
