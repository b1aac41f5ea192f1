/*
 * Evidence compares batches whose labels part their cells. So each level of a study that has
 * several poses as a batch of its own.
 */
#include "base/order.h"
#include "harmonize/annotations.h"
#include "harmonize/build_tree.h"

#include <math.h>
#include <string.h>

typedef struct {
    const ca_dataset *dataset;
    const ca_annotations *annotations;
    ca_label_layers *layers;
    ca_tally tally;
    int32_t *annotation_of; /* by label */
    int32_t *group_of;      /* each cell's annotation in the present level, or -1 */
    int32_t *study_of_layer;
} layering;

/* Adds the layer of a batch that lies `height` levels above its finest, if it has one. */
static void add_layer(layering *self, int64_t batch, int64_t height) {
    const ca_annotations *annotations = self->annotations;
    const int64_t depth = annotations->levels[batch] - 1 - height;
    if (depth < 0)
        return;
    ca_annotations_by_label(annotations, batch, self->annotation_of);
    for (int64_t at = annotations->cell_starts[batch]; at < annotations->cell_starts[batch + 1];
         at++) {
        const int64_t cell = annotations->cells[at];
        const int32_t label = ca_path_label(&self->dataset->paths, cell, depth);
        if (label < 0)
            continue;
        const int32_t found =
            ca_tally_cell(&self->tally, self->dataset->batches.items[batch], label);
        self->layers->stands_for[found] = self->annotation_of[label];
        if (annotations->fitted[cell] >= 0)
            self->group_of[cell] = found;
    }
    self->study_of_layer[self->tally.labelled.batches] = (int32_t)batch;
    ca_tally_next(&self->tally);
}

/* A level's sample has all groups so far, of which those of the earlier levels are empty. */
static ca_status append_sample(ca_arena *arena, const ca_sample *level, ca_sample *all) {
    int64_t *cells;
    CA_NEW_UNSET(arena, cells, all->count + level->count);
    for (int64_t at = 0; at < all->count + level->count; at++)
        cells[at] = at < all->count ? all->cells[at] : level->cells[at - all->count];
    for (; all->groups < level->groups; all->groups++)
        all->starts[all->groups + 1] = all->count + level->starts[all->groups + 1];
    all->cells = cells;
    all->count += level->count;
    return CA_OK;
}

/* A label that is in several layers speaks from the one where it has most cells. */
static ca_status silence_repeats(const layering *self, ca_error *error) {
    CA_ARENA(scratch, error);
    int32_t *speaker, *stands_for = self->layers->stands_for; /* from 1 */
    CA_NEW(&scratch, speaker, self->annotations->labelled.count);
    for (int32_t at = 0; at < self->layers->labelled.count; at++) {
        int32_t *best = &speaker[stands_for[at]];
        if (*best && self->tally.list[*best - 1].cells >= self->tally.list[at].cells) {
            stands_for[at] = -1;
            continue;
        }
        if (*best)
            stands_for[*best - 1] = -1;
        *best = at + 1;
    }
    return CA_OK;
}

/* A label's expression is that of the finest labels of its sampled cells, pooled. */
static ca_status pool_profiles(ca_arena *arena, const ca_annotations *annotations,
                               ca_label_layers *layers) {
    CA_ARENA(scratch, arena->error);
    const ca_profiles *finest = &annotations->labelled.profiles;
    const int64_t genes = finest->genes, *starts = layers->sample.starts;
    int64_t *cells, *tally;
    double *means, *variances;
    const bool **measured;
    CA_NEW(arena, cells, layers->labelled.count);
    CA_NEW(arena, means, layers->labelled.count * genes);
    CA_NEW(arena, variances, layers->labelled.count * genes);
    CA_NEW(&scratch, tally, annotations->labelled.count);
    CA_NEW(arena, measured, layers->labelled.count);
    for (int32_t label = 0; label < layers->labelled.count && genes; label++)
        measured[label] = finest->measured[layers->stands_for[label]];
    layers->labelled.profiles = (ca_profiles){genes, cells, means, variances, measured};
    for (int32_t label = 0; label < layers->labelled.count && genes; label++) {
        for (int64_t row = starts[label]; row < starts[label + 1]; row++)
            tally[annotations->fitted[layers->sample.cells[row]]]++;
        for (int64_t row = starts[label]; row < starts[label + 1]; row++) {
            const int32_t part = annotations->fitted[layers->sample.cells[row]];
            if (!tally[part])
                continue;
            const double share = (double)tally[part] / (double)(starts[label + 1] - starts[label]);
            for (int64_t gene = 0, at = part * genes; gene < genes; gene++, at++) {
                means[gene] += share * finest->means[at];
                variances[gene] +=
                    share * (finest->variances[at] + finest->means[at] * finest->means[at]);
            }
            cells[label] += finest->cells[part];
            tally[part] = 0;
        }
        for (int64_t gene = 0; gene < genes; gene++)
            variances[gene] = fmax(0, variances[gene] - means[gene] * means[gene]);
        means += genes;
        variances += genes;
    }
    return CA_OK;
}

/* Layers are partners if their studies are. */
static ca_status find_partners(ca_arena *arena, const ca_partners *studies, const int32_t *study_of,
                               ca_labelled *layers) {
    CA_ARENA(scratch, arena->error);
    g_autoptr(GArray) pairs = g_array_new(false, false, sizeof(int32_t[2]));
    int64_t *starts, *by_study;
    CA_TRY(ca_list_by_group(&scratch, study_of, layers->batches, studies->studies, &starts,
                            &by_study));
    for (int32_t layer = 0; layer < layers->batches; layer++)
        for (int64_t at = studies->starts[study_of[layer]];
             at < studies->starts[study_of[layer] + 1]; at++)
            for (int64_t other = starts[studies->items[at]]; other < starts[studies->items[at] + 1];
                 other++)
                g_array_append_vals(pairs, (int32_t[]){layer, (int32_t)by_study[other]}, 1);
    return ca_partners_of_pairs(arena, layers->batches, pairs, &layers->wanted.partners);
}

ca_status ca_label_layers_new(ca_arena *arena, uint64_t key, const ca_dataset *dataset,
                              const ca_annotations *annotations, int64_t most_cells,
                              ca_label_layers *layers) {
    CA_ARENA(scratch, arena->error);
    const ca_labelled *own = &annotations->labelled;
    const int64_t cells = dataset->cells.total, most = own->count * dataset->levels;
    layering self = {dataset, annotations, .layers = layers};
    CA_TRY(ca_tally_new(arena, dataset->labels, own->batches * dataset->levels, most, &self.tally));
    self.tally.labelled.most_cells = most_cells;
    self.tally.labelled.is_embedding_given = own->is_embedding_given;
    *layers = (ca_label_layers){0};
    CA_NEW(arena, layers->stands_for, most);
    CA_NEW(arena, layers->sample.starts, most + 1);
    CA_NEW(&scratch, self.annotation_of, dataset->labels.count);
    CA_NEW_UNSET(&scratch, self.group_of, cells);
    CA_NEW_UNSET(&scratch, self.study_of_layer, own->batches * dataset->levels);
    for (int64_t height = 0; height < dataset->levels; height++) {
        ca_sample level;
        memset(self.group_of, -1, (size_t)cells * sizeof *self.group_of);
        for (int64_t batch = 0; batch < own->batches; batch++)
            add_layer(&self, batch, height);
        layers->labelled = self.tally.labelled;
        CA_TRY(ca_sample_groups(&scratch, key, self.group_of, cells, layers->labelled.count,
                                most_cells, &level));
        CA_TRY(append_sample(arena, &level, &layers->sample));
        layers->labelled.starts = layers->sample.starts;
        if (height == 0) {
            layers->finest = layers->labelled;
            layers->finest_sample = layers->sample;
        }
    }
    CA_TRY(pool_profiles(arena, annotations, layers));
    layers->labelled.compared = layers->finest.count;
    layers->finest.profiles = layers->labelled.profiles;
    int32_t *study_of;
    CA_NEW_UNSET(arena, study_of, layers->labelled.count);
    for (int32_t at = 0; at < layers->labelled.count; at++)
        study_of[at] = own->batch_of[layers->stands_for[at]];
    layers->finest.wanted = own->wanted;
    layers->finest.wanted.study_of = study_of;
    layers->labelled.wanted = layers->finest.wanted;
    CA_TRY(find_partners(arena, &own->wanted.partners, self.study_of_layer, &layers->labelled));
    return silence_repeats(&self, arena->error);
}

ca_status ca_label_layers_fold(ca_arena *arena, const ca_label_layers *layers,
                               const ca_labelled *labelled, ca_evidence finest,
                               ca_evidence *evidence) {
    const ca_evidence all = *evidence;
    CA_NEW_UNSET(arena, evidence->pairs, finest.count + all.count);
    evidence->count = 0;
    for (int64_t at = 0; at < finest.count + all.count; at++) {
        ca_label_pair pair = at < finest.count ? finest.pairs[at] : all.pairs[at - finest.count];
        int32_t *ends = pair.annotations;
        ends[0] = layers->stands_for[ends[0]];
        ends[1] = layers->stands_for[ends[1]];
        if (ends[0] >= 0 && ends[1] >= 0 &&
            (pair.kind == CA_IN_ONE_BATCH ||
             labelled->batch_of[ends[0]] != labelled->batch_of[ends[1]]))
            evidence->pairs[evidence->count++] = pair;
    }
    return CA_OK;
}
