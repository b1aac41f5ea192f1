/*
 * An arena owns memory and other resources, and releases them in reverse order when it goes out
 * of scope. A function keeps its temporaries in a local arena, and puts its results in one that
 * its caller passes, so that any return is a clean one. Not for use from several threads.
 */
#ifndef CA_BASE_ARENA_H
#define CA_BASE_ARENA_H

#include "base/sizes.h"
#include "base/status.h"

#include <string.h>

typedef struct ca_owned ca_owned;

typedef struct {
    ca_error *error;
    ca_owned *last;
} ca_arena;

typedef void (*ca_release)(void *resource);

/* Declares a local arena. */
#define CA_ARENA(name, error) __attribute__((cleanup(ca_arena_clear))) ca_arena name = {error, NULL}

/* Releases everything; the arena can then be used again. */
void ca_arena_clear(ca_arena *arena);

/* Takes over a resource. On failure it is released at once. */
CA_CHECKED ca_status ca_arena_own(ca_arena *arena, void *resource, ca_release release);

/* Moves all that `from` owns to `to`. */
void ca_arena_move(ca_arena *to, ca_arena *from);

/* Memory aligned to 64 bytes, never NULL for a count of 0. Sets the message and gives NULL. */
void *ca_arena_alloc(ca_arena *arena, int64_t count, size_t size, bool zeroed);

/* Formats a string into the arena. Sets the message and gives NULL on failure. */
char *ca_arena_printf(ca_arena *arena, const char *format, ...) CA_PRINTF(2);

/* Assigns, and returns CA_FAILED from the calling function if that gave NULL. */
#define CA_ASSIGN(pointer, allocation)                                                             \
    do {                                                                                           \
        if (!((pointer) = (__typeof__(pointer))(allocation)))                                      \
            return CA_FAILED;                                                                      \
    } while (0)

/* Points `pointer` at `count` elements, zeroed or not. */
#define CA_NEW(arena, pointer, count)                                                              \
    CA_ASSIGN(pointer, ca_arena_alloc(arena, count, sizeof(__typeof__(*(pointer))), true))
#define CA_NEW_UNSET(arena, pointer, count)                                                        \
    CA_ASSIGN(pointer, ca_arena_alloc(arena, count, sizeof(__typeof__(*(pointer))), false))
/* Integers that are all -1, which stands for none. */
#define CA_NEW_NONE(arena, pointer, count)                                                         \
    do {                                                                                           \
        CA_NEW_UNSET(arena, pointer, count);                                                       \
        memset(pointer, -1, (size_t)(count) * sizeof *(pointer));                                  \
    } while (0)
/* A copy of `count` elements. `from` may be the pointer itself, or NULL if there are none. */
void *ca_arena_copy(ca_arena *arena, const void *from, int64_t count, size_t size);
#define CA_NEW_COPY(arena, pointer, from, count)                                                   \
    CA_ASSIGN(pointer, ca_arena_copy(arena, from, count, sizeof(__typeof__(*(pointer)))))

#define CA_FORMAT(arena, pointer, ...) CA_ASSIGN(pointer, ca_arena_printf(arena, __VA_ARGS__))

/* Fails, for any allocation that is not an arena's. */
ca_status ca_out_of_memory(ca_error *error);

/*
 * A caller may take a failure for an answer, such as "this column cannot be read". So that a lack
 * of memory never changes a result, a job watches for it, and from then on fails this check.
 */
void ca_memory_watch(bool watched);
CA_CHECKED ca_status ca_memory_check(ca_error *error);

#endif
