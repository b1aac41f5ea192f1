/* Arrays that grow, for an arena to own. */
#ifndef CA_BASE_LIST_H
#define CA_BASE_LIST_H

#include "base/arena.h"

#include <glib.h>

/* An empty one, of items of that many bytes. */
CA_CHECKED ca_status ca_arena_list(ca_arena *arena, size_t size, GArray **list);

#endif
