#include "classify/batch_models.h"

#include "base/random.h"
#include "comm/sample.h"

#include <glib.h>
#include <string.h>

/* Many batches share a total, down to a least sample. */
enum { LEAST_SAMPLE = 512, LARGEST_SAMPLE = 4096, ALL_SAMPLES = 1 << 16 };

typedef struct {
    const ca_context *context;
    const ca_panel *panel;
    const bool *needs; /* ranks by judges */
    int32_t *maker_of; /* each judge's rank */
} duties;

static bool is_needed(const duties *self, int rank, int64_t judge) {
    return self->needs[rank * self->panel->count + judge];
}

static ca_status find_needs(ca_arena *arena, ca_share cells, duties *self) {
    const ca_panel *panel = self->panel;
    bool *own;
    ca_received all;
    CA_NEW(arena, own, panel->count);
    for (int64_t cell = cells.first; cell < cells.first + cells.count; cell++)
        if (panel->judge_of[cell] >= 0)
            own[panel->judge_of[cell]] = true;
    CA_TRY(ca_comm_gather(self->context->comm, arena, own, panel->count, CA_ALL_RANKS, &all));
    self->needs = all.data;
    return CA_OK;
}

/* Of the ranks that need a judge, the least busy makes it. Judges with no choice come first. */
static ca_status choose_makers(ca_arena *arena, duties *self) {
    const int ranks = self->context->comm->ranks;
    int64_t *loads;
    CA_NEW(arena, loads, ranks);
    CA_NEW(arena, self->maker_of, self->panel->count);
    for (int shared = 0; shared < 2; shared++)
        for (int64_t judge = 1; judge < self->panel->count; judge++) {
            int users = 0, idlest = 0;
            for (int rank = 0; rank < ranks; rank++)
                if (is_needed(self, rank, judge) && (!users++ || loads[rank] < loads[idlest]))
                    idlest = rank;
            if ((users > 1) == shared)
                loads[self->maker_of[judge] = idlest]++;
        }
    return CA_OK;
}

static ca_status gather_samples(ca_arena *arena, const duties *self, const ca_cell_source *source,
                                ca_rows *rows) {
    CA_ARENA(scratch, self->context->error);
    const int32_t *judge_of = self->panel->judge_of;
    const int64_t cells = source->cells.total, batches = self->panel->count - 1;
    int32_t *group_of;
    ca_sample sample;
    CA_NEW_UNSET(&scratch, group_of, cells);
    for (int64_t cell = 0; cell < cells; cell++)
        group_of[cell] = judge_of[cell] > 0 ? judge_of[cell] - 1 : -1;
    CA_TRY(ca_sample_groups(
        &scratch, ca_random_key(self->context->seed, "query anchors"), group_of, cells, batches,
        ca_max(LEAST_SAMPLE, ca_min(LARGEST_SAMPLE, ALL_SAMPLES / batches)), &sample));
    for (int64_t cell = 0; cell < cells; cell++)
        group_of[cell] = -1;
    for (int64_t at = 0; at < sample.count; at++)
        group_of[sample.cells[at]] = judge_of[sample.cells[at]];
    return ca_rows_gather(self->context, arena, source, group_of, self->panel->count,
                          self->maker_of, rows);
}

static ca_status make_own(ca_arena *arena, const duties *self, const ca_cell_source *source) {
    CA_ARENA(scratch, self->context->error);
    ca_judge *judges = self->panel->judges;
    ca_rows rows;
    CA_TRY(gather_samples(&scratch, self, source, &rows));
    for (int64_t judge = 1; judge < self->panel->count; judge++) {
        if (self->maker_of[judge] != self->context->comm->rank)
            continue;
        CA_ARENA(memory, self->context->error);
        ca_unit_cells sample;
        CA_TRY(ca_rows_block(self->context->device, &memory, &rows, judge, &sample));
        CA_TRY(ca_judge_batch(self->context, arena, judges, sample, &judges[judge]));
    }
    return CA_OK;
}

/* A judge travels as this, and then, if it has anchors, as its arrays. */
typedef struct {
    int64_t number, anchors, starts[CA_FEATURES + 1];
    double strength;
} heading;

static void append(GString *text, const void *items, int64_t count) {
    g_string_append_len(text, items, 8 * count);
}

static void pack(const ca_judge *judge, int64_t number, GString *text) {
    const int64_t anchors = judge->anchors.rows, features = judge->vectors.rows;
    heading head = {number, anchors, .strength = judge->strength};
    memcpy(head.starts, judge->starts, sizeof head.starts);
    append(text, &head, sizeof head / 8);
    if (!anchors)
        return;
    append(text, judge->vectors.data, features * judge->vectors.cols);
    append(text, judge->offsets, features);
    append(text, judge->centres.data, judge->centres.rows * features);
    append(text, judge->baselines, judge->centres.rows);
    append(text, judge->anchors.data, anchors * features);
    append(text, judge->anchor_novelty, anchors);
    append(text, judge->anchor_cells, anchors);
}

static void *take(char **next, int64_t count) {
    *next += 8 * count;
    return *next - 8 * count;
}

static ca_matrix64 take_matrix(char **next, int64_t rows, int64_t cols) {
    return (ca_matrix64){take(next, rows * cols), rows, cols, cols};
}

/* The judge points into the text. */
static ca_status unpack(ca_device *device, ca_arena *arena, char **next, ca_judge *judges) {
    const heading *head = take(next, sizeof *head / 8);
    const int64_t features = head->starts[CA_FEATURES], types = judges->centres.rows;
    ca_judge *judge = &judges[head->number];
    *judge = *judges;
    if (!head->anchors)
        return CA_OK;
    memcpy(judge->starts, head->starts, sizeof judge->starts);
    judge->strength = head->strength;
    judge->vectors = take_matrix(next, features, judges->vectors.cols);
    judge->offsets = take(next, features);
    judge->centres = take_matrix(next, types, features);
    judge->baselines = take(next, types);
    judge->anchors = take_matrix(next, head->anchors, features);
    judge->anchor_novelty = take(next, head->anchors);
    judge->anchor_cells = take(next, head->anchors);
    return ca_judge_places(device, arena, judge, judge->anchors, &judge->places);
}

static ca_status pass_on(ca_arena *arena, const duties *self) {
    CA_ARENA(scratch, self->context->error);
    ca_comm *comm = self->context->comm;
    g_autoptr(GString) text = g_string_new("");
    int64_t *starts;
    ca_received got;
    CA_NEW(&scratch, starts, comm->ranks + 1);
    for (int rank = 0; rank < comm->ranks; starts[++rank] = (int64_t)text->len)
        for (int64_t judge = 1; rank != comm->rank && judge < self->panel->count; judge++)
            if (self->maker_of[judge] == comm->rank && is_needed(self, rank, judge))
                pack(&self->panel->judges[judge], judge, text);
    CA_TRY(ca_comm_exchange(comm, arena, text->str, starts, &got));
    for (char *next = got.data, *end = next + got.starts[comm->ranks]; next < end;)
        CA_TRY(unpack(self->context->device, arena, &next, self->panel->judges));
    return CA_OK;
}

ca_status ca_panel_adapt(const ca_context *context, ca_arena *arena, const ca_cell_source *source,
                         const ca_panel *panel) {
    CA_ARENA(scratch, context->error);
    duties self = {context, .panel = panel};
    if (panel->count < 2)
        return CA_OK;
    CA_TRY(find_needs(&scratch, source->cells, &self));
    CA_TRY(choose_makers(&scratch, &self));
    CA_TRY(make_own(arena, &self, source));
    return pass_on(arena, &self);
}
