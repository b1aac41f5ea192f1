/* What their names say about a pair of labels of two batches. Nothing here is collective. */
#ifndef CA_ALIGN_NAME_FEATURES_H
#define CA_ALIGN_NAME_FEATURES_H

#include "align/labelled_cells.h"
#include "align/rules.h"
#include "tree/words.h"

/* Each is 0 or 1, and is about one label's name. To fit is to be equal or inside. */
#define CA_NAME_FEATURE_LIST(F)                                                                    \
    F(EQUAL, "name_equal")         /* it is the other's */                                         \
    F(INSIDE, "name_inside")       /* it is a kind of the other's */                               \
    F(OVERLAP, "name_overlap")     /* they share some words */                                     \
    F(UNRELATED, "name_unrelated") /* they share none */                                           \
    F(DIFFERENT, "name_different") /* they are of different kinds, or opposed */                   \
    F(ELSEWHERE, "name_elsewhere") /* it fits another name of the other's batch */                 \
    F(RIVAL, "name_rival")         /* another name of its batch fits the other's */                \
    F(CHILD, "name_child")         /* another name of its batch is inside the other's */           \
    F(SISTER, "name_sister")       /* it and another of its batch are inside or overlap that */

#define CA_NAME_ENUM(constant, name) CA_NAME_##constant,
typedef enum { CA_NAME_FEATURE_LIST(CA_NAME_ENUM) CA_NAME_FEATURES } ca_name_feature;
#undef CA_NAME_ENUM

/* Wherever this is NULL, names say nothing. */
typedef struct ca_name_evidence ca_name_evidence;

/* `ontology` and `terms` are as for ca_words_new. The rules tell which labels are coarse levels. */
CA_CHECKED ca_status ca_name_evidence_new(ca_arena *arena, const ca_labelled *labelled,
                                          const ca_partners *partners, ca_rules rules,
                                          const ca_ontology *ontology, const int32_t *terms,
                                          ca_name_evidence **names);

/* How one annotation's name stands to another's. Within a batch, names are silent. */
ca_name_relation ca_name_evidence_relate(const ca_name_evidence *names, int32_t a, int32_t b);

/* Whether that is silent beside any other. */
bool ca_name_is_mute(const ca_name_evidence *names, int32_t annotation);

/* Whether an annotation is of its batch's finest level, and its name says anything. */
bool ca_bears_finest_name(const ca_name_evidence *names, int32_t annotation);

/* Whether both are of that level, and either name says anything. */
bool ca_can_exchange_names(const ca_name_evidence *names, int32_t a, int32_t b);

/* From now on, each of two annotations of one batch is taken to bear the other's name. */
void ca_exchange_names(ca_name_evidence *names, int32_t a, int32_t b);

/* As ca_name_evidence_relate, for the names that they are taken to bear. */
ca_name_relation ca_borne_names_relate(const ca_name_evidence *names, int32_t a, int32_t b);

/* Those of a, as seen from b, by the names that they bear. Their batches are partners. */
void ca_name_features(const ca_name_evidence *names, int32_t a, int32_t b,
                      bool features[CA_NAME_FEATURES]);

#endif
