/* --dry-run: a command goes as far as it can without reading a matrix, and estimates its memory. */
#ifndef CA_EXPRESSION_DRY_RUN_H
#define CA_EXPRESSION_DRY_RUN_H

#include "expression/loading.h"

bool ca_is_dry(const ca_run *run);

/*
 * Collective; called where cells are about to be read, with a plan unless only an embedding is.
 * It does nothing in a real run. In a dry one it makes the estimate the run's result, and then
 * fails, which ends the command and leaves no output.
 */
CA_CHECKED ca_status ca_end_if_dry(ca_run *run, const ca_dataset *dataset,
                                   const ca_load_plan *plan);

/* Whether a command's failure was that end. */
bool ca_dry_run_has_ended(const ca_run *run);

#endif
