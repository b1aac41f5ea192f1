/* One label for each of the user's clusters. */
#ifndef CA_ANNOTATE_CONSENSUS_H
#define CA_ANNOTATE_CONSENSUS_H

#include "dataset/dataset.h"
#include "output/cells.h"
#include "runtime/command.h"
#include "tree/taxonomy.h"

enum { CA_CONSENSUS_COLUMNS = 2 };

/* Each cell's node, and what to call the nodes. */
typedef struct {
    const ca_taxonomy *taxonomy;
    ca_names names;
    const int32_t *node_of;
} ca_cell_nodes;

/* Not collective. Fills in the cells' columns, in the run's arena; rank 0 writes clusters.tsv. */
CA_CHECKED ca_status ca_output_consensus(ca_run *run, ca_output *output, const ca_dataset *dataset,
                                         const ca_groups *clusters, ca_cell_nodes nodes,
                                         ca_cell_column columns[CA_CONSENSUS_COLUMNS]);

#endif
