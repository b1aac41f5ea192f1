/* What outputs say of an ontology. Nothing here is collective. */
#ifndef CA_OUTPUT_TERM_OUTPUTS_H
#define CA_OUTPUT_TERM_OUTPUTS_H

#include "output/outputs.h"
#include "tree/taxonomy.h"
#include "tree/terms.h"

/* An atlas's copy of its ontology. */
#define CA_ONTOLOGY_FILE "ontology.obo"

/* Writes disagreements.tsv. */
CA_CHECKED ca_status ca_output_disagreements(ca_run *run, ca_output *output,
                                             const ca_termed_tree *termed);

CA_CHECKED ca_status ca_output_ontology(ca_run *run, ca_output *output, const char *path);

enum { CA_TERM_COLUMNS = 2 };

/*
 * If the taxonomy has terms, appends the columns `name` and `name`_name: the term of each cell's
 * node, or else of the nearest one above it that has a term.
 */
CA_CHECKED ca_status ca_term_columns(ca_arena *arena, const ca_taxonomy *taxonomy, const char *name,
                                     const int32_t *node_of, int64_t cells, ca_cell_column *columns,
                                     int64_t *count);

#endif
