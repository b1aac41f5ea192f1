/* Each label's mean expression, which is taken while the matrix is in memory. */
#ifndef CA_HARMONIZE_LABEL_MEANS_H
#define CA_HARMONIZE_LABEL_MEANS_H

#include "align/markers.h"
#include "expression/expression.h"
#include "harmonize/annotations.h"
#include "preprocess/moments.h"

/* Each annotation's expression. All zeros stands for a run without genes. */
typedef struct {
    ca_names genes, symbols;
    ca_moments moments;
    const bool **measured; /* by annotation: the genes of its batch */
} ca_label_means;

enum { CA_MOST_LABEL_MEANS = 8 << 20 };

/* Whether the profiles of that many genes are small enough to take. */
bool ca_label_means_fit(const ca_annotations *annotations, int64_t genes);

CA_CHECKED ca_status ca_label_means_take(const ca_context *context, ca_arena *arena,
                                         const ca_dataset *dataset,
                                         const ca_annotations *annotations,
                                         const ca_expression *expression, ca_label_means *profiles);

/* They stay the owner's. */
ca_profiles ca_label_profiles(const ca_label_means *means);

#endif
