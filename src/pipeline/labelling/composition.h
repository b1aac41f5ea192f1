/* How many cells of each sample have each type, at each level of a model's tree. */
#ifndef CA_PIPELINE_LABELLING_COMPOSITION_H
#define CA_PIPELINE_LABELLING_COMPOSITION_H

#include "pipeline/labelling/labelling.h"

/* Not collective. Writes counts.tsv. */
CA_CHECKED ca_status ca_output_composition(ca_run *run, ca_output *output,
                                           const ca_studies *studies, const ca_groups *samples,
                                           const ca_model *model, const ca_labelling *labelling);

#endif
