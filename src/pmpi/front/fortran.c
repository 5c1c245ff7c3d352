/* Fortran. An MPI's bindings convert their arguments and then call C, but mostly by the PMPI_
 * names, past any interposer. Wrapping their own symbols would take four spellings of each call,
 * three modules, and each MPI's private constants for MPI_BOTTOM and the like. Instead, this points
 * their imports of those PMPI_ names at the interposer, as the dynamic linker would have for MPI_.
 */
#include <link.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "src/pmpi/front/front.h"

// NOLINTBEGIN(performance-no-int-to-ptr): ELF has its addresses as integers

static bool is_fortran_binding(const char *path)
{
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    return strncmp(name, "libmpi", strlen("libmpi")) == 0 &&
           (strstr(name, "fort") || strstr(name, "mpifh") || strstr(name, "usempi"));
}

static const Elf64_Phdr *segment_of(const struct dl_phdr_info *library, Elf64_Word type)
{
    for (int i = 0; i < library->dlpi_phnum; i++)
        if (library->dlpi_phdr[i].p_type == type)
            return &library->dlpi_phdr[i];
    return NULL;
}

static uintptr_t dynamic_value(const struct dl_phdr_info *library, Elf64_Sxword tag)
{
    const Elf64_Dyn *entry =
        (const Elf64_Dyn *)(library->dlpi_addr + segment_of(library, PT_DYNAMIC)->p_vaddr);
    while (entry->d_tag != DT_NULL && entry->d_tag != tag)
        entry++;
    return entry->d_tag == tag ? entry->d_un.d_val : 0;
}

/* On most processors the dynamic linker has already added the library's base. */
static const void *dynamic_table(const struct dl_phdr_info *library, Elf64_Sxword tag)
{
    uintptr_t address = dynamic_value(library, tag);
    return (const void *)(address < library->dlpi_addr ? library->dlpi_addr + address : address);
}

static void store(const struct dl_phdr_info *library, uintptr_t *slot, uintptr_t value)
{
    uintptr_t page_size = (uintptr_t)sysconf(_SC_PAGESIZE);
    uintptr_t page = (uintptr_t)slot & -page_size;
    const Elf64_Phdr *relro = segment_of(library, PT_GNU_RELRO);
    uintptr_t start = relro ? library->dlpi_addr + relro->p_vaddr : 0;
    bool sealed = relro && (uintptr_t)slot >= start && page + page_size <= start + relro->p_memsz;
    if (sealed && mprotect((void *)page, page_size, PROT_READ | PROT_WRITE)) {
        perror("undying: cannot interpose on the MPI's Fortran bindings");
        _exit(1); /* they would take a pending broadcast for a completed one */
    }
    *slot = value;
    if (sealed)
        mprotect((void *)page, page_size, PROT_READ);
}

static void rebind(const struct dl_phdr_info *library, Elf64_Sxword table, Elf64_Sxword size)
{
    const Elf64_Sym *symbols = dynamic_table(library, DT_SYMTAB);
    const char *names = dynamic_table(library, DT_STRTAB);
    const Elf64_Rela *relocations = dynamic_table(library, table);
    size_t count = dynamic_value(library, size) / sizeof *relocations;
    for (size_t i = 0; i < count; i++) {
        const char *name = names + symbols[ELF64_R_SYM(relocations[i].r_info)].st_name;
        uintptr_t entry = ud_entry_for(name);
        uintptr_t *slot = (uintptr_t *)(library->dlpi_addr + relocations[i].r_offset);
        if (entry && *slot != entry)
            store(library, slot, entry);
    }
}

// NOLINTEND(performance-no-int-to-ptr)

/* The dynamic linker's count of the libraries it has loaded, at the last look. 0 before the first.
 */
static atomic_ullong seen;

static int visit(struct dl_phdr_info *library, size_t size, void *loads)
{
    (void)size;
    *(unsigned long long *)loads = library->dlpi_adds;
    if (library->dlpi_adds == seen)
        return true;
    if (is_fortran_binding(library->dlpi_name)) {
        rebind(library, DT_RELA, DT_RELASZ);
        rebind(library, DT_JMPREL, DT_PLTRELSZ);
    }
    return false;
}

__attribute__((constructor)) static void rebind_all(void)
{
    unsigned long long loads = 0;
    dl_iterate_phdr(visit, &loads);
    seen = loads;
}

/* Bindings can also come later, as with a Fortran module in Python. Every library's start-up code
 * calls this hook of gprof's, once it is relocated and before any of it runs. */
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
__attribute__((no_sanitize("address", "thread", "undefined"))) void __gmon_start__(void)
{
    if (seen)
        rebind_all();
}
