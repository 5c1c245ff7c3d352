#include "src/pmpi/front/imports.h"

#include <dlfcn.h>
#include <link.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

// NOLINTBEGIN(performance-no-int-to-ptr): ELF has its addresses as integers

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

/* The dynamic linker makes part of the table read-only once it has filled it. */
static bool store(const struct dl_phdr_info *library, void **slot, void *value)
{
    uintptr_t page_size = (uintptr_t)sysconf(_SC_PAGESIZE);
    uintptr_t page = (uintptr_t)slot & -page_size;
    const Elf64_Phdr *relro = segment_of(library, PT_GNU_RELRO);
    uintptr_t start = relro ? library->dlpi_addr + relro->p_vaddr : 0;
    bool sealed = relro && (uintptr_t)slot >= start && page + page_size <= start + relro->p_memsz;
    if (sealed && mprotect((void *)page, page_size, PROT_READ | PROT_WRITE))
        return false;
    *slot = value;
    return !sealed || !mprotect((void *)page, page_size, PROT_READ);
}

static bool redirect_table(const struct dl_phdr_info *library, Elf64_Sxword table,
                           Elf64_Sxword size, ud_redirection *redirection)
{
    const Elf64_Sym *symbols = dynamic_table(library, DT_SYMTAB);
    const char *names = dynamic_table(library, DT_STRTAB);
    const Elf64_Rela *relocations = dynamic_table(library, table);
    size_t count = dynamic_value(library, size) / sizeof *relocations;
    for (size_t i = 0; i < count; i++) {
        const char *name = names + symbols[ELF64_R_SYM(relocations[i].r_info)].st_name;
        void **slot = (void **)(library->dlpi_addr + relocations[i].r_offset);
        void *address = NULL;
        if (*name && redirection(name, &address) && !store(library, slot, address))
            return false;
    }
    return true;
}

// NOLINTEND(performance-no-int-to-ptr)

struct search {
    const struct link_map *map;
    struct dl_phdr_info found;
};

static int visit(struct dl_phdr_info *library, size_t size, void *context)
{
    (void)size;
    struct search *search = context;
    search->found = *library;
    return library->dlpi_name == search->map->l_name;
}

bool ud_redirect_imports(void *library, ud_redirection *redirection)
{
    struct search search = {0};
    return !dlinfo(library, RTLD_DI_LINKMAP, &search.map) && dl_iterate_phdr(visit, &search) &&
           redirect_table(&search.found, DT_RELA, DT_RELASZ, redirection) &&
           redirect_table(&search.found, DT_JMPREL, DT_PLTRELSZ, redirection);
}
