/* Decides whether the cells of a matrix in text are its rows or its columns. Not collective. */
#ifndef CA_PIPELINE_STUDIES_ORIENTATION_H
#define CA_PIPELINE_STUDIES_ORIENTATION_H

#include "pipeline/studies/studies.h"

/* Orients every source that needs it, or says that it cannot tell. `known_genes` may be empty. */
CA_CHECKED ca_status ca_studies_orient(ca_run *run, ca_names known_genes, ca_studies *studies);

#endif
