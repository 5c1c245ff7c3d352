#include "src/pmpi/activity.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { TEXT_SIZE = 512 };

static void read_task_file(pid_t thread, const char *name, char text[TEXT_SIZE])
{
    snprintf(text, TEXT_SIZE, "/proc/self/task/%d/%s", thread, name);
    int file = open(text, O_RDONLY | O_CLOEXEC);
    ssize_t length = file < 0 ? 0 : read(file, text, TEXT_SIZE - 1);
    text[length > 0 ? length : 0] = '\0';
    if (file >= 0)
        close(file);
}

static unsigned long long number_after(const char *text, const char *label)
{
    const char *at = strstr(text, label);
    return at ? strtoull(at + strlen(label), NULL, 10) : 0;
}

bool ud_is_doing_io(pid_t thread, struct ud_activity *last)
{
    char text[TEXT_SIZE];
    read_task_file(thread, "io", text);
    struct ud_activity before = *last;
    *last = (struct ud_activity){number_after(text, "rchar: "), number_after(text, "wchar: ")};
    read_task_file(thread, "stat", text);
    const char *name_end = strrchr(text, ')'); /* the state follows the thread's name */
    bool runs = name_end && strncmp(name_end, ") R", strlen(") R")) == 0;
    return !runs || last->read != before.read || last->written != before.written;
}
