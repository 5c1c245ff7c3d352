#include "src/wire/wire.h"

#include <criterion/criterion.h>

#include "src/sim/support.h"

enum { KEY = 0x5eed, PROCESSES = 9, LENGTH = 24 };

static const struct packet {
    struct ud_envelope envelope;
    char payload[LENGTH];
} sound = {{KEY, {UD_WIRE_VERSION, UD_DATA, .sender = 8, .position = 77, .length = LENGTH}},
           "hello"};

Test(wire, decodes_a_sound_packet_of_its_own_job)
{
    struct ud_frame frame;
    cr_assert(ud_decode(&sound, sizeof sound, KEY, PROCESSES, &frame));
    cr_assert(frame.header.position == 77 && frame.payload.bytes == sound.payload);
    cr_assert_null(frame.payload.seal);
    cr_assert_not(ud_decode(&sound, sizeof sound, KEY + 1, PROCESSES, &frame));
}

Test(wire, fuzz)
{
    uint64_t dice = 1;
    uint32_t accepted = 0;
    for (int round = 0; round < 200000; round++) {
        /* On the heap, misaligned and no longer than it claims, for the sanitizers' sake. */
        uint32_t size = ud_chance(&dice, 70) ? sizeof sound : ud_roll(&dice, sizeof sound);
        unsigned char *block = ud_must(malloc(size + 1));
        unsigned char *packet = memcpy(block + 1, &sound, size);
        for (uint32_t edits = size ? ud_roll(&dice, 4) : 0; edits; edits--)
            packet[ud_roll(&dice, size)] = (unsigned char)ud_roll(&dice, round % 2 ? 256 : 26);
        struct ud_frame frame;
        if (ud_decode(packet, size, KEY, PROCESSES, &frame)) {
            const struct ud_header *header = &frame.header;
            cr_assert(header->version == UD_WIRE_VERSION && header->kind < UD_KINDS &&
                      header->sender < PROCESSES && header->length <= LENGTH &&
                      (const unsigned char *)frame.payload.bytes + header->length == packet + size);
            accepted++;
        }
        free(block);
    }
    cr_assert(accepted > 10000 && accepted < 190000);
}
