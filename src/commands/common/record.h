/* What each stage found, as its part of run.json. Nothing here is collective. */
#ifndef CA_COMMANDS_COMMON_RECORD_H
#define CA_COMMANDS_COMMON_RECORD_H

#include "annotate/annotate.h"
#include "annotate/train.h"
#include "harmonize/harmonize.h"
#include "io/json.h"

void ca_record_dataset(json_t *record, const ca_dataset *dataset);

/* After its data set, for an expression that was joined or read on a model's genes. */
void ca_record_expression(json_t *record, const ca_dataset *dataset,
                          const ca_expression *expression);

/* Terms that are NULL or all zeros add nothing. */
void ca_record_terms(json_t *record, const ca_label_terms *terms);

/* The caller owns it. */
json_t *ca_values_json(const ca_dataset *dataset, const ca_detected_values *detected);

/* `joined` is all zeros if no matrix was read. */
void ca_record_embedding(json_t *record, const ca_embed_settings *settings,
                         const ca_dataset *dataset, const ca_expression *joined,
                         const ca_embedding *embedding);
void ca_record_harmonized(json_t *record, const ca_harmonized *result);

/* Each adds any expression that was read for it, and so comes after its data set. */
void ca_record_training(json_t *record, const ca_dataset *dataset, const ca_training *training);
CA_CHECKED ca_status ca_record_annotated(json_t *record, const ca_annotated *annotated,
                                         ca_error *error);

#endif
