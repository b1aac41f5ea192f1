#include "io/text_file.h"

#include "base/files.h"
#include "base/sizes.h"

#include <errno.h>
#include <glib.h>
#include <inttypes.h>
#include <omp.h>
#include <string.h>
#include <zlib.h>

/* Real data takes over a byte for each item; deflate can pack 500 in one. */
enum { FREE_ITEMS = 1 << 22, MOST_ITEMS_A_BYTE = 16 };

typedef struct {
    gzFile stream;
    const char *path;
    ca_error *error;
    int fault, cause; /* zlib's and the system's, once reading has failed */
    int64_t packed;   /* how many bytes were taken from the file; -1 if it is not zipped */
    char *ahead;      /* what was read before it was wanted */
    int64_t first_ahead, end_ahead;
} ca_unzip;

static void release_stream(void *stream) {
    gzclose(stream);
}

static ca_status unzip_open(ca_arena *arena, const char *path, ca_unzip **file) {
    CA_NEW(arena, *file, 1);
    **file = (ca_unzip){gzopen(path, "rbe"), path, .error = arena->error};
    if (!(*file)->stream)
        return ca_fail(arena->error, "%s: %s", path, g_strerror(errno));
    gzbuffer((*file)->stream, 1 << 16);
    return ca_arena_own(arena, (*file)->stream, release_stream);
}

/* Leaves a failure for unzip_read to tell, and so may run on any thread. */
static int64_t inflate_bytes(ca_unzip *file, char *bytes, int64_t wanted) {
    if (file->fault || !wanted)
        return 0;
    const int64_t got = gzread(file->stream, bytes, (unsigned)wanted);
    file->cause = errno;
    if (got < wanted)
        gzerror(file->stream, &file->fault);
    file->fault = got < 0 && !file->fault ? Z_DATA_ERROR : file->fault;
    return ca_max(0, got);
}

/* Gets fewer bytes than it wants, which are at most 1 GiB, only at the end. */
static ca_status unzip_read(ca_unzip *file, char *bytes, int64_t wanted, int64_t *got) {
    *got = ca_min(wanted, file->end_ahead - file->first_ahead);
    if (*got)
        memcpy(bytes, file->ahead + file->first_ahead, *got);
    file->first_ahead += *got;
    *got += inflate_bytes(file, bytes + *got, wanted - *got);
    file->packed = gzdirect(file->stream) ? -1 : gzoffset(file->stream);
    if (!file->fault || *got == wanted)
        return CA_OK;
    return ca_fail(file->error, "%s: %s", file->path,
                   file->fault == Z_ERRNO       ? g_strerror(file->cause)
                   : file->fault == Z_MEM_ERROR ? "out of memory"
                   : file->fault == Z_BUF_ERROR ? "it is truncated"
                                                : "its gzip data is damaged");
}

static void unzip_ahead(ca_unzip *file, int64_t room) {
    const int64_t left = file->end_ahead - file->first_ahead;
    memmove(file->ahead, file->ahead + file->first_ahead, left);
    file->first_ahead = 0;
    file->end_ahead = left + inflate_bytes(file, file->ahead + left, room - left);
}

static ca_status check_yield(const ca_unzip *file, int64_t items) {
    if (items > FREE_ITEMS && file->packed >= 0 &&
        (items - FREE_ITEMS) / MOST_ITEMS_A_BYTE > file->packed)
        return ca_fail(file->error,
                       "%s: it unpacks to far more than real data does; if it is sound, unpack it "
                       "first, with gunzip",
                       file->path);
    return CA_OK;
}

ca_status ca_unzip_peek(const char *path, ca_file_start *start, ca_error *error) {
    CA_ARENA(scratch, error);
    ca_unzip *file;
    *start = (ca_file_start){0};
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return CA_OK;
    CA_TRY(unzip_open(&scratch, path, &file));
    CA_TRY(unzip_read(file, start->bytes, sizeof start->bytes - 1, &start->count));
    start->bytes[start->count] = '\0';
    start->is_zipped = !gzdirect(file->stream);
    return CA_OK;
}

static ca_status read_bytes(const char *path, GString *bytes, ca_error *error) {
    CA_ARENA(scratch, error);
    ca_unzip *file;
    CA_TRY(unzip_open(&scratch, path, &file));
    char block[1 << 14];
    for (int64_t got = sizeof block; got == sizeof block;) {
        CA_TRY(unzip_read(file, block, sizeof block, &got));
        if (bytes->len + got >= CA_MOST_TEXT_BYTES)
            return ca_fail(error, "%s: it is larger than the limit of 1 GiB for a table", path);
        g_string_append_len(bytes, block, got);
        CA_TRY(check_yield(file, (int64_t)bytes->len / 8));
    }
    return CA_OK;
}

char *ca_cut_line(char **text) {
    char *line = *text, *end = line + strcspn(line, "\r\n");
    *text = end + (end[0] == '\r' && end[1] == '\n' ? 2 : *end != '\0');
    *end = '\0';
    return g_strstrip(line);
}

int64_t ca_count_line_ends(const char *text, const char *end) {
    int64_t count = 0;
    for (; text < end; text++)
        count += *text == '\n' || (*text == '\r' && text[1] != '\n');
    return count;
}

ca_status ca_text_read(ca_arena *arena, const char *path, const char **text) {
    g_autoptr(GString) bytes = g_string_new("");
    CA_TRY(read_bytes(path, bytes, arena->error));
    const char *start = bytes->str, *end = NULL;
    gsize length = bytes->len;
    g_autofree char *converted = NULL;
    if (g_str_has_prefix(start, "\xff\xfe") || g_str_has_prefix(start, "\xfe\xff")) {
        converted = g_convert(start, (gssize)length, "UTF-8", "UTF-16", NULL, &length, NULL);
        if (!converted)
            return ca_fail(arena->error, "%s: it is damaged UTF-16; save it as UTF-8", path);
        start = converted;
    }
    if (!g_utf8_validate_len(start, length, &end))
        return ca_fail(arena->error, "%s: line %" PRId64 " is not UTF-8 text; save it as UTF-8",
                       path, 1 + ca_count_line_ends(start, end));
    CA_FORMAT(arena, *text, "%s", start + (g_str_has_prefix(start, "\xef\xbb\xbf") ? 3 : 0));
    return CA_OK;
}

ca_status ca_text_write(const char *path, const char *text, ca_error *error) {
    FILE *stream = fopen(path, "we");
    if (!stream)
        return ca_fail_to_write(error, path, errno);
    (void)fputs(text, stream);
    return ca_stream_close(stream, path, error);
}

enum { FIRST_ROOM = 1 << 16, USUAL_ROOM = 4 << 20, BATCH_LINES = 1 << 15 };

struct ca_lines {
    const char *path;
    ca_unzip *file;
    ca_arena *arena, memory; /* its own, and that of the buffer */
    char *buffer;            /* with a spare byte after its room */
    int64_t room, filled, used;
    bool has_all, ends_whole;
    char terminator; /* 0 until one is seen */
    int64_t line;    /* the last that was given out */
    char **starts;
};

static void release_buffer(void *lines) {
    ca_arena_clear(&((ca_lines *)lines)->memory);
}

/* Moves what is left to the front of the buffer, which grows for a large file or a long line. */
static ca_status refill(ca_lines *lines) {
    CA_ARENA(old, lines->memory.error);
    const int64_t left = lines->filled - lines->used;
    const char *kept = lines->buffer;
    if (left >= CA_MOST_LINE_BYTES)
        return ca_fail(old.error, "%s: line %" PRId64 " is longer than the limit of 256 MiB",
                       lines->path, lines->line + 1);
    if (lines->room < USUAL_ROOM || left == lines->room) {
        lines->room = lines->room ? ca_max(USUAL_ROOM, 2 * lines->room) : FIRST_ROOM;
        ca_arena_move(&old, &lines->memory);
        CA_NEW_UNSET(&lines->memory, lines->buffer, lines->room + 1);
    }
    if (kept)
        memmove(lines->buffer, kept + lines->used, left);
    int64_t got;
    CA_TRY(unzip_read(lines->file, lines->buffer + left, lines->room - left, &got));
    lines->used = 0;
    lines->filled = left + got;
    lines->has_all = lines->filled < lines->room;
    return CA_OK;
}

/* Only spreadsheets write UTF-16, and their files are small enough to convert whole. */
static ca_status skip_mark(ca_lines *lines) {
    const char *text = lines->buffer;
    lines->buffer[lines->filled] = '\0';
    if (g_str_has_prefix(text, "\xef\xbb\xbf"))
        lines->used = 3;
    if (!g_str_has_prefix(text, "\xff\xfe") && !g_str_has_prefix(text, "\xfe\xff"))
        return CA_OK;
    CA_TRY(ca_text_read(&lines->memory, lines->path, &text));
    lines->buffer = (char *)text;
    lines->room = lines->filled = (int64_t)strlen(text);
    lines->has_all = true;
    return CA_OK;
}

ca_status ca_lines_open(ca_arena *arena, const char *path, ca_lines **lines) {
    CA_NEW(arena, *lines, 1);
    **lines = (ca_lines){path, .arena = arena, .memory.error = arena->error};
    CA_TRY(ca_arena_own(arena, *lines, release_buffer));
    CA_NEW_UNSET(arena, (*lines)->starts, BATCH_LINES + 1);
    CA_TRY(unzip_open(arena, path, &(*lines)->file));
    CA_TRY(refill(*lines));
    return skip_mark(*lines);
}

/* Where the next line ends, or NULL if the buffer does not hold all of it. */
static char *find_end(ca_lines *lines) {
    char *start = lines->buffer + lines->used, *limit = lines->buffer + lines->filled;
    if (!lines->terminator && memchr(start, '\n', limit - start))
        lines->terminator = '\n';
    else if (!lines->terminator && start < limit &&
             memchr(start, '\r', limit - start - !lines->has_all))
        lines->terminator = '\r';
    char *end = lines->terminator ? memchr(start, lines->terminator, limit - start) : NULL;
    return end || !lines->has_all || start == limit ? end : limit;
}

static ca_status reach_line_end(ca_lines *lines) {
    while (!lines->has_all && !find_end(lines))
        CA_TRY(refill(lines));
    return CA_OK;
}

/* Of those that the buffer holds. */
static ca_status take_lines(ca_lines *lines, int64_t most, ca_line_batch *batch) {
    *batch = (ca_line_batch){lines->starts, 0, lines->line + 1};
    char *first = lines->buffer + lines->used;
    for (char *end; batch->count < most && (end = find_end(lines));) {
        batch->starts[batch->count++] = lines->buffer + lines->used;
        lines->ends_whole = end < lines->buffer + lines->filled;
        lines->used = end - lines->buffer + lines->ends_whole;
    }
    char *limit = lines->buffer + lines->used;
    const char *nul = memchr(first, '\0', limit - first);
    batch->starts[batch->count] = limit + (batch->count && !lines->ends_whole);
    for (int64_t at = 0; at < batch->count; at++) {
        char *end = batch->starts[at + 1] - 1;
        if (nul && nul < end)
            return ca_fail(lines->memory.error, "%s: line %" PRId64 " is not text; it is damaged",
                           lines->path, batch->first + at);
        for (*end = '\0'; end > batch->starts[at] && end[-1] == '\r';)
            *--end = '\0';
    }
    lines->line += batch->count;
    return check_yield(lines->file, lines->line);
}

static ca_status visit_buffer(ca_lines *lines, ca_line_visitor visit, void *state) {
    while (find_end(lines)) {
        ca_line_batch batch;
        CA_TRY(take_lines(lines, BATCH_LINES, &batch));
        CA_TRY(visit(state, batch));
    }
    return CA_OK;
}

ca_status ca_lines_visit(ca_lines *lines, ca_line_visitor visit, void *state, bool *found_any) {
    ca_unzip *file = lines->file;
    ca_status status = CA_OK;
    CA_TRY(reach_line_end(lines));
    *found_any = find_end(lines);
    const bool reads_ahead = !lines->has_all && omp_get_max_threads() > 1;
    if (reads_ahead && !file->ahead)
        CA_NEW_UNSET(lines->arena, file->ahead, USUAL_ROOM);
#pragma omp parallel
#pragma omp master
    {
        if (reads_ahead) {
#pragma omp task
            unzip_ahead(file, USUAL_ROOM);
        }
        status = visit_buffer(lines, visit, state);
    }
    return status;
}

ca_status ca_lines_one(ca_lines *lines, char **line, int64_t *number) {
    ca_line_batch batch;
    CA_TRY(reach_line_end(lines));
    CA_TRY(take_lines(lines, 1, &batch));
    *line = batch.count ? batch.starts[0] : NULL;
    *number = batch.first;
    return CA_OK;
}

ca_status ca_lines_check_yield(const ca_lines *lines, int64_t items) {
    return check_yield(lines->file, items);
}
