/* Weights of the evidence from a file, as tools/label-fit writes it. Not collective. */
#ifndef CA_ANNOTATE_WEIGHTS_FILE_H
#define CA_ANNOTATE_WEIGHTS_FILE_H

#include "base/arena.h"
#include "classify/novelty.h"

/* A table of `formula`, `feature` and `weight`. What it does not list is 0. */
CA_CHECKED ca_status ca_weights_read(const char *path, ca_weights *weights, ca_error *error);

#endif
