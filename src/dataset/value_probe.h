/* What the genes of a few cells show of a layer's values. Nothing here is collective. */
#ifndef CA_DATASET_VALUE_PROBE_H
#define CA_DATASET_VALUE_PROBE_H

#include "io/source.h"
#include "preprocess/value_kinds.h"

/* Each of a few stretches of the file is judged by itself, as it may be a batch. */
typedef struct {
    bool has_negative, has_guess, has_logarithms;
    bool has_only_counts; /* whole numbers, of which some are above 1 */
    uint64_t pattern;     /* a hash of where the values are not 0 */
} ca_value_probe;

CA_CHECKED ca_status ca_probe_values(ca_device *device, const ca_layer *layer, int64_t cells,
                                     ca_value_probe *probe);

/* Whether the genes have been scaled, without centring, in the cells that are marked. */
CA_CHECKED ca_status ca_probe_scaling(const ca_layer *layer, const bool *is_marked, int64_t cells,
                                      ca_error *error, bool *is_scaled);

#endif
