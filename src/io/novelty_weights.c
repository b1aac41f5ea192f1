#include "io/model_file.h"
#include "io/table.h"

static int find(const char *const *names, int count, const char *name) {
    return (int)ca_names_find((ca_names){(const char **)names, count}, name);
}

ca_status ca_weights_read(const char *path, ca_weights *weights, ca_error *error) {
    CA_ARENA(scratch, error);
    const char *columns[] = {"formula", "feature", "weight"};
    bool is_listed[CA_FORMULAS] = {0};
    ca_table table;
    *weights = (ca_weights){0};
    CA_TRY(ca_table_read(&scratch, path, CA_NAMES(columns), &table));
    for (int64_t row = 0; row < table.rows; row++) {
        const char **fields = table.fields + row * table.cols;
        const int formula = find(ca_formula_names, CA_FORMULAS, fields[0]);
        const int feature = find(ca_feature_names, CA_FEATURES, fields[1]);
        if (formula < 0 || feature < 0)
            return ca_fail(error, "%s: line %lld: there is no formula '%s' with a feature '%s'",
                           path, (long long)table.lines[row], fields[0], fields[1]);
        char *end;
        weights->of[formula][feature] = g_ascii_strtod(fields[2], &end);
        if (end == fields[2] || *end || !(fabs(weights->of[formula][feature]) < 1e9))
            return ca_fail(error, "%s: line %lld: the weight '%s' is not a number such as -1.5",
                           path, (long long)table.lines[row], fields[2]);
        is_listed[formula] = true;
    }
    for (int formula = 0; formula < CA_FORMULAS; formula++)
        if (!is_listed[formula])
            return ca_fail(error, "%s: has no weights for the formula '%s'", path,
                           ca_formula_names[formula]);
    return CA_OK;
}
