/* The readers of formats other than h5ad. Each fills in a source whose path and error are set. */
#ifndef CA_IO_FORMATS_H
#define CA_IO_FORMATS_H

#include "io/h5.h"
#include "io/source.h"

/* The groups of a 10x HDF5 file that hold a matrix: `matrix` from version 3, or else genomes. */
CA_CHECKED ca_status ca_tenx_h5_groups(ca_arena *arena, ca_h5 file, ca_names *groups);
CA_CHECKED ca_status ca_tenx_h5_open(ca_arena *arena, ca_h5 file, ca_names groups,
                                     const char *layer, ca_source *source);

/* Takes the name of a modality off the source's `layer`. */
CA_CHECKED ca_status ca_h5mu_open(ca_arena *arena, ca_h5 file, ca_source *source);

CA_CHECKED ca_status ca_loom_open(ca_arena *arena, ca_h5 file, ca_source *source);

CA_CHECKED ca_status ca_text_matrix_open(ca_arena *arena, ca_source *source);

/* Makes that the source's one layer, and its state. */
CA_CHECKED ca_status ca_source_set_only_layer(ca_arena *arena, ca_layer layer, ca_source *source);

#endif
