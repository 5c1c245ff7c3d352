#include "src/runtime/post.h"

void ud_post(struct ud_runtime *runtime, uint32_t to, const struct ud_frame *frame)
{
    uint16_t mate = runtime->mate_of[to];
    if (mate != UD_NO_MATE) {
        ud_shm_send(runtime->shm, mate, frame);
    } else if (runtime->link) {
        ud_link_send(runtime->link, to, frame);
        if (ud_is_question(frame->header.kind))
            ud_member_note_question(&runtime->member, to);
    }
}

void ud_post_news(struct ud_runtime *runtime, uint32_t to, struct ud_header header)
{
    header.version = UD_WIRE_VERSION;
    header.sender = runtime->self;
    ud_post(runtime, to, &(struct ud_frame){.header = header});
}
