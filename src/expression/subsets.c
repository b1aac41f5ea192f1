/* Some of the genes of an expression, or some of its cells. */
#include "expression/expression.h"

ca_status ca_number_genes(ca_arena *arena, const bool *is_kept, int64_t genes, int32_t **number_of,
                          ca_ints *kept) {
    *kept = (ca_ints){0};
    CA_NEW_UNSET(arena, *number_of, genes);
    CA_NEW_UNSET(arena, kept->data, genes);
    for (int32_t gene = 0; gene < genes; gene++) {
        (*number_of)[gene] = is_kept[gene] ? (int32_t)kept->count : -1;
        if (is_kept[gene])
            kept->data[kept->count++] = gene;
    }
    return CA_OK;
}

ca_status ca_expression_sample(ca_arena *arena, const ca_expression *expression, ca_share cells,
                               const int32_t *group_of, int32_t **own) {
    CA_NEW_UNSET(arena, *own, cells.count);
    for (int64_t row = 0; row < cells.count; row++)
        (*own)[row] = expression->sample[row] < 0 ? -1 : group_of[cells.first + row];
    return CA_OK;
}

ca_status ca_expression_rename(ca_arena *arena, const ca_dataset *dataset, const int32_t *columns,
                               int64_t count, ca_expression *expression) {
    CA_TRY(ca_names_select(arena, columns, count, &expression->genes));
    CA_TRY(ca_names_select(arena, columns, count, &expression->aliases));
    return ca_coverage_select(arena, &expression->coverage, dataset->cells.total, columns, count,
                              &expression->coverage);
}

ca_status ca_expression_keep(ca_arena *arena, const ca_dataset *dataset, const bool *is_kept,
                             ca_expression *expression) {
    CA_ARENA(scratch, arena->error);
    int32_t *number_of;
    ca_ints kept;
    CA_TRY(ca_number_genes(&scratch, is_kept, expression->genes.count, &number_of, &kept));
    CA_TRY(ca_expression_rename(arena, dataset, kept.data, kept.count, expression));
    return ca_slabs_select(expression->values, number_of, kept.count);
}
