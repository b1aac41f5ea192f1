/* The report.html of a tree. */
#ifndef CA_HARMONIZE_REPORT_TREE_H
#define CA_HARMONIZE_REPORT_TREE_H

#include "harmonize/harmonizing.h"

/* Only rank 0 needs the markers, which are NULL in a run without genes. */
CA_CHECKED ca_status ca_output_tree_report(ca_run *run, ca_output *output,
                                           const ca_harmonized *result,
                                           const ca_node_markers *markers);

#endif
