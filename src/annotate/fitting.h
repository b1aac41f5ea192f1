/* The stage that fits a model to studies that are open. */
#ifndef CA_ANNOTATE_FITTING_H
#define CA_ANNOTATE_FITTING_H

#include "dataset/placement.h"
#include "expression/expression.h"
#include "harmonize/lineages.h"
#include "io/model.h"
#include "output/cells.h"
#include "runtime/command.h"

/* A command that fits has this group, and those of the swarm, of lineages and of expression. */
extern const ca_option_group ca_fitting_options;

/*
 * Fits by the run's options, and reports to its record. The model is in the run's arena. Its types
 * are the deepest nodes that have cells, and any node many of whose cells fit none below it. The
 * matrix is cut down to the model's screened genes or, if it was read only to fit and no
 * `out_of_fold` is wanted, freed.
 *
 * Unless it is NULL, `out_of_fold` gets this rank's cells by types: probabilities from
 * discriminants that did not see the cell, or zeros for one that took no part.
 */
CA_CHECKED ca_status ca_model_fit(ca_run *run, const ca_dataset *dataset,
                                  const ca_expression *expression, const ca_placement *placement,
                                  ca_model *model, float **out_of_fold);

int64_t ca_discriminant_genes(const ca_run *run);

#endif
