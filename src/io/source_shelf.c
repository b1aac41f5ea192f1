/* Sources that are open only while they are read, so that a run can have thousands. */
#include "io/source.h"

#include <glib.h>
#include <string.h>

typedef struct shelved shelved;

struct ca_shelf {
    GQueue open; /* of shelved */
};

/* A source as its users see it, and the same as its format's reader does while it is open. */
struct shelved {
    ca_shelf *shelf;
    ca_source shown;
    const char *asked; /* the layer that it was opened with */
    int readers;       /* that are in the middle of it */
    ca_arena memory;
    ca_source *inner;    /* NULL while it is closed */
    ca_layer last_layer; /* that was opened since; it has no name if none was */
};

/* A frame of cells has no layer. */
typedef struct {
    shelved *file;
    const char *layer;
    int64_t genes;
} shelved_part;

static ca_status copy_text(ca_arena *arena, ca_names *names) {
    const ca_names given = *names;
    int64_t bytes = 0;
    char *text;
    for (int64_t at = 0; at < given.count; at++)
        bytes += given.items[at] ? (int64_t)strlen(given.items[at]) + 1 : 0;
    CA_NEW_UNSET(arena, text, bytes);
    CA_NEW(arena, names->items, given.count);
    for (int64_t at = 0; at < given.count; at++)
        if (given.items[at]) {
            names->items[at] = text;
            text = stpcpy(text, given.items[at]) + 1;
        }
    return CA_OK;
}

static ca_status copy_name(ca_arena *arena, const char **name) {
    if (*name)
        CA_FORMAT(arena, *name, "%s", *name);
    return CA_OK;
}

static void close_file(void *resource) {
    shelved *file = resource;
    g_queue_remove(&file->shelf->open, file);
    ca_arena_clear(&file->memory);
    file->inner = NULL;
    file->last_layer.name = NULL;
}

/* MPI-IO takes longer to open a small file than to read it, so each rank reads these by itself. */
static ca_status open_file(shelved *file, const char *path) {
    for (GList *item = file->shelf->open.head, *next; item; item = next) {
        next = item->next;
        if (!((shelved *)item->data)->readers)
            close_file(item->data);
    }
    ca_source *inner;
    g_queue_push_tail(&file->shelf->open, file);
    CA_TRY(ca_source_open(&file->memory, NULL, path, file->asked, &inner));
    file->inner = inner;
    return CA_OK;
}

static ca_status refuse_changed(shelved *file) {
    return ca_fail(file->shown.error, "%s: " CA_CHANGED_FILE, file->shown.path);
}

static ca_status take_down(shelved *file) {
    if (file->inner)
        return CA_OK;
    CA_TRY(open_file(file, file->shown.path));
    if (!file->inner->orient && file->inner->cells.rows == file->shown.cells.rows)
        return CA_OK;
    close_file(file);
    return refuse_changed(file);
}

static ca_status require_listed(shelved *file, ca_names names, const char *name) {
    return !name || ca_names_find(names, name) >= 0 ? CA_OK : refuse_changed(file);
}

static ca_status take_layer(shelved *file, const char *name, ca_layer *layer) {
    CA_TRY(take_down(file));
    if (g_strcmp0(file->last_layer.name, name) != 0) {
        CA_TRY(require_listed(file, file->inner->layers, name));
        CA_TRY(file->inner->open_layer(file->inner, &file->memory, name, layer));
        file->last_layer = *layer;
    }
    *layer = file->last_layer;
    return CA_OK;
}

static ca_status take_part(const shelved_part *part, ca_layer *layer) {
    CA_TRY(take_layer(part->file, part->layer, layer));
    return layer->genes.rows == part->genes ? CA_OK : refuse_changed(part->file);
}

static ca_status take_frame(const shelved_part *part, ca_frame *frame) {
    ca_layer layer = {0};
    CA_TRY(part->layer ? take_part(part, &layer) : take_down(part->file));
    *frame = part->layer ? layer.genes : part->file->inner->cells;
    return CA_OK;
}

static ca_status read_column(const ca_frame *shown, ca_arena *arena, const char *name,
                             ca_column *column) {
    const shelved_part *part = shown->state;
    ca_frame frame;
    *column = (ca_column){0};
    CA_TRY(take_frame(part, &frame));
    CA_TRY(require_listed(part->file, frame.columns, name));
    CA_TRY(frame.read(&frame, arena, name, column));
    return frame.lends_text && column->text.items ? copy_text(arena, &column->text) : CA_OK;
}

static ca_status pick_names(const ca_frame *shown, ca_arena *arena, ca_picked rows,
                            ca_names *names) {
    const shelved_part *part = shown->state;
    ca_frame frame;
    CA_TRY(take_frame(part, &frame));
    return frame.pick_names ? frame.pick_names(&frame, arena, rows, names)
                            : refuse_changed(part->file);
}

static ca_status show_frame(ca_arena *arena, shelved_part part, ca_frame *frame) {
    *frame = (ca_frame){frame->rows, frame->columns, read_column,
                        .pick_names = frame->pick_names ? pick_names : NULL};
    CA_ASSIGN(frame->state, ca_arena_copy(arena, &part, 1, sizeof part));
    return copy_text(arena, &frame->columns);
}

static ca_status read_rows(const ca_layer *shown, const ca_row_request *request) {
    const shelved_part *part = shown->state;
    ca_layer layer;
    CA_TRY(take_part(part, &layer));
    part->file->readers++;
    const ca_status status = layer.read(&layer, request);
    part->file->readers--;
    return status;
}

static ca_status open_layer(const ca_source *shown, ca_arena *arena, const char *name,
                            ca_layer *layer) {
    shelved *file = shown->state;
    name = shown->layers.items[ca_names_find(shown->layers, name)];
    CA_TRY(take_layer(file, name, layer));
    CA_TRY(copy_name(arena, &layer->layout));
    CA_TRY(show_frame(arena, (shelved_part){file, name, layer->genes.rows}, &layer->genes));
    layer->name = name;
    layer->read = read_rows;
    layer->state = layer->genes.state;
    return CA_OK;
}

static ca_status read_embedding(const ca_source *shown, ca_arena *arena, const char *name,
                                int64_t first, int64_t count, float **rows, int64_t *cols) {
    shelved *file = shown->state;
    CA_TRY(take_down(file));
    CA_TRY(require_listed(file, file->inner->embeddings, name));
    return file->inner->read_embedding(file->inner, arena, name, first, count, rows, cols);
}

/* A plain list of barcodes is kept, as reading it again would mean parsing the genes too. */
static ca_status show_cells(ca_arena *arena, shelved *file) {
    ca_frame *cells = &file->shown.cells;
    ca_column names;
    if (!cells->lends_text || cells->columns.count)
        return show_frame(arena, (shelved_part){.file = file}, cells);
    CA_TRY(cells->read(cells, &file->memory, NULL, &names));
    CA_TRY(copy_text(arena, &names.text));
    return ca_frame_of_text(arena, (ca_names){0}, &names.text, cells);
}

ca_status ca_shelf_new(ca_arena *arena, ca_shelf **shelf) {
    CA_NEW(arena, *shelf, 1);
    return CA_OK;
}

ca_status ca_shelf_open(ca_arena *arena, ca_shelf *shelf, const char *path, const char *layer,
                        ca_source **source) {
    shelved *file;
    CA_NEW(arena, file, 1);
    *file = (shelved){shelf, .asked = layer, .memory.error = arena->error};
    CA_TRY(ca_arena_own(arena, file, close_file));
    CA_TRY(open_file(file, path));
    if (file->inner->orient) {
        *source = file->inner;
        ca_arena_move(arena, &file->memory);
        return CA_OK;
    }
    ca_source *shown = *source = &file->shown;
    *shown = *file->inner;
    shown->open_layer = open_layer;
    shown->read_embedding = read_embedding;
    shown->state = file;
    const char **names[] = {&shown->path, &shown->format, &shown->name, &shown->layer};
    for (int at = 0; at < CA_COUNT(names); at++)
        CA_TRY(copy_name(arena, names[at]));
    CA_TRY(copy_text(arena, &shown->layers));
    CA_TRY(copy_text(arena, &shown->embeddings));
    return show_cells(arena, file);
}
