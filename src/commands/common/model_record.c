/* The part of a run's record that goes into a model, which is made to be shared. */
#include "commands/common/output.h"
#include "io/model_file.h"
#include "model/model.h"

#include <string.h>

/* Text goes in only by name, so that what a later stage records stays out. */
static json_t *numbers_and(json_t *object, const char *const *names) {
    json_t *kept = json_object(), *value;
    const char *name;
    json_object_foreach(object, name, value) {
        if (json_is_number(value) || json_is_boolean(value) || g_strv_contains(names, name))
            json_object_set(kept, name, value);
    }
    return kept;
}

/* Of those that take free text, only the names of columns and of presets. */
static json_t *harmless_options(const ca_run *run) {
    json_t *kept = json_object(), *value;
    const char *name;
    json_object_foreach(json_object_get(run->record, "options"), name, value) {
        const ca_option *option = ca_option_find(run->command->groups, name);
        const ca_option_kind kind = option->kind;
        if ((kind != CA_TEXT && kind != CA_INPUT && kind != CA_CONDITION) ||
            strcmp(name, "preset") == 0)
            json_object_set(kept, name, value);
    }
    return kept;
}

/* Gives a copy of the model, and the text of as much of the record as may go with it. */
static ca_status prepare_for_sharing(ca_run *run, const ca_tree *tree, const ca_model *model,
                                     ca_model *shared, const char **record) {
    CA_TRY(ca_run_record(run));
    *shared = *model;
    CA_TRY(ca_model_rename_for_sharing(run->arena, tree, shared));
    const char *const of_run[] = {"version",   "command",      "device", "blas_kernels", "stages",
                                  "each_rank", "unused_cells", "swarm",  "discriminant", NULL};
    const char *const of_file[] = {"format", "label_key", "layer", NULL};
    json_auto_t *kept = numbers_and(run->record, of_run);
    json_auto_t *files = json_array();
    json_auto_t *weak = json_array();
    size_t at;
    json_t *item;
    json_array_foreach(json_object_get(run->record, "files"), at, item) {
        json_array_append_new(files, numbers_and(item, of_file));
    }
    json_array_foreach(json_object_get(run->record, "weak_labels"), at, item) {
        const int64_t type = ca_names_find(model->labels, json_string_value(item));
        if (type >= 0)
            json_array_append_new(weak, ca_json_text(shared->labels.items[type]));
    }
    g_autofree char *text = NULL;
    if (json_object_update_new(kept, json_pack("{so sO sO}", "options", harmless_options(run),
                                               "files", files, "weak_labels", weak)) ||
        !(text = json_dumps(kept, JSON_INDENT(2) | JSON_REAL_PRECISION(9))))
        return ca_out_of_memory(run->context->error);
    CA_FORMAT(run->arena, *record, "%s\n", text);
    return CA_OK;
}

ca_status ca_run_write_model(ca_run *run, const char *path, const ca_tree *tree,
                             const ca_model *model) {
    const char *record = NULL;
    ca_model shared;
    CA_TRY(prepare_for_sharing(run, tree, model, &shared, &record));
    ca_progress_stage(run->context->progress, "Writing the model");

    return ca_model_write(run->context->comm, path, &shared, record);
}
