/* How firmly each annotation holds its place. */
/*
 * Resampling cells would miss most errors, which come from the types and the platforms rather than
 * from the sample. So the gains themselves are perturbed (Papandreou and Yuille 2011), and by noise
 * that the pairs between two nodes share, since their evidence tends to be wrong together.
 */

#include "align/settings.h"
#include "align/tree_search.h"
#include "base/random.h"
#include "tree/tree.h"

#include <omp.h>

enum { MOST_THREADS = 8 }; /* each has a copy of the ties */

/* Nearly normal: the sum of four uniform draws. */
static double draw(uint64_t key, int32_t first, int32_t second) {
    const uint64_t bits = ca_random(key, (uint64_t)first << 32 | (uint64_t)second);
    const uint64_t sum =
        (bits & 0xffff) + (bits >> 16 & 0xffff) + (bits >> 32 & 0xffff) + (bits >> 48);
    return ((double)sum / 0xffff - 2) * sqrt(3);
}

/* The noise in the evidence that all of a is in b. */
static int64_t noise_within(const ca_tree *tree, const double *noises, const uint64_t *keys,
                            int32_t a, int32_t b) {
    const int32_t own = tree->node_of[a], other = tree->node_of[b];
    const double noise = noises[a] * draw(keys[0], a, other) + noises[b] * draw(keys[1], own, b);
    const double shared = own == other ? 0 : draw(keys[2], own, other);
    return (int64_t)(CA_GAIN_UNIT * (noise + ca_align_defaults.support.shared_noise * shared));
}

static void perturb(const ca_gains *gains, const ca_tree *tree, const double *noises, uint64_t key,
                    ca_tie *ties) {
    const uint64_t keys[] = {ca_random(key, 0), ca_random(key, 1), ca_random(key, 2)};
    for (int64_t at = 0; at < gains->starts[gains->count]; at++) {
        ca_tie *tie = &ties[at];
        *tie = gains->ties[at];
        const int64_t inside = noise_within(tree, noises, keys, tie->a, tie->b);
        const int64_t around = noise_within(tree, noises, keys, tie->b, tie->a);
        tie->gains[CA_SAME] += inside + around;
        tie->gains[CA_INSIDE] += inside;
        tie->gains[CA_AROUND] += around;
    }
}

/* Those that an annotation was compared with in its own node, and then in its parent. */
typedef struct {
    int64_t *starts;
    int32_t *items;
} witnesses;

static ca_status find_witnesses(ca_arena *arena, const ca_tree *tree, const ca_outline *outline,
                                const ca_met_batches *met, witnesses *found) {
    CA_ARENA(scratch, arena->error);
    g_autoptr(GArray) all = g_array_new(false, false, sizeof(int32_t));
    int32_t *seen_by; /* each batch's latest annotation to have met it */
    CA_NEW(arena, found->starts, (int64_t)tree->annotation_count + 1);
    CA_NEW_NONE(&scratch, seen_by, met ? met->partners.studies : 0);
    for (int32_t at = 0; at < tree->annotation_count; found->starts[++at] = all->len) {
        const int64_t *range = met ? met->partners.starts + met->batch_of[at] : (int64_t[]){0, 0};
        for (int64_t place = range[0]; place < range[1]; place++)
            seen_by[met->partners.items[place]] = at;
        const int32_t nodes[] = {tree->node_of[at], tree->parent[tree->node_of[at]]};
        for (const int32_t *node = nodes; node < nodes + 2; node++)
            for (int64_t place = outline->starts[*node]; place < outline->starts[*node + 1];
                 place++) {
                const int32_t other = (int32_t)outline->members[place];
                if (other != at && (!met || seen_by[met->batch_of[other]] == at))
                    g_array_append_val(all, other);
            }
    }
    CA_NEW_COPY(arena, found->items, all->data, all->len);
    return CA_OK;
}

static bool holds_place(const ca_tree *tree, const witnesses *all, const ca_movable_tree *movable,
                        int32_t annotation) {
    const ca_tree other = {.node_of = movable->node_of, .parent = movable->parent};
    const int64_t *range = all->starts + annotation;
    const int32_t node = tree->node_of[annotation], now = movable->node_of[annotation];
    if (range[0] == range[1] && tree->parent[node] == CA_ROOT)
        return movable->parent[now] == CA_ROOT && movable->size[now] == 1;
    for (const int32_t *witness = all->items + range[0]; witness < all->items + range[1]; witness++)
        if (tree->node_of[*witness] == node
                ? movable->node_of[*witness] != now
                : ca_tree_relation(&other, annotation, *witness) != CA_INSIDE)
            return false;
    return true;
}

/* The cells that would speak for a frozen annotation's other places were not compared again. */
static void find_runners_up(ca_movable_tree *movable, const ca_outline *outline, const bool *frozen,
                            ca_tree *tree) {
    for (int32_t at = 0; at < tree->annotation_count; at++) {
        const ca_place place = ca_moves_runner_up(movable, at);
        ca_standing *standing = &tree->standings[at];
        standing->runner_up = place.relation;
        standing->rival =
            place.node > CA_ROOT ? (int32_t)outline->members[outline->starts[place.node]] : -1;
        const bool allowed = !frozen[at] && place.node >= 0 && place.gain > -CA_GAIN_OF_RULE / 2;
        standing->margin = allowed ? (double)-place.gain / CA_GAIN_UNIT : NAN;
    }
}

static ca_status share_grounds(ca_comm *comm, ca_arena *arena, const ca_met_batches *met,
                               ca_grounds *grounds, ca_tree *tree) {
    const int32_t count = tree->annotation_count;
    CA_TRY(ca_comm_broadcast(comm, &tree->nodes, sizeof tree->nodes, 0));
    CA_TRY(ca_comm_broadcast(comm, &grounds->resamplings, sizeof grounds->resamplings, 0));
    CA_COMM_SHARE(comm, arena, tree->parent, tree->nodes, 0);
    CA_COMM_SHARE(comm, arena, tree->node_of, count, 0);
    CA_COMM_SHARE(comm, arena, grounds->frozen, count, 0);
    if (comm->rank != 0)
        CA_NEW(arena, grounds->gains, 1 + grounds->resamplings);
    for (ca_gains *gains = grounds->gains; gains <= grounds->gains + grounds->resamplings;
         gains++) {
        gains->count = count;
        gains->met = met;
        CA_TRY(ca_comm_broadcast(comm, &gains->strangers, sizeof gains->strangers, 0));
        CA_COMM_SHARE(comm, arena, gains->starts, count + 1, 0);
        CA_COMM_SHARE(comm, arena, gains->ties, gains->starts[count], 0);
    }
    return CA_OK;
}

static int rounds_for(const ca_tree *tree) {
    const ca_align_settings *settings = &ca_align_defaults;
    return CLAMP(settings->support.most_work / (tree->annotation_count + 1),
                 settings->support.least_rounds, settings->support.rounds);
}

/* One thread's searches. */
typedef struct {
    ca_gains noisy;
    ca_movable_tree tree;
    int32_t *list;
} trial;

static ca_status trial_new(ca_arena *arena, ca_grounds grounds, const ca_tree *tree, trial *own) {
    int64_t most_ties = 0;
    for (int at = 0; at <= grounds.resamplings; at++)
        most_ties = ca_max(most_ties, grounds.gains[at].starts[tree->annotation_count]);
    own->noisy = *grounds.gains;
    CA_NEW_UNSET(arena, own->noisy.ties, most_ties);
    CA_NEW_UNSET(arena, own->list, tree->annotation_count);
    return ca_moves_new(arena, &own->noisy, tree, &own->tree);
}

/* Counts this rank's searches in which each annotation holds its place. */
static ca_status count_held(const ca_comm *comm, ca_grounds grounds, uint64_t key,
                            const ca_tree *tree, const ca_outline *outline, int32_t *held) {
    CA_ARENA(scratch, comm->error);
    const int threads = (int)ca_min(MOST_THREADS, omp_get_max_threads());
    const int rounds = rounds_for(tree);
    const int passes = MAX(ca_align_defaults.support.least_passes,
                           ca_align_defaults.support.pass_work / (tree->annotation_count + 1));
    trial trials[MOST_THREADS];
    witnesses seen;
    double *noises;
    CA_NEW_UNSET(&scratch, noises, tree->annotation_count);
    for (int32_t at = 0; at < tree->annotation_count; at++) {
        const double cells = (double)ca_max(1, tree->annotations[at].cells);
        noises[at] = ca_align_defaults.support.own_noise *
                     sqrt(1 + ca_align_defaults.support.few_cells / cells);
    }
    CA_TRY(find_witnesses(&scratch, tree, outline, grounds.gains->met, &seen));
    for (int thread = 0; thread < threads; thread++)
        CA_TRY(trial_new(&scratch, grounds, tree, &trials[thread]));
#pragma omp parallel for schedule(dynamic) num_threads(threads)
    for (int round = comm->rank; round < rounds; round += comm->ranks) {
        trial *own = &trials[omp_get_thread_num()];
        const ca_gains *gains =
            grounds.gains + (grounds.resamplings ? 1 + round % grounds.resamplings : 0);
        own->noisy.starts = gains->starts;
        perturb(gains, tree, noises, ca_random(key, (uint64_t)round), own->noisy.ties);
        ca_search_climb(&own->tree, grounds.frozen, passes, own->list);
        for (int32_t at = 0; at < tree->annotation_count; at++)
            if (holds_place(tree, &seen, &own->tree, at)) {
#pragma omp atomic
                held[at]++;
            }
        ca_moves_undo(&own->tree);
    }
    return CA_OK;
}

ca_status ca_find_support(ca_comm *comm, ca_grounds grounds, const ca_met_batches *met,
                          uint64_t key, ca_tree *tree) {
    CA_ARENA(scratch, comm->error);
    ca_tree shared = *tree;
    ca_movable_tree found;
    ca_outline outline;
    int32_t *held;
    CA_NEW(&scratch, held, tree->annotation_count);
    CA_TRY(share_grounds(comm, &scratch, met, &grounds, &shared));
    CA_TRY(ca_outline_new(&scratch, &shared, NULL, &outline));
    CA_TRY(count_held(comm, grounds, key, &shared, &outline, held));
    CA_TRY(ca_comm_all(comm, CA_SUM, held, tree->annotation_count));
    if (comm->rank != 0)
        return CA_OK;
    for (int32_t at = 0; at < tree->annotation_count; at++) {
        const double before =
            grounds.frozen[at] && tree->given_supports ? tree->given_supports[at] : 1;
        tree->standings[at].support = fmin(before, (double)held[at] / rounds_for(tree));
    }
    CA_TRY(ca_moves_new(&scratch, grounds.gains, tree, &found));
    find_runners_up(&found, &outline, grounds.frozen, tree);
    return CA_OK;
}
