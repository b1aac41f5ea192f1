#include "tree/naming.h"

#include "base/order.h"
#include "tree/words.h"

#include <glib.h>
#include <string.h>

/* One of the distinct labels of a node. */
typedef struct {
    int64_t largest; /* of the annotations that carry it */
    int64_t annotations, cells;
} candidate;

typedef struct {
    const ca_tree *tree;
    ca_outline outline;
    ca_dictionary *labels; /* the root's name, and then the annotations' */
    int32_t *label_of;     /* each annotation's */
    ca_words *words;       /* of those labels */
    bool *is_broad;        /* each annotation's */
    candidate *candidates; /* of the node in hand */
    int32_t *place_of;     /* each label's among those, counting from 1; all 0 between nodes */
} namer;

static ca_name_relation relate(const namer *self, int64_t a, int64_t b) {
    return ca_words_relate(self->words, self->label_of[a], self->label_of[b]);
}

/* Whether its batch has another part of what `whole` names, apart from its node. */
static bool has_counterpart(const namer *self, const int64_t *batch, const int64_t *end,
                            int64_t part, int64_t whole) {
    for (const int64_t *other = batch; other < end; other++)
        if (relate(self, *other, whole) == CA_NAMES_INSIDE && self->tree->node_of[*other] >= 0 &&
            ca_tree_relation(self->tree, (int32_t)*other, (int32_t)part) == CA_APART)
            return true;
    return false;
}

/* Whether a label below its node would belie it as that node's name. */
static bool is_belied(const namer *self, int64_t part) {
    const ca_outline *outline = &self->outline;
    const int32_t top = self->tree->node_of[part], *first = outline->order + outline->place[top];
    for (const int32_t *node = first + 1; node < first + outline->size[top]; node++)
        for (int64_t at = outline->starts[*node]; at < outline->starts[*node + 1]; at++)
            if (relate(self, outline->members[at], part) == CA_NAMES_DIFFERENT)
                return true;
    return false;
}

static ca_status find_broad(const namer *self, ca_error *error) {
    CA_ARENA(scratch, error);
    const ca_tree *tree = self->tree;
    const ca_outline *outline = &self->outline;
    const int32_t count = tree->annotation_count;
    ca_dictionary *batches;
    int32_t *batch_of;
    int64_t *starts, *by_batch;
    CA_TRY(ca_dictionary_new(&scratch, &batches));
    CA_NEW(&scratch, batch_of, count);
    for (int32_t at = 0; at < count; at++)
        batch_of[at] = ca_dictionary_add(batches, tree->annotations[at].batch);
    CA_TRY(ca_list_by_group(&scratch, batch_of, count, count, &starts, &by_batch));
    for (int32_t node = 1; node < tree->nodes; node++) {
        const int64_t *first = outline->members + outline->starts[node];
        const int64_t *end = outline->members + outline->starts[node + 1];
        for (const int64_t *whole = first; whole < end; whole++) {
            const int64_t *twin = first; /* many batches may have the same label */
            while (self->label_of[*twin] != self->label_of[*whole])
                twin++;
            bool *is_broad = &self->is_broad[*whole];
            *is_broad = self->is_broad[*twin];
            for (const int64_t *part = first; twin == whole && !*is_broad && part < end; part++)
                *is_broad =
                    relate(self, *part, *whole) == CA_NAMES_INSIDE &&
                    has_counterpart(self, by_batch + starts[batch_of[*part]],
                                    by_batch + starts[batch_of[*part] + 1], *part, *whole) &&
                    !is_belied(self, *part);
        }
    }
    return CA_OK;
}

static ca_status namer_new(ca_arena *arena, const ca_tree *tree, namer *self) {
    self->tree = tree;
    CA_TRY(ca_outline_new(arena, tree, NULL, &self->outline));
    CA_TRY(ca_dictionary_new(arena, &self->labels));
    CA_NEW(arena, self->label_of, tree->annotation_count);
    ca_dictionary_add(self->labels, CA_ROOT_NAME);
    for (int32_t at = 0; at < tree->annotation_count; at++)
        self->label_of[at] = ca_dictionary_add(self->labels, tree->annotations[at].label);
    const ca_names labels = ca_dictionary_names(self->labels);
    CA_NEW(arena, self->candidates, labels.count);
    CA_NEW(arena, self->place_of, labels.count);
    CA_NEW(arena, self->is_broad, tree->annotation_count);
    CA_TRY(ca_words_new(arena, labels, NULL, NULL, &self->words));
    return find_broad(self, arena->error);
}

ca_status ca_tree_broad_labels(ca_arena *arena, const ca_tree *tree, const bool **is_broad) {
    namer self;
    CA_TRY(namer_new(arena, tree, &self));
    *is_broad = self.is_broad;
    return CA_OK;
}

static int32_t list_candidates(const namer *self, int32_t node) {
    const ca_annotation *annotations = self->tree->annotations;
    int32_t count = 0;
    for (int64_t at = self->outline.starts[node]; at < self->outline.starts[node + 1]; at++) {
        const int64_t member = self->outline.members[at];
        int32_t *place = &self->place_of[self->label_of[member]];
        if (!*place)
            self->candidates[(*place = ++count) - 1] = (candidate){.largest = member};
        candidate *own = &self->candidates[*place - 1];
        own->annotations++;
        own->cells += annotations[member].cells;
        if (annotations[member].cells > annotations[own->largest].cells)
            own->largest = member;
    }
    for (int32_t at = 0; at < count; at++)
        self->place_of[self->label_of[self->candidates[at].largest]] = 0;
    return count;
}

/* What makes a label a good name for its node, the weightiest first. */
enum { NOT_BROAD, AGREEING, SPELT_OUT, COVERED, UNNUMBERED, CARRIERS, CELLS, MERITS };

static void find_merits(const namer *self, int32_t count, const candidate *own,
                        int64_t merits[MERITS]) {
    const ca_name_traits traits = ca_words_traits(self->words, self->label_of[own->largest]);
    for (const candidate *other = self->candidates; other < self->candidates + count; other++) {
        const ca_name_relation relation = relate(self, other->largest, own->largest);
        if (relation != CA_NAMES_SILENT && relation < CA_NAMES_UNRELATED)
            merits[AGREEING] += other->annotations * (relation == CA_NAMES_EQUAL ? 2 : 1);
        if (relation == CA_NAMES_EQUAL || relation == CA_NAMES_INSIDE)
            merits[COVERED] += other->annotations;
    }
    merits[NOT_BROAD] = !self->is_broad[own->largest];
    merits[SPELT_OUT] = !traits.is_abbreviated;
    merits[UNNUMBERED] = traits.is_silent || !traits.is_numbered;
    merits[CARRIERS] = own->annotations;
    merits[CELLS] = own->cells;
}

/* The annotation that a node, which must have one, is named after. */
static int64_t namesake(const namer *self, int32_t node) {
    const int32_t count = list_candidates(self, node);
    int64_t best = 0, highest[MERITS] = {-1};
    for (int32_t at = 0; count > 1 && at < count; at++) {
        int64_t merits[MERITS] = {0};
        find_merits(self, count, &self->candidates[at], merits);
        int merit = 0;
        while (merit + 1 < MERITS && merits[merit] == highest[merit])
            merit++;
        if (merits[merit] > highest[merit]) {
            memcpy(highest, merits, sizeof merits);
            best = at;
        }
    }
    return self->candidates[best].largest;
}

ca_status ca_tree_labels(ca_arena *arena, const ca_tree *tree, ca_names *labels) {
    CA_ARENA(scratch, arena->error);
    namer self;
    CA_TRY(namer_new(&scratch, tree, &self));
    CA_NEW(arena, labels->items, labels->count = tree->nodes);
    for (int32_t node = 0; node < tree->nodes; node++)
        labels->items[node] = ca_outline_member_count(&self.outline, node)
                                  ? tree->annotations[namesake(&self, node)].label
                                  : "";
    return CA_OK;
}

typedef enum { ID, NAME } given_text;

/* Each node's as a lineage, or else that of its first annotation that has one. */
static void find_given(const ca_tree *tree, given_text kind, const char **texts) {
    const char *const *given = kind == ID ? tree->given_ids : tree->given_names;
    for (int32_t node = 1; tree->lineages && node < tree->nodes; node++)
        texts[node] = kind == ID ? tree->lineages[node].id : tree->lineages[node].name;
    for (int32_t at = 0; given && at < tree->annotation_count; at++)
        if (given[at] && !texts[tree->node_of[at]])
            texts[tree->node_of[at]] = given[at];
}

static ca_status drop_shared(int32_t nodes, const char **texts, ca_error *error) {
    CA_ARENA(scratch, error);
    ca_dictionary *seen;
    int32_t *uses;
    CA_TRY(ca_dictionary_new(&scratch, &seen));
    CA_NEW(&scratch, uses, nodes + 1);
    uses[ca_dictionary_add(seen, CA_ROOT_NAME)] = 1;
    for (int32_t node = 1; node < nodes; node++)
        if (texts[node])
            uses[ca_dictionary_add(seen, texts[node])]++;
    for (int32_t node = 1; node < nodes; node++)
        if (texts[node] && uses[ca_dictionary_find(seen, texts[node])] > 1)
            texts[node] = NULL;
    return CA_OK;
}

static guint64 later_number(const char *id, guint64 last) {
    if (id && *id == 'n')
        g_ascii_string_to_unsigned(id + 1, 10, last, INT64_MAX, &last, NULL);
    return last;
}

static ca_status number_nodes(ca_arena *arena, const ca_tree *tree, const char **ids) {
    guint64 last = 0;
    find_given(tree, ID, ids);
    for (int32_t node = 1; node < tree->nodes; node++)
        last = later_number(ids[node], last);
    for (int32_t at = 0; tree->given_ids && at < tree->annotation_count; at++)
        last = later_number(tree->given_ids[at], last);
    CA_TRY(drop_shared(tree->nodes, ids, arena->error));
    ids[CA_ROOT] = CA_ROOT_NAME;
    for (int32_t node = 1; node < tree->nodes; node++)
        if (!ids[node])
            CA_FORMAT(arena, ids[node], "n%" G_GUINT64_FORMAT, ++last);
    return CA_OK;
}

/* What a node would be called, and what tells it from another that would be called the same. */
static ca_annotation claim_of(const namer *self, const char *id, int32_t node) {
    const ca_lineage *lineages = self->tree->lineages;
    if (ca_outline_member_count(&self->outline, node))
        return self->tree->annotations[namesake(self, node)];
    return (ca_annotation){.batch = id,
                           .label = lineages && lineages[node].name ? lineages[node].name : id};
}

static ca_status name_nodes(ca_arena *arena, const namer *self, ca_dictionary *taken,
                            const char *const *ids, const char **names) {
    CA_ARENA(scratch, arena->error);
    const ca_tree *tree = self->tree;
    ca_annotation *wanted;
    int64_t *claims;
    CA_NEW(&scratch, wanted, tree->nodes);
    CA_NEW(&scratch, claims, ca_dictionary_names(taken).count + tree->nodes);
    claims[0] = 1;
    find_given(tree, NAME, names);
    CA_TRY(drop_shared(tree->nodes, names, arena->error));
    for (int32_t node = 1; node < tree->nodes; node++) {
        wanted[node] = claim_of(self, ids[node], node);
        claims[ca_dictionary_add(taken, names[node] ? names[node] : wanted[node].label)]++;
    }
    names[CA_ROOT] = CA_ROOT_NAME;
    for (int32_t node = 1; node < tree->nodes; node++) {
        const ca_annotation chosen = wanted[node];
        if (names[node])
            continue;
        if (claims[ca_dictionary_find(taken, chosen.label)] == 1) {
            CA_FORMAT(arena, names[node], "%s", chosen.label);
            continue;
        }
        CA_FORMAT(arena, names[node], "%s (%s)", chosen.label, chosen.batch);
        /* That may be a label in its own right. */
        while (ca_dictionary_find(taken, names[node]) >= 0)
            CA_FORMAT(arena, names[node], "%s (n%d)", names[node], node);
        ca_dictionary_add(taken, names[node]);
    }
    return CA_OK;
}

ca_status ca_tree_names(ca_arena *arena, const ca_tree *tree, ca_names *ids, ca_names *names) {
    ids->count = names->count = tree->nodes;
    CA_NEW(arena, ids->items, tree->nodes);
    CA_NEW(arena, names->items, tree->nodes);
    CA_TRY(number_nodes(arena, tree, ids->items));

    CA_ARENA(scratch, arena->error);
    namer self;
    CA_TRY(namer_new(&scratch, tree, &self));
    return name_nodes(arena, &self, self.labels, ids->items, names->items);
}

ca_status ca_annotation_text(ca_arena *arena, ca_annotation annotation, const char **text) {
    CA_FORMAT(arena, *text, "%s%s%s", annotation.batch, *annotation.batch ? "-" : "",
              annotation.label);
    return CA_OK;
}
