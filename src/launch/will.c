/* Runs in the supervisor, which speaks for its dead rank on the job's own fabric. */
#include <time.h>

#include "src/launch/record.h"
#include "src/transport/clock.h"

static void ignore(void *context, const struct ud_frame *frame)
{
    (void)context, (void)frame;
}

void ud_execute_will(const struct ud_record *record)
{
    const struct ud_will *will = &record->will;
    struct ud_link_setup setup = {will->job_key, record->process, will->count, ignore, NULL};
    struct ud_ofi_address own;
    const char *why = NULL;
    struct ud_offers *offers = will->count ? ud_offers_new(will->wish, &why) : NULL;
    struct ud_link *link =
        offers ? ud_ofi_open(&setup, offers, &will->choice, 0, &own, &why) : NULL;
    ud_offers_free(offers);
    if (!link)
        return;
    ud_ofi_meet(link, will->heirs);
    struct ud_frame news = {.header = {.version = UD_WIRE_VERSION,
                                       .kind = UD_DEATH,
                                       .sender = record->process,
                                       .request = record->process}};
    for (uint32_t heir = 0; heir < will->count; heir++)
        ud_link_send(link, heir, &news);
    for (ud_time end = ud_now() + 2000 * UD_MILLISECOND; !ud_link_is_quiet(link) && ud_now() < end;)
        if (!ud_link_poll(link))
            nanosleep(&(struct timespec){.tv_nsec = UD_MILLISECOND}, NULL);
    link->carrier->close(link, true);
}
