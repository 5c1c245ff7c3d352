/* The settings: one table drives the environment, info keys, command lines, help and the docs. */
#ifndef UNDYING_OPTIONS_OPTIONS_H
#define UNDYING_OPTIONS_OPTIONS_H

#include "src/plan/operation.h"
#include "src/plan/plan.h"

enum { UD_MESSAGE_SIZE = 512 };

enum ud_transport_wish { UD_VIA_AUTO, UD_VIA_SHM, UD_VIA_MPI, UD_VIA_OFI };
enum ud_buffers_wish { UD_BUFFERS_AUTO, UD_BUFFERS_HOST };

/* Every number is 64 bits wide, so that the table can treat them alike. Texts are borrowed. */
struct ud_settings {
    struct ud_wishes wishes;
    int64_t transport, thread, stats, window, count_max, on_death, buffers;
    int64_t collectives; /* a bit for each enum ud_operation */
    ud_time detection_delay, silence_limit, stall_limit;
    const char *dying_list, *switches;
};

enum ud_option_type {
    UD_CHOICE,
    UD_CHOICES, /* any number of the words, as a bit for each */
    UD_SWITCH_ON_OFF,
    UD_NUMBER,
    UD_BYTES,
    UD_DURATION,
    UD_RANKS,
    UD_PATH,
    UD_TEXT
};

struct ud_option {
    const char *name;
    const char *aliases[3]; /* libdying's names in the environment */
    enum ud_option_type type;
    bool per_request; /* may be an info key */
    bool is_rate;     /* UD_BYTES: a second, and so perhaps written in bits */
    bool may_differ;  /* between ranks */
    size_t offset;
    const char *fallback;
    int64_t min, max;           /* a fallback of "auto" allows that word too */
    int64_t unit;               /* UD_DURATION: the nanoseconds in a bare number */
    const char *const *choices; /* UD_CHOICE and UD_CHOICES: the words, by value */
    const char *help;
};

static inline bool ud_option_is_text(const struct ud_option *option)
{
    return option->type >= UD_RANKS;
}

extern const struct ud_option ud_options[];
extern const size_t ud_option_count;

/* Ignores case, and takes '-' for '_'. NULL if there is no such setting. */
const struct ud_option *ud_option_named(const char *name);

struct ud_settings ud_default_settings(void);

/* On failure, `message` names the setting as `spelling`, the value, and what is allowed. An empty
 * value means the default. `target` is the structure that the option's offset counts from. */
bool ud_option_parse(const struct ud_option *option, const char *spelling, const char *text,
                     void *target, char message[UD_MESSAGE_SIZE]);

/* Overrides `settings` with the environment. */
bool ud_settings_from_environment(struct ud_settings *settings, char message[UD_MESSAGE_SIZE]);

/* For a variable that begins like ours but that nothing reads, the setting with the nearest name.
 * NULL for any other variable. */
const struct ud_option *ud_option_meant_by(const char *name);

/* Prints a line to standard error for each such variable in the environment. */
void ud_warn_of_unknown_variables(void);

/* Writes "UNDYING_<NAME>". */
void ud_option_variable(const struct ud_option *option, char *name, size_t size);
void ud_option_format(const struct ud_option *option, const void *target, char *text, size_t size);
void ud_option_allowed(const struct ud_option *option, char *text, size_t size);

/* Reads a list such as "1, 2;5-7" into `listed`, which has `ranks` entries or is NULL. False if the
 * list is malformed or names a rank beyond them. */
bool ud_parse_ranks(const char *text, uint32_t ranks, bool *listed);

#endif
