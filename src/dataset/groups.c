#include "dataset/groups.h"

ca_status ca_groups_read(ca_run *run, const ca_dataset *dataset, const char *key,
                         ca_group_scope scope, ca_groups *groups) {
    *groups = (ca_groups){0};
    CA_NEW_UNSET(run->arena, groups->group_of, dataset->cells.total);
    CA_NEW_UNSET(run->arena, groups->names.items, dataset->cells.total);
    ca_dictionary *seen = NULL;
    for (int64_t at = 0, earlier = 0; at < dataset->file_count; at++) {
        CA_ARENA(scratch, run->context->error);
        const ca_study_file *file = dataset->ordered[at];
        ca_names text;
        CA_TRY(ca_study_groups(run, &scratch, file, key, &text));
        if (!seen || scope == CA_WITHIN_FILES) {
            earlier = groups->names.count;
            CA_TRY(ca_dictionary_new(run->arena, &seen));
        }
        int32_t *own = groups->group_of + file->first;
        ca_number_text(seen, text, own);
        for (int64_t cell = 0; cell < file->cells; cell++)
            own[cell] += own[cell] < 0 ? 0 : (int32_t)earlier;
        const ca_names names = ca_dictionary_names(seen);
        for (; groups->names.count < earlier + names.count; groups->names.count++)
            groups->names.items[groups->names.count] = names.items[groups->names.count - earlier];
    }
    return CA_OK;
}
