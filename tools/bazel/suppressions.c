/* Linked into the programs of a sanitized build. After a death the survivors skip MPI_Finalize,
 * which would have freed what the MPI's network layer holds, and stopped UCX's thread before UCX
 * destroys its locks. libfabric leaks inside itself. */

/* NOLINTBEGIN(bugprone-reserved-identifier): the sanitizers look for these names */
const char *__lsan_default_suppressions(void)
{
    return "leak:libucs.so\nleak:libuct.so\nleak:libfabric.so\n";
}

const char *__tsan_default_suppressions(void)
{
    return "race:libucs.so\n";
}
/* NOLINTEND(bugprone-reserved-identifier) */
