#include "align/gains.h"

ca_status ca_gains_new(ca_arena *arena, int32_t annotations, int64_t strangers, const ca_tie *ties,
                       int64_t count, ca_gains *gains) {
    *gains = (ca_gains){annotations, .strangers = strangers};
    int64_t *next;
    CA_NEW(arena, next, (int64_t)annotations + 2);
    CA_NEW_UNSET(arena, gains->ties, 2 * count);
    for (const ca_tie *tie = ties; tie < ties + count; tie++) {
        next[tie->a + 2]++;
        next[tie->b + 2]++;
    }
    for (int32_t at = 0; at < annotations; at++)
        next[at + 2] += next[at + 1];
    for (const ca_tie *tie = ties; tie < ties + count; tie++) {
        gains->ties[next[tie->a + 1]++] = *tie;
        gains->ties[next[tie->b + 1]++] = (ca_tie){
            tie->b, tie->a, {tie->gains[CA_SAME], tie->gains[CA_AROUND], tie->gains[CA_INSIDE]}};
    }
    gains->starts = next;
    return CA_OK;
}
