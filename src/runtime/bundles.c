#include "src/runtime/bundles.h"

#include "src/runtime/post.h"

/* The last chunks of a run wait for the thread if the application turns to something else, which
 * can take a few hundred microseconds. A run must be long enough to have saved more than that. */
enum { LONG_RUN = 128, LONGEST_STREAK = 2 * LONG_RUN };

/* Between two calls, in nanoseconds. A short pause may be an interrupt, and costs the
 * streak a little. After a long one the application has been elsewhere. */
enum { SHORT_PAUSE = 3000, LONG_PAUSE = 100000, SHORT_PENALTY = 16 };

bool ud_is_in_long_run(struct ud_bundles *bundles, ud_time now)
{
    if (!bundles->last_start)
        return bundles->streak >= LONG_RUN;
    ud_time pause = now - bundles->last_start;
    if (pause < SHORT_PAUSE)
        bundles->streak += bundles->streak < LONGEST_STREAK;
    else
        bundles->streak -=
            (uint32_t)ud_min(bundles->streak, pause < LONG_PAUSE ? SHORT_PENALTY : LONG_RUN);
    return pause < LONG_PAUSE && bundles->streak >= LONG_RUN;
}

static void send(struct ud_runtime *runtime, struct ud_bundle *bundle)
{
    struct ud_frame frame = {{.version = UD_WIRE_VERSION,
                              .kind = UD_BUNDLE,
                              .sender = runtime->self,
                              .length = bundle->length},
                             {.bytes = bundle->bytes}};
    if (bundle->length && !ud_is_absent(runtime, bundle->to))
        ud_post(runtime, bundle->to, &frame);
    bundle->length = 0;
}

void ud_send_bundles(struct ud_runtime *runtime)
{
    struct ud_bundles *bundles = &runtime->bundles;
    for (uint32_t i = 0; i < bundles->count; i++)
        send(runtime, &bundles->open[i]);
    bundles->count = 0;
}

void ud_post_or_bundle(struct ud_runtime *runtime, uint32_t to, const struct ud_frame *frame)
{
    struct ud_bundles *bundles = &runtime->bundles;
    bool waits = bundles->is_collecting && ud_fits_bundles(&frame->header);
    uint32_t index = 0;
    while (index < bundles->count && bundles->open[index].to != to)
        index++;
    struct ud_bundle *bundle = &bundles->open[index];
    if (index == bundles->count) {
        if (!waits || bundles->count == UD_MOST_BUNDLES) {
            ud_post(runtime, to, frame);
            return;
        }
        bundles->count++;
        bundle->to = to;
        bundle->length = 0;
    }
    if (waits && ud_bundle_add(bundle, frame))
        return;
    send(runtime, bundle);
    if (waits)
        ud_bundle_add(bundle, frame);
    else
        ud_post(runtime, to, frame);
}
