/* Relations that follow from a study's own levels. */
#include "align/rules.h"

#include "align/pair_model.h"
#include "base/order.h"

/* What an annotation gains inside another, over strangers. */
static int64_t gain_inside(const ca_gains *gains, int64_t annotation, int32_t other) {
    for (int64_t at = gains->starts[annotation]; at < gains->starts[annotation + 1]; at++)
        if (gains->ties[at].b == other)
            return gains->ties[at].gains[CA_INSIDE];
    return 0;
}

static void pay_back(const ca_gains *gains, const ca_tie *tie, const int64_t *finer, int64_t count,
                     GArray *ties) {
    if (ca_max(tie->gains[CA_SAME], tie->gains[CA_INSIDE]) + CA_STRANGERS < 0)
        return;
    int64_t loss = 0;
    for (int64_t at = 0; at < count; at++)
        loss = ca_max(loss, -CA_STRANGERS - gain_inside(gains, finer[at], tie->b));
    const ca_tie payment = {tie->a, tie->b, {[CA_SAME] = loss, [CA_INSIDE] = loss}};
    if (loss)
        g_array_append_val(ties, payment);
}

ca_status ca_excuse_implied(ca_rules rules, int32_t annotations, GArray *ties, ca_error *error) {
    CA_ARENA(scratch, error);
    int32_t *parent;
    int64_t *starts, *finer;
    CA_NEW_NONE(&scratch, parent, annotations);
    for (int64_t at = 0; at < rules.count; at++)
        if (rules.items[at].line == CA_BY_LEVELS && rules.items[at].relation == CA_INSIDE)
            parent[rules.items[at].a] = rules.items[at].b;
    CA_TRY(ca_list_by_group(&scratch, parent, annotations, annotations, &starts, &finer));
    if (!starts[annotations])
        return CA_OK;
    ca_gains gains;
    CA_TRY(ca_gains_new(&scratch, annotations, CA_STRANGERS, (const ca_tie *)ties->data, ties->len,
                        &gains));
    for (const ca_tie *tie = gains.ties; tie < gains.ties + gains.starts[annotations]; tie++)
        pay_back(&gains, tie, finer + starts[tie->a], starts[tie->a + 1] - starts[tie->a], ties);
    return CA_OK;
}
