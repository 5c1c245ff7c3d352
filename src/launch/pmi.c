#include "src/launch/pmi.h"

#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "src/launch/task.h"

/* Version 1 sends lines such as "cmd=abort exitcode=6". Version 2 has its first line too, and then
 * puts a length of this many characters before "cmd=abort;...". */
enum { LENGTH_FIELD = 6, MESSAGE_SIZE = 1 << 14 };

void ud_pmi_intercept(struct ud_pmi *pmi)
{
    *pmi = (struct ud_pmi){.launcher = -1, .rank = -1, .inherited = -1};
    int file = (int)ud_variable_number("PMI_FD", UD_NOBODY);
    if ((pmi->launcher = fcntl(file, F_DUPFD_CLOEXEC, 0)) < 0) {
        unsetenv("PMI_FD"); /* it may be left over from a shell that srun has started */
        return;
    }
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) || dup2(pair[1], file) < 0)
        err(EXIT_FAILURE, "cannot make a socket for the rank");
    close(pair[1]);
    pmi->rank = pair[0];
    pmi->inherited = file;
}

static void hang_up(int *socket)
{
    if (*socket >= 0)
        close(*socket);
    *socket = -1;
}

static bool is_command(const char *text, const char *command)
{
    size_t length = strlen(command);
    return strncmp(text, command, length) == 0 && text[length] && strchr(" ;\n", text[length]);
}

/* A rank waits for the answer to each request, so every read begins with one. */
static void overhear(struct ud_pmi *pmi, const char *request, size_t length)
{
    if (pmi->version_2 && length > LENGTH_FIELD && *request != 'c')
        request += LENGTH_FIELD;
    if (is_command(request, "cmd=init")) {
        pmi->started = true;
        pmi->finalized = false;
        pmi->version_2 = strstr(request, "pmi_version=2");
    } else if (is_command(request, "cmd=finalize")) {
        pmi->finalized = true;
    } else if (is_command(request, "cmd=abort")) {
        const char *code = strstr(request, "exitcode=");
        pmi->aborted = true;
        pmi->abort_status = code ? (int)strtol(strchr(code, '=') + 1, NULL, 10) : EXIT_FAILURE;
    }
}

void ud_pmi_serve_rank(struct ud_pmi *pmi)
{
    char request[MESSAGE_SIZE];
    ssize_t length = recv(pmi->rank, request, sizeof request - 1, 0);
    if (length <= 0) {
        hang_up(&pmi->rank);
        return;
    }
    request[length] = '\0';
    overhear(pmi, request, (size_t)length);
    if (!pmi->aborted)
        send(pmi->launcher, request, (size_t)length, MSG_NOSIGNAL);
}

void ud_pmi_serve_launcher(struct ud_pmi *pmi)
{
    char answer[MESSAGE_SIZE];
    ssize_t length = recv(pmi->launcher, answer, sizeof answer, 0);
    if (length > 0) {
        send(pmi->rank, answer, (size_t)length, MSG_NOSIGNAL);
        return;
    }
    hang_up(&pmi->launcher);
    hang_up(&pmi->rank);
}

void ud_pmi_sign_off(struct ud_pmi *pmi)
{
    const char *farewell = pmi->version_2 ? "13    cmd=finalize;" : "cmd=finalize\n";
    if (!pmi->started || pmi->finalized ||
        send(pmi->launcher, farewell, strlen(farewell), MSG_NOSIGNAL) < 0)
        return;
    /* The launcher fails if it cannot deliver its answer. Others may be on their way before it. */
    struct pollfd launcher = {pmi->launcher, POLLIN, 0};
    char answer[MESSAGE_SIZE];
    for (ssize_t length = 0; poll(&launcher, 1, 1000) > 0 &&
                             (length = recv(pmi->launcher, answer, sizeof answer, 0)) > 0;)
        if (memmem(answer, (size_t)length, "finalize", strlen("finalize")))
            return;
}
