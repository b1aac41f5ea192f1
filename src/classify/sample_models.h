/* Which samples are adapted to by themselves, and not as part of their batch. */
#ifndef CA_CLASSIFY_SAMPLE_MODELS_H
#define CA_CLASSIFY_SAMPLE_MODELS_H

#include "classify/batch_models.h"

/*
 * The batches' models, which are fitted, label some cells of each large sample. It gets a model of
 * its own, not yet fitted, if it holds several known types, against which a new one stands out; and
 * if such samples are few, or the batch's model knows fewer of its cells than of the batch's.
 * A batch's model that is left without cells is cleared.
 */
CA_CHECKED ca_status ca_choose_sample_models(const ca_context *context,
                                             const ca_classifier *classifier,
                                             const ca_cell_source *source, ca_batch_models *plan);

#endif
