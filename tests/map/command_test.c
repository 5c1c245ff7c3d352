#include <criterion/criterion.h>
#include <stdlib.h>

Test(command, prints_what_it_should_and_its_bindings_take_effect)
{
    cr_assert_eq(system("tests/map/command_test.sh src/cli/undying \"$MPIEXEC\" >&2"), 0);
}
