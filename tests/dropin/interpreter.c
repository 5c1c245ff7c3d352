/* Stands for Python: no MPI is loaded at first, and a module brings one outside the global scope.
 */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    void *module = argc > 1 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : NULL;
    void (*run)(void) = module ? (void (*)(void))dlsym(module, "run") : NULL;
    if (!run) {
        fprintf(stderr, "cannot run the module: %s\n", dlerror());
        return 1;
    }
    run();
    return 0;
}
