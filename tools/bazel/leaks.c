/* Linked into the programs of an ASan build. After a death the survivors skip MPI_Finalize, which
 * would have freed what the MPI's network layer holds, and libfabric leaks inside itself. */

/* NOLINTNEXTLINE(bugprone-reserved-identifier): the sanitizer looks for this name */
const char *__lsan_default_suppressions(void)
{
    return "leak:libucs.so\nleak:libuct.so\nleak:libfabric.so\n";
}
