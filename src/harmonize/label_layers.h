/*
 * Evidence compares batches whose labels part their cells. So each level of a study that has
 * several poses as a batch of its own. Nothing here is collective.
 */
#ifndef CA_HARMONIZE_LABEL_LAYERS_H
#define CA_HARMONIZE_LABEL_LAYERS_H

#include "align/evidence.h"
#include "comm/sample.h"
#include "harmonize/annotations.h"

typedef struct {
    ca_labelled labelled, finest; /* all layers, and the finest alone */
    ca_sample sample, finest_sample;
    int32_t *stands_for; /* each of its annotations' own, or -1 for a repeat */
} ca_label_layers;

/* Samples each layer's labels with the key. The finest layers come first, numbered as the batches.
 */
CA_CHECKED ca_status ca_label_layers_new(ca_arena *arena, uint64_t key, const ca_dataset *dataset,
                                         const ca_annotations *annotations, int64_t most_cells,
                                         ca_label_layers *layers);

/*
 * Turns the evidence of all layers into that of the annotations. What the finest layers say of each
 * other comes from `finest`, their evidence alone, so that coarse labels only add to it.
 */
CA_CHECKED ca_status ca_label_layers_fold(ca_arena *arena, const ca_label_layers *layers,
                                          const ca_labelled *labelled, ca_evidence finest,
                                          ca_evidence *evidence);

#endif
