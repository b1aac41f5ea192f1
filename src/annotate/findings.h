/* The findings that run.json and report.html share, as JSON. Nothing here is collective. */
#ifndef CA_ANNOTATE_FINDINGS_H
#define CA_ANNOTATE_FINDINGS_H

#include "annotate/evaluate.h"

#include <jansson.h>

/* Sets "shifts": the types that had moved most from the reference, with their genes. */
CA_CHECKED ca_status ca_json_set_shifts(json_t *object, const ca_annotated *annotated,
                                        ca_error *error);

/* Sets nothing for verdicts that are all zeros. */
CA_CHECKED ca_status ca_json_set_verdicts(json_t *object, const char *key,
                                          const ca_verdicts *verdicts, ca_error *error);

/* The metrics, each label's scores, the shares of the reasons and the verdicts. */
CA_CHECKED ca_status ca_json_set_scores(json_t *object, const char *key,
                                        const ca_evaluation *evaluation, bool with_matrix,
                                        ca_error *error);

#endif
