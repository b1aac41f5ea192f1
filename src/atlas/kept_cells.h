/*
 * An atlas's reference.h5ad, which lets `graft` do without the old input files. It lists every
 * cell with its batch and label, and has the counts of a sample of each annotation's.
 */
#ifndef CA_ATLAS_KEPT_CELLS_H
#define CA_ATLAS_KEPT_CELLS_H

#include "harmonize/harmonizing.h"

#define CA_KEPT_FILE "reference.h5ad"
#define CA_KEPT_DONOR "donor"
#define CA_KEPT_STRATUM "group"
#define CA_KEPT_COLUMN "kept"
#define CA_KEPT_VALUE "yes"
#define CA_KEPT_LEVEL "label_level" /* and a number from 1, for the levels above `label` */

/* Without genes, `expression` is NULL. An embedding that the user gave is stored under its key. */
CA_CHECKED ca_status ca_output_kept_cells(ca_run *run, ca_output *output,
                                          const ca_harmonized *atlas,
                                          const ca_expression *expression, int64_t most_cells);

#endif
