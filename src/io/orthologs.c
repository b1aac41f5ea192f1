#include "io/orthologs.h"

#include "io/spreadsheet.h"

#include <glib.h>
#include <inttypes.h>
#include <string.h>

size_t ca_gene_name_length(const char *name) {
    const char *digits = "0123456789";
    const size_t letters = strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    const size_t end = letters + strspn(name + letters, digits);
    const bool has_version = g_str_has_prefix(name, "ENS") && end - letters >= 6 &&
                             name[end] == '.' && !name[end + 1 + strspn(name + end + 1, digits)];
    return has_version ? end : strlen(name);
}

/* R writes NA for a gene without a partner. */
static char *name_at(const ca_sheet_row *row, int64_t column) {
    char *name = g_strstrip(g_strdup(ca_sheet_field(row, column)));
    name[strcmp(name, "NA") == 0 ? 0 : ca_gene_name_length(name)] = '\0';
    return name;
}

/* What a name has been paired with: any partner, and any that is spelt like it. */
typedef struct {
    const char *any, *alike;
    bool has_several, has_several_alike;
} pairing;

static void pair(pairing *found, const char *name, const char *partner) {
    found->has_several |= found->any && found->any != partner;
    found->any = partner;
    if (g_ascii_strcasecmp(name, partner) != 0)
        return;
    found->has_several_alike |= found->alike && found->alike != partner;
    found->alike = partner;
}

/* The pair is the last two columns where a first one numbers the rows, as R and pandas do. */
static ca_status find_first_column(const ca_sheet *sheet, int64_t *first, ca_error *error) {
    bool is_numbered = sheet->count > sheet->header + 1;
    for (int64_t row = sheet->header + 1; row < sheet->count; row++) {
        const char *field = ca_sheet_field(&sheet->rows[row], 0);
        is_numbered &= !field[strspn(field, "0123456789")] && sheet->rows[row].fields.count > 2;
    }
    *first = is_numbered && !*ca_sheet_field(&sheet->rows[sheet->header], 0);
    for (int64_t row = sheet->header + 1; row < sheet->count; row++)
        if (sheet->rows[row].width > *first + 2)
            return ca_fail(error,
                           "%s: line %" PRId64 " has %" PRId64 " fields, but a gene map has two "
                           "columns: a gene, and the gene that it stands for",
                           sheet->path, sheet->rows[row].line, sheet->rows[row].width);
    return CA_OK;
}

ca_status ca_orthologs_read(ca_arena *arena, const char *path, ca_orthologs *orthologs) {
    CA_ARENA(scratch, arena->error);
    ca_ortholog_column *columns = orthologs->columns;
    ca_sheet sheet;
    pairing *found[2];
    int64_t first;
    orthologs->path = path;
    CA_TRY(ca_sheet_read(&scratch, path, (ca_names){NULL, 0}, &sheet));
    CA_TRY(find_first_column(&sheet, &first, arena->error));
    for (int side = 0; side < 2; side++) {
        CA_TRY(ca_dictionary_new(arena, &columns[side].names));
        CA_NEW(arena, columns[side].partners, sheet.count);
        CA_NEW(&scratch, found[side], sheet.count);
    }
    for (int64_t row = sheet.header; row < sheet.count; row++) {
        g_autofree char *left = name_at(&sheet.rows[row], first);
        g_autofree char *right = name_at(&sheet.rows[row], first + 1);
        if (!*left || !*right)
            continue;
        const int32_t one = ca_dictionary_add(columns[0].names, left);
        const int32_t other = ca_dictionary_add(columns[1].names, right);
        pair(&found[0][one], left, ca_dictionary_names(columns[1].names).items[other]);
        pair(&found[1][other], right, ca_dictionary_names(columns[0].names).items[one]);
    }
    if (!ca_dictionary_names(columns[0].names).count)
        return ca_fail(arena->error, "%s: no line pairs two genes; part them by a tab or a comma",
                       path);
    for (int side = 0; side < 2; side++)
        for (int64_t at = 0; at < sheet.count; at++) {
            const pairing *own = &found[side][at];
            columns[side].partners[at] = !own->has_several        ? own->any
                                         : own->has_several_alike ? NULL
                                                                  : own->alike;
        }
    return CA_OK;
}
