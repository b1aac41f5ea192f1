/* What the fuzzers share. They work in the current folder, which tests/fuzz/run makes for each. */
#ifndef CA_FUZZ_SUPPORT_H
#define CA_FUZZ_SUPPORT_H

#include "dataset/dataset.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

void fuzz_write(const char *path, const void *data, size_t size);

/* One rank, with an arena that is empty again at the next call. */
const ca_context *fuzz_context(ca_arena **arena);

/* Opens a data set there, and returns whether that went well. */
bool fuzz_open(const ca_dataset_settings *settings, ca_dataset *dataset);

/* A failure must have a message. Returns whether it went well. */
bool fuzz_check(ca_status status, const ca_error *error);

/* Reads a file's matrix whole and in two parts, which must agree. */
void fuzz_read_matrix(const ca_study_file *file);

/* Writes a.csv and b.csv: cells c1 to c4 and genes G1 to G3, and c3 to c5 and g1 to g3. */
void fuzz_write_studies(void);

#endif
