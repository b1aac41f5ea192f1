/*
 * Many types are labelled in two steps, so that a cell is never compared with all of them. Like
 * types form families. The model's discriminant, with its adapting and its evidence, chooses among
 * the families. Each family then has a discriminant of its own, on genes that part its types.
 */
#ifndef CA_CLASSIFY_FAMILIES_H
#define CA_CLASSIFY_FAMILIES_H

#include "classify/probabilities.h"
#include "classify/profiles.h"

/* With more types than the first, a model has families. */
enum { CA_MOST_FLAT_TYPES = 256, CA_MOST_TYPES = 50000 };

/* About how many cells a rank holds a second time, to fit some families. */
enum { CA_GATHERED_AT_ONCE = 1 << 14 };

/* Its list has its own types, and guests: those whose cells are at times taken for its own. */
typedef struct {
    int32_t *types; /* rising */
    ca_discriminant
        discriminant; /* of those; without a kernel, and without genes if none differs */
} ca_family;

/* Every rank has all of it. All zeros is a model without families. */
typedef struct {
    int64_t count;
    int32_t *family_of; /* each type's */
    ca_family *items;
} ca_families;

/* Each type's profile on some genes that tell the types apart. */
typedef struct {
    ca_mean_profiles profiles;
    int32_t *columns;
} ca_type_means;

/* Clusters the types by their means. The families have no items yet. */
CA_CHECKED ca_status ca_families_find(const ca_context *context, ca_arena *arena,
                                      const ca_reference *reference, ca_families *families,
                                      ca_type_means *means);

/* Not collective. The reference with each family as one type; or as it is, if there are none. */
CA_CHECKED ca_status ca_reference_of_families(ca_arena *arena, const ca_reference *reference,
                                              const ca_families *families, ca_reference *grouped);

/* As ca_discriminant_fit, but `fitted` is of the families, and their items are fitted too. */
CA_CHECKED ca_status ca_families_fit(const ca_context *context, ca_arena *arena,
                                     const ca_reference *reference, int64_t most_genes,
                                     ca_discriminant *fitted, ca_families *families,
                                     ca_out_of_fold *results);

/* Fits the discriminants of families that have their lists of types. Each is fitted by one rank. */
CA_CHECKED ca_status ca_family_discriminants_fit(const ca_context *context, ca_arena *arena,
                                                 const ca_reference *reference, int64_t most_genes,
                                                 const ca_families *families);

/* Nothing from here on is collective. A family's discriminant, on the genes that a query has. */
typedef struct ca_family_scorer ca_family_scorer;

/*
 * One for each family. `column_of` leads from their discriminants' columns to the matrix's, of
 * which `measured` has a flag for each. Either may be NULL.
 */
CA_CHECKED ca_status ca_family_scorers_new(ca_device *device, ca_arena *arena,
                                           const ca_families *families, const int32_t *column_of,
                                           const bool *measured, ca_family_scorer **scorers);

/*
 * Turns the probabilities of families into those of types, for the cells of a slab that have a
 * group. `slab` has all of the matrix's columns. The other two have a row for each of its rows.
 */
CA_CHECKED ca_status ca_choose_in_families(ca_device *device, const ca_families *families,
                                           const ca_family_scorer *scorers, ca_unit_cells slab,
                                           const int32_t *group_of, ca_probabilities probabilities);

#endif
