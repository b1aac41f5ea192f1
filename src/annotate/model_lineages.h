/* Lineages for a model whose reference has none, so that an unsure cell has a node to go to. */
#ifndef CA_ANNOTATE_MODEL_LINEAGES_H
#define CA_ANNOTATE_MODEL_LINEAGES_H

#include "dataset/placement.h"
#include "harmonize/lineages.h"
#include "io/model.h"
#include "runtime/command.h"

/*
 * Not collective; every rank finds the same nodes. Does nothing unless the placement is flat. The
 * model's nodes keep their numbers and ids, and the lineages follow them.
 */
CA_CHECKED ca_status ca_model_add_lineages(ca_run *run, const ca_placement *placement,
                                           ca_model *model);

#endif
