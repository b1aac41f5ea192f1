#include "tree/words.h"

#include "tree/lexicon.h"
#include "tree/tokens.h"

#include <string.h>

enum { MOST_WORDS = CA_MOST_WORDS, MOST_READINGS = 4, LONGEST_PHRASE = 4 };

/* Each item is a word's number times CA_LEVELS, plus its level. */
typedef struct {
    int32_t count, items[MOST_WORDS];
} word_set;

typedef struct {
    const char *text;
    bool is_kind;
    uint32_t
        lists; /* a bit for each of ca_confusable_kinds, or else of ca_opposites, that has it */
    word_set implied;
} word;

/* One cell type that a name lists: "T/NK" has two. */
typedef struct {
    word_set stated, all; /* `all` adds what those imply */
} reading;

typedef struct {
    ca_name_traits traits;
    int32_t count;
    reading *readings;
    uint64_t bits; /* one for each word that it states or implies, so that strangers show at once */
    guint spelling;              /* a hash of its tokens, in any order */
    bool is_part;                /* of its term, by a number or by further words */
    bool is_whole;               /* it says what a name or synonym of its term does, and no more */
    int32_t above_count, *above; /* its term, and all that this is a kind of */
} parsed;

struct ca_words {
    GHashTable *known, *numbers; /* words for the tokenizer; and 1 + each phrase's word */
    GArray *words;
    GStringChunk *texts;
    word_set distancing, unspoken, loose;
    int32_t known_items; /* those below this are the lexicon's */
    parsed *names;
};

static word *word_of(const ca_words *self, int32_t item) {
    return &g_array_index(self->words, word, item / CA_LEVELS);
}

static bool has(const word_set *set, int32_t item) {
    for (int32_t at = 0; at < set->count; at++)
        if (set->items[at] == item)
            return true;
    return false;
}

static void add(word_set *set, int32_t item) {
    if (set->count < MOST_WORDS && !has(set, item))
        set->items[set->count++] = item;
}

static void add_with_implied(const ca_words *self, word_set *set, int32_t item) {
    const word_set *implied = &word_of(self, item)->implied;
    add(set, item);
    if (item % CA_LEVELS == CA_HIGH)
        add(set, item - CA_HIGH);
    for (int32_t at = 0; item % CA_LEVELS == CA_PRESENT && at < implied->count; at++)
        add(set, implied->items[at]);
}

static bool is_kind(const ca_words *self, int32_t item) {
    return item % CA_LEVELS == CA_PRESENT && word_of(self, item)->is_kind;
}

static bool has_kind(const ca_words *self, const word_set *set) {
    for (int32_t at = 0; at < set->count; at++)
        if (is_kind(self, set->items[at]))
            return true;
    return false;
}

static int32_t new_word(ca_words *self, const char *text, bool kind) {
    const word added = {.text = g_string_chunk_insert(self->texts, text), .is_kind = kind};
    g_array_append_val(self->words, added);
    return (int32_t)(self->words->len - 1) * CA_LEVELS;
}

static char *phrase_of(const ca_token *tokens, int count) {
    GString *phrase = g_string_new(NULL);
    for (int at = 0; at < count; at++)
        g_string_append_printf(phrase, "%s%s", at ? " " : "", tokens[at].text);
    return g_string_free(phrase, false);
}

/* The item of a phrase, or -1. */
static int32_t find_phrase(const ca_words *self, const ca_token *tokens, int count) {
    g_autofree char *phrase = phrase_of(tokens, count);
    return GPOINTER_TO_INT(g_hash_table_lookup(self->numbers, phrase)) - 1;
}

static void add_phrase(const ca_words *self, const ca_token *tokens, int count, int32_t item) {
    g_hash_table_insert(self->numbers, phrase_of(tokens, count), GINT_TO_POINTER(item + 1));
}

/* Takes the longest phrase at `*at` that is a word of the lexicon, or else one token. */
static int32_t next_item(ca_words *self, const ca_tokens *tokens, int *at) {
    const ca_token *first = tokens->items + *at;
    int length = MIN(LONGEST_PHRASE, tokens->count - *at);
    int32_t item;
    while ((item = find_phrase(self, first, length)) < 0 && length > 1)
        length--;
    if (item < 0) {
        item = new_word(self, first->typed,
                        g_str_has_suffix(first->text, "cyte") ||
                            g_str_has_suffix(first->text, "blast"));
        add_phrase(self, first, 1, item);
    }
    *at += length;
    return item + (int32_t)MAX(first->level, first[length - 1].level);
}

static int32_t item_of(ca_words *self, const char *text) {
    ca_tokens tokens;
    int at = 0;
    ca_tokenize(self->known, text, &tokens);
    return next_item(self, &tokens, &at);
}

static void learn_spelling(const ca_words *self, const char *text, int32_t item) {
    g_autofree char *lower = g_ascii_strdown(text, -1);
    g_auto(GStrv) parts = g_strsplit_set(lower, " -", 0);
    for (char **part = parts; *part; part++)
        if (!g_hash_table_contains(self->known, *part))
            g_hash_table_insert(self->known, g_strdup(*part), NULL);
    ca_tokens tokens;
    ca_tokenize(self->known, text, &tokens);
    add_phrase(self, tokens.items, tokens.count, item);
}

static void learn(ca_words *self, const ca_lexicon_entry *rows, bool kinds) {
    for (const ca_lexicon_entry *row = rows; row->name; row++) {
        g_auto(GStrv) spellings = g_strsplit(row->spellings, "|", 0);
        g_auto(GStrv) implied = g_strsplit(row->implied, "|", 0);
        const int32_t item = new_word(self, row->name, kinds);
        word_set above = {0};
        learn_spelling(self, row->name, item);
        for (char **text = spellings; *text; text++)
            learn_spelling(self, *text, item);
        for (char **text = implied; *text; text++)
            add_with_implied(self, &above, item_of(self, *text));
        word_of(self, item)->implied = above;
    }
}

static void learn_lists(ca_words *self, const char *const *lists) {
    for (int list = 0; lists[list]; list++) {
        g_auto(GStrv) texts = g_strsplit(lists[list], "|", 0);
        for (char **text = texts; *text; text++) {
            const int32_t item = item_of(self, *text);
            word_of(self, item)->lists |= 1U << list;
        }
    }
}

static void learn_set(ca_words *self, const char *const *texts, word_set *set) {
    for (; *texts; texts++)
        add(set, item_of(self, *texts));
}

static void learn_lexicon(ca_words *self) {
    learn(self, ca_cell_kinds, true);
    learn(self, ca_qualifiers, false);
    learn_lists(self, ca_opposites);
    learn_lists(self, ca_confusable_kinds);
    learn_set(self, ca_distancing_words, &self->distancing);
    learn_set(self, ca_unspoken_words, &self->unspoken);
    learn_set(self, ca_loose_kinds, &self->loose);
    self->known_items = (int32_t)self->words->len * CA_LEVELS;
}

static bool is_distanced(const ca_words *self, const reading *a, const reading *from) {
    for (int32_t at = 0; at < a->stated.count; at++)
        if (has(&self->distancing, a->stated.items[at]) && !has(&from->all, a->stated.items[at]))
            return true;
    return false;
}

/* The letter of "Macrophage B" numbers a cluster; that of "Memory B" does not. */
static bool is_serial_letter(const ca_words *self, const ca_tokens *tokens, int at,
                             const reading *before) {
    const char *text = tokens->items[at].text;
    return !text[1] && text[0] >= 'a' && text[0] <= 'f' &&
           !is_distanced(self, before, &(reading){0}) &&
           (has_kind(self, &before->stated) || (text[0] == 'a' && tokens->count == 1));
}

/* Codes such as "type 2" and "M1" say nothing without another word. */
static bool says_something(const ca_words *self, const word_set *stated) {
    for (int32_t at = 0; at < stated->count; at++) {
        const word *found = word_of(self, stated->items[at]);
        const char *text = found->text;
        if (found->is_kind || !(g_str_has_prefix(text, "type ") || !text[1] ||
                                (g_ascii_isdigit(text[1]) && !text[2])))
            return true;
    }
    return false;
}

/* A name lists several types only if each part has a kind: "T/NK", but not "Sst/Npy neuron". */
static parsed read_name(ca_words *self, const char *text, reading readings[MOST_READINGS]) {
    parsed name = {.readings = readings};
    ca_tokens tokens;
    reading whole = {0};
    int32_t count = 1;
    ca_tokenize(self->known, text, &tokens);
    memset(readings, 0, MOST_READINGS * sizeof *readings);
    for (int at = 0; at < tokens.count;) {
        reading *part = &readings[count - 1];
        const bool is_joint = !strcmp(tokens.items[at].text, "/");
        const bool is_serial = is_serial_letter(self, &tokens, at, part);
        if (is_joint || is_serial || !strcmp(tokens.items[at].text, "type")) {
            count += is_joint && count < MOST_READINGS && has_kind(self, &part->stated);
            tokens.is_numbered |= is_serial;
            at++;
            continue;
        }
        const int first = at;
        const int32_t item = next_item(self, &tokens, &at);
        for (int token = first; token < at; token++)
            name.spelling += g_str_hash(tokens.items[token].text);
        add(&part->stated, item);
        add(&whole.stated, item);
        add_with_implied(self, &part->all, item);
        add_with_implied(self, &whole.all, item);
    }
    if (!has_kind(self, &readings[count - 1].stated)) {
        readings[0] = whole;
        count = 1;
    }
    name.traits = (ca_name_traits){!says_something(self, &whole.stated), tokens.is_numbered,
                                   tokens.is_abbreviated, tokens.is_ambiguous};
    name.count = name.traits.is_silent ? 0 : count;
    name.is_part = tokens.is_numbered || count > 1;
    return name;
}

static bool are_opposed(const ca_words *self, const reading *a, const reading *b) {
    for (const int32_t *x = a->stated.items; x < a->stated.items + a->stated.count; x++)
        for (const int32_t *y = b->stated.items; y < b->stated.items + b->stated.count; y++) {
            const int low = MIN(*x % CA_LEVELS, *y % CA_LEVELS);
            const int high = MAX(*x % CA_LEVELS, *y % CA_LEVELS);
            if (*x / CA_LEVELS == *y / CA_LEVELS
                    ? low != high &&
                          (low == CA_ABSENT ? high == CA_HIGH : high == CA_ABSENT || low == CA_HIGH)
                    : high == CA_PRESENT && !has(&a->stated, *y) && !has(&b->stated, *x) &&
                          !is_kind(self, *x) && !is_kind(self, *y) &&
                          word_of(self, *x)->lists & word_of(self, *y)->lists)
                return true;
        }
    return false;
}

/* How many of the label's words a term's text has, or 0 if it does not describe the label. */
static int32_t count_described(const ca_words *self, const reading *label, const reading *term,
                               bool is_one_of_several) {
    for (const int32_t *item = term->stated.items; item < term->stated.items + term->stated.count;
         item++)
        if (!has(&label->all, *item) && !(has(&self->unspoken, *item) && term->stated.count > 2))
            return 0;
    int32_t count = 0;
    for (const int32_t *item = label->stated.items;
         item < label->stated.items + label->stated.count; item++)
        if (has(&term->all, *item))
            count++;
        else if (!has_kind(self, &term->stated) || has(&self->distancing, *item) ||
                 (is_kind(self, *item) && !is_one_of_several))
            return 0;
    return are_opposed(self, label, term) ? 0 : is_one_of_several ? term->all.count : count;
}

bool ca_words_claim_nothing(const ca_words *words, int64_t name) {
    return !words->names[name].count && !words->names[name].above_count;
}

bool ca_words_exceed_term(const ca_words *words, int64_t name) {
    return words->names[name].is_part && !words->names[name].traits.is_silent;
}

bool ca_words_are_opposed(const ca_words *words, int64_t a, int64_t b) {
    const parsed *x = &words->names[a], *y = &words->names[b];
    return x->count == 1 && y->count == 1 && are_opposed(words, x->readings, y->readings);
}

int ca_words_fit(const ca_words *words, int64_t label, int64_t term) {
    const parsed *a = &words->names[label], *b = &words->names[term];
    if (!(a->bits & b->bits) || b->count != 1 || b->traits.is_numbered || b->traits.is_abbreviated)
        return 0;
    int32_t least = MOST_WORDS;
    for (const reading *part = a->readings; least && part < a->readings + a->count; part++) {
        const int32_t count = count_described(words, part, b->readings, a->count > 1);
        least = MIN(least, count);
    }
    return least ? 2 * least + (a->spelling == b->spelling) : 0;
}

static void compare_with_texts(ca_words *self, const ca_ontology *ontology, int32_t term,
                               parsed *name) {
    bool adds_words = false;
    for (int64_t at = ontology->text_starts[term]; at < ontology->text_starts[term + 1]; at++) {
        reading readings[MOST_READINGS];
        read_name(self, ontology->texts.items[at], readings);
        const int32_t count = count_described(self, name->readings, readings, false);
        name->is_whole |= count == name->readings->stated.count;
        adds_words |= count > 0;
    }
    name->is_part = adds_words && !name->is_whole;
}

/* A name also says what its term's name does, for the sake of names that have no term. */
static ca_status add_term(ca_arena *arena, ca_words *self, const ca_ontology *ontology,
                          int32_t term, parsed *name) {
    const int32_t *above;
    if (ontology->depth[term] == 1) /* "cell" says nothing */
        return CA_OK;
    name->above_count = ca_ontology_above(ontology, term, &above);
    CA_NEW_COPY(arena, name->above, above, name->above_count);
    if (name->count && !name->is_part)
        compare_with_texts(self, ontology, term, name);
    reading readings[MOST_READINGS];
    if (read_name(self, ontology->names.items[term], readings).count != 1 || name->count > 1)
        return CA_OK;
    if (!name->count)
        name->readings[0] = readings[0];
    name->count = 1;
    for (int32_t at = 0; at < readings[0].all.count; at++)
        add(&name->readings[0].all, readings[0].all.items[at]);
    return CA_OK;
}

static void release(void *resource) {
    ca_words *self = resource;
    g_hash_table_unref(self->known);
    g_hash_table_unref(self->numbers);
    g_array_unref(self->words);
    g_string_chunk_free(self->texts);
}

ca_status ca_words_new(ca_arena *arena, ca_names names, const ca_ontology *ontology,
                       const int32_t *terms, ca_words **words) {
    ca_words *self;
    CA_NEW(arena, self, 1);
    CA_NEW(arena, self->names, names.count);
    self->known = ca_known_words_new();
    self->numbers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    self->words = g_array_new(false, false, sizeof(word));
    self->texts = g_string_chunk_new(4096);
    CA_TRY(ca_arena_own(arena, self, release));
    learn_lexicon(self);
    for (int64_t at = 0; at < names.count; at++) {
        parsed *name = &self->names[at];
        reading readings[MOST_READINGS];
        *name = read_name(self, names.items[at], readings);
        CA_NEW(arena, name->readings, MAX(name->count, 1));
        memcpy(name->readings, readings, name->count * sizeof *readings);
        if (ontology && terms && terms[at] >= 0)
            CA_TRY(add_term(arena, self, ontology, terms[at], name));
        for (const reading *part = name->readings; part < name->readings + name->count; part++)
            for (int32_t item = 0; item < part->all.count; item++)
                name->bits |= UINT64_C(1) << (part->all.items[item] / CA_LEVELS % 64);
    }
    *words = self;
    return CA_OK;
}

ca_status ca_words_of_tree(ca_arena *arena, const ca_tree *tree, const ca_ontology *ontology,
                           const int32_t *terms, ca_words **words) {
    ca_names labels = {.count = tree->annotation_count};
    CA_NEW(arena, labels.items, labels.count);
    for (int64_t at = 0; at < labels.count; at++)
        labels.items[at] = tree->annotations[at].label;
    return ca_words_new(arena, labels, ontology, terms, words);
}

ca_name_traits ca_words_traits(const ca_words *words, int64_t name) {
    return words->names[name].traits;
}

static bool is_within(const ca_words *self, const reading *a, const reading *b) {
    for (int32_t at = 0; at < b->stated.count; at++)
        if (!has(&a->all, b->stated.items[at]))
            return false;
    return !is_distanced(self, a, b);
}

static bool is_covered(const ca_words *self, const parsed *a, const parsed *b) {
    for (int32_t at = 0; at < a->count; at++) {
        int32_t other = 0;
        while (other < b->count && !is_within(self, &a->readings[at], &b->readings[other]))
            other++;
        if (other == b->count)
            return false;
    }
    return !b->traits.is_numbered && !b->traits.is_silent;
}

/* Where both name a kind of cell, it is a kind that they must share. */
static bool shares_word(const ca_words *self, const reading *a, const reading *b) {
    for (int32_t at = 0; at < a->stated.count; at++)
        if (has(&b->all, a->stated.items[at]) &&
            (is_kind(self, a->stated.items[at]) || !has_kind(self, &a->stated) ||
             !has_kind(self, &b->stated)))
            return true;
    return false;
}

/* Whether one has a known kind that the other lacks, and none that is taken for one of the other's.
 */
static bool has_other_kind(const ca_words *self, const reading *a, const reading *b) {
    uint32_t lists = 0;
    bool found = false;
    for (const int32_t *item = b->all.items; item < b->all.items + b->all.count; item++)
        lists |= is_kind(self, *item) ? word_of(self, *item)->lists : 0;
    for (const int32_t *item = a->all.items; item < a->all.items + a->all.count; item++) {
        if (!is_kind(self, *item) || *item >= self->known_items || has(&b->all, *item))
            continue;
        if (word_of(self, *item)->lists & lists)
            return false;
        found |= !has(&self->loose, *item);
    }
    return found;
}

/* Of names that have too little in common to overlap. */
static ca_name_relation tell_apart(const ca_words *self, const parsed *a, const parsed *b) {
    const bool are_plain = !a->traits.is_ambiguous && !b->traits.is_ambiguous;
    for (const reading *x = a->readings; x < a->readings + a->count; x++)
        for (const reading *y = b->readings; y < b->readings + b->count; y++)
            if (!(are_plain && has_other_kind(self, x, y) && has_other_kind(self, y, x)) &&
                !are_opposed(self, x, y))
                return CA_NAMES_UNRELATED;
    return CA_NAMES_DIFFERENT;
}

static ca_name_relation relate_words(const ca_words *self, const parsed *a, const parsed *b) {
    if (!a->count || !b->count)
        return CA_NAMES_SILENT;
    if (!(a->bits & b->bits))
        return tell_apart(self, a, b);
    const bool inside = is_covered(self, a, b), around = is_covered(self, b, a);
    if (inside || around)
        return !around ? CA_NAMES_INSIDE : inside ? CA_NAMES_EQUAL : CA_NAMES_AROUND;
    for (const reading *x = a->readings; x < a->readings + a->count; x++)
        for (const reading *y = b->readings; y < b->readings + b->count; y++)
            if ((shares_word(self, x, y) || shares_word(self, y, x)) && !are_opposed(self, x, y))
                return CA_NAMES_OVERLAP;
    return tell_apart(self, a, b);
}

static bool is_a(const parsed *a, const parsed *b) {
    for (int32_t at = 0; b->above_count && at < a->above_count; at++)
        if (a->above[at] == b->above[0])
            return true;
    return false;
}

/* Terms speak where words neither nest nor are opposed. */
ca_name_relation ca_words_relate(const ca_words *words, int64_t a, int64_t b) {
    const parsed *x = &words->names[a], *y = &words->names[b];
    if (x->is_whole && y->is_whole && x->above[0] == y->above[0])
        return CA_NAMES_EQUAL;
    const ca_name_relation by_words = relate_words(words, x, y);
    if ((x->above_count || y->above_count) && ca_words_are_opposed(words, a, b))
        return CA_NAMES_DIFFERENT;
    if (by_words == CA_NAMES_EQUAL || by_words == CA_NAMES_INSIDE || by_words == CA_NAMES_AROUND)
        return by_words;
    const bool below = is_a(x, y), above = is_a(y, x);
    if (!below && !above)
        return by_words;
    const bool inside = below && !y->is_part, around = above && !x->is_part;
    return inside && around ? CA_NAMES_EQUAL
           : inside         ? CA_NAMES_INSIDE
           : around         ? CA_NAMES_AROUND
                            : CA_NAMES_OVERLAP;
}

static word_set shared_by(const ca_words *self, const int64_t *names, int64_t count) {
    word_set common = {.count = -1};
    for (int64_t at = 0; at < count; at++) {
        const parsed *name = &self->names[names[at]];
        for (const reading *part = name->readings; part < name->readings + name->count; part++) {
            word_set kept = {0};
            for (int32_t item = 0; item < common.count; item++)
                if (has(&part->all, common.items[item]))
                    add(&kept, common.items[item]);
            common = common.count < 0 ? part->all : kept;
        }
    }
    return common;
}

/* A qualifier does not stand in for its kind: "excitatory" leaves "neuron" to be said. */
ca_word_list ca_words_shared(const ca_words *words, const int64_t *names, int64_t count) {
    const word_set common = shared_by(words, names, count);
    ca_word_list list = {.count = MAX(common.count, 0)};
    word_set implied = {0};
    for (int32_t at = 0; at < list.count; at++) {
        const int32_t item = common.items[at];
        word_set own = {0};
        add_with_implied(words, &own, item);
        for (int32_t other = 1; other < own.count; other++)
            if (is_kind(words, item) || !is_kind(words, own.items[other]))
                add(&implied, own.items[other]);
        list.items[at] =
            (ca_word){item, is_kind(words, item), item < words->known_items, has_kind(words, &own),
                      .is_distancing = has(&words->distancing, item)};
    }
    for (int32_t at = 0; at < list.count; at++)
        list.items[at].is_implied = has(&implied, common.items[at]);
    return list;
}

static void append_word(GString *name, const char *joint, const char *text) {
    if (g_str_has_suffix(name->str, " cell"))
        g_string_truncate(name, name->len - 5);
    g_string_append_printf(name, "%s%s", name->len ? joint : "", text);
}

/* Qualifiers go first and "like" last, and "cell" comes once, at the end. */
ca_status ca_words_phrase(ca_arena *arena, const ca_words *words, const ca_word_list *list,
                          const char **text) {
    static const char *const suffixes[CA_LEVELS] = {"", "-negative", "-high", "-low"};
    g_autoptr(GString) name = g_string_new(NULL);
    bool is_like = false, has_noun = false;
    for (int kinds = 0; kinds < 2; kinds++)
        for (const ca_word *own = list->items; own < list->items + list->count; own++) {
            const char *spelling = word_of(words, own->number)->text;
            if (own->is_kind != kinds || own->is_implied)
                continue;
            if (own->is_distancing && !strcmp(spelling, "like")) {
                is_like = true;
                continue;
            }
            has_noun |= own->is_kind;
            append_word(name, " ", spelling);
            g_string_append(name, suffixes[own->number % CA_LEVELS]);
        }
    if (name->len && is_like)
        append_word(name, "-", "like");
    CA_FORMAT(arena, *text, "%s%s", name->str, name->len && (is_like || !has_noun) ? " cell" : "");
    return CA_OK;
}
