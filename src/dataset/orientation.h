/* Decides whether the cells of a matrix in text are its rows or its columns. Not collective. */
#ifndef CA_DATASET_ORIENTATION_H
#define CA_DATASET_ORIENTATION_H

#include "dataset/dataset.h"

/* Orients every source that needs it, or says that it cannot tell. `known_genes` may be empty. */
CA_CHECKED ca_status ca_dataset_orient(ca_run *run, ca_names known_genes, ca_dataset *dataset);

#endif
