/* How many cells of each sample have each type, at each level of a model's tree. */
#ifndef CA_ANNOTATE_COMPOSITION_H
#define CA_ANNOTATE_COMPOSITION_H

#include "annotate/labelling.h"

/* Not collective. Writes counts.tsv. */
CA_CHECKED ca_status ca_output_composition(ca_run *run, ca_output *output,
                                           const ca_dataset *dataset, const ca_groups *samples,
                                           const ca_model *model, const ca_labelling *labelling);

#endif
