#include "tree/misnamed.h"

/* What names claim, where they claim anything. */
static bool find_claim(ca_name_relation by_names, ca_relation *claim) {
    *claim = by_names == CA_NAMES_EQUAL    ? CA_SAME
             : by_names == CA_NAMES_INSIDE ? CA_INSIDE
             : by_names == CA_NAMES_AROUND ? CA_AROUND
                                           : CA_APART;
    return *claim != CA_APART || by_names == CA_NAMES_DIFFERENT;
}

bool ca_names_are_overruled(ca_name_relation by_names, const ca_tree *tree, int32_t a, int32_t b) {
    ca_relation claim;
    return find_claim(by_names, &claim) &&
           (claim == CA_APART) != (ca_tree_relation(tree, a, b) == CA_APART);
}

typedef struct {
    const ca_tree *tree;
    const ca_words *words;
    const int32_t *batch_of;
    int32_t *open; /* each annotation's disagreements that are laid on neither side yet */
} disagreements;

static bool disagree(const disagreements *self, int32_t a, int32_t b) {
    return self->batch_of[a] != self->batch_of[b] &&
           ca_names_are_overruled(ca_words_relate(self->words, a, b), self->tree, a, b);
}

static int32_t find_worst(const disagreements *self) {
    const ca_annotation *annotations = self->tree->annotations;
    int32_t worst = 0;
    for (int32_t at = 1; at < self->tree->annotation_count; at++)
        if (self->open[at] != self->open[worst] ? self->open[at] > self->open[worst]
                                                : annotations[at].cells < annotations[worst].cells)
            worst = at;
    return self->open[worst] ? worst : -1;
}

static ca_misnamed blame(const disagreements *self, int32_t worst) {
    ca_misnamed found = {worst, -1, .count = self->open[worst]};
    self->open[worst] = 0;
    for (int32_t other = 0; other < self->tree->annotation_count; other++) {
        if (!self->open[other] || !disagree(self, worst, other))
            continue;
        ca_relation claim;
        find_claim(ca_words_relate(self->words, worst, other), &claim);
        if (found.other < 0 || claim < found.by_names) {
            found.other = other;
            found.by_names = claim;
        }
        self->open[other]--;
    }
    return found;
}

ca_status ca_find_misnamed(ca_arena *arena, const ca_tree *tree, const ca_words *words,
                           const int32_t *batch_of, ca_misnamed **found, int32_t *count) {
    CA_ARENA(scratch, arena->error);
    disagreements self = {tree, words, .batch_of = batch_of};
    CA_NEW(&scratch, self.open, tree->annotation_count + 1);
    CA_NEW(arena, *found, tree->annotation_count);
    int32_t *open = self.open;
#pragma omp parallel for schedule(dynamic, 64) reduction(+ : open[:tree->annotation_count + 1])
    for (int32_t a = 0; a < tree->annotation_count; a++)
        for (int32_t b = ca_words_claim_nothing(words, a) ? a : 0; b < a; b++)
            if (disagree(&self, a, b)) {
                open[a]++;
                open[b]++;
            }
    *count = 0;
    for (int32_t worst; (worst = find_worst(&self)) >= 0;)
        (*found)[(*count)++] = blame(&self, worst);
    return CA_OK;
}
