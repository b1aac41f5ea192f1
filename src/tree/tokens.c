#include "tree/tokens.h"

#include "tree/lexicon.h"

#include <string.h>

#define DIGITS "0123456789"

static const char fillers[] = " cell of the in with from expressing specific ";
/* These go before a cluster's number, which may be a letter. */
static const char groupings[] = " cluster clust subcluster leiden louvain seurat celltype subtype "
                                "subset population group state clone patient donor sample ";
static const char remainders[] = " unknown unassigned unclassified unlabeled unlabelled unannotated"
                                 " undefined undetermined unidentified other misc na nan none ";
/* A number that follows one of these means the same in every study. */
static const char counters[] = " type layer zone class ";
static const char *const levels[CA_LEVELS] = {" positive pos plus ", " negative neg minus ",
                                              " high hi bright ", " low lo dim "};
static const char *const greek[] = {"alpha", "beta",  "gamma", "delta", "epsilon", "zeta",
                                    "eta",   "theta", "iota",  "kappa", "lambda",  "mu"};
static const char *const roman[] = {"i", "ii", "iii", "iv", "v", "vi"};

typedef struct {
    GHashTable *known;
    ca_tokens *out;
    bool is_negated; /* the next word follows "non" */
    bool is_spelling_out;
    bool awaits_number; /* the last word was "cluster", or the like */
} scanner;

static void scan(scanner *self, const char *text);

static bool is_among(const char *list, const char *word) {
    const size_t length = strlen(word);
    for (const char *at = list; length && (at = strstr(at + 1, word));)
        if (at[-1] == ' ' && at[length] == ' ')
            return true;
    return false;
}

GHashTable *ca_known_words_new(void) {
    GHashTable *known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (const ca_abbreviation *row = ca_abbreviations; row->spellings; row++) {
        g_auto(GStrv) spellings = g_strsplit(row->spellings, "|", 0);
        for (char **spelling = spellings; *spelling; spelling++)
            g_hash_table_insert(known, g_strdup(*spelling), (void *)row->meaning);
    }
    return known;
}

/* Without accents, with Greek letters spelled out, and with one kind of dash and of space. */
static char *simplify(const char *name) {
    g_autofree char *valid = g_utf8_make_valid(name, -1);
    g_autofree char *plain = g_utf8_normalize(valid, -1, G_NORMALIZE_NFKD);
    GString *text = g_string_new(NULL);
    for (const char *at = plain; *at; at = g_utf8_next_char(at)) {
        const gunichar letter = g_utf8_get_char(at), lower = g_unichar_tolower(letter);
        if (lower >= 0x3b1 && lower < 0x3b1 + G_N_ELEMENTS(greek))
            g_string_append_printf(text, " %s ", greek[lower - 0x3b1]);
        else if (lower == 0x3c6)
            g_string_append(text, "phi");
        else if (letter == 0x2212 || g_unichar_type(letter) == G_UNICODE_DASH_PUNCTUATION)
            g_string_append_c(text, '-');
        else if (!g_unichar_ismark(letter))
            g_string_append_unichar(text, letter < 128 || g_unichar_isalnum(letter) ? letter : ' ');
    }
    return g_string_free(text, false);
}

static bool is_letter(char letter) {
    return g_ascii_isalnum(letter) || (unsigned char)letter >= 128;
}

static const char *meaning_of(const scanner *self, const char *word, bool *is_ambiguous) {
    char marked[48];
    g_snprintf(marked, sizeof marked, "?%s", word);
    const char *meaning = g_hash_table_lookup(self->known, marked);
    *is_ambiguous = meaning;
    return meaning ? meaning : g_hash_table_lookup(self->known, word);
}

static bool is_known(const scanner *self, const char *word) {
    bool is_ambiguous;
    return g_hash_table_contains(self->known, word) || meaning_of(self, word, &is_ambiguous) ||
           is_among(fillers, word) || is_among(groupings, word) || is_among(remainders, word) ||
           is_among(counters, word);
}

/* A short word that ends in s may be a gene, so it stays unless its singular is known. */
static void make_singular(const scanner *self, char *word) {
    const size_t length = strlen(word);
    if (length < 3 || word[length - 1] != 's' || is_known(self, word))
        return;
    word[length - 1] = '\0';
    if (length > 5 && g_str_has_suffix(word, "ie"))
        g_strlcpy(word + length - 3, "y", 2);
    else if (!is_known(self, word) && (length < 5 || strchr("sui" DIGITS, word[length - 2])))
        word[length - 1] = 's';
}

static ca_token token_of(const scanner *self, const char *start, size_t length) {
    ca_token token = {.level = CA_PRESENT};
    g_autofree char *typed = g_strndup(start, length), *lower = g_utf8_strdown(typed, -1);
    g_strlcpy(token.text, lower, sizeof token.text);
    g_strlcpy(token.typed, typed, sizeof token.typed);
    const char *end;
    g_utf8_validate(token.typed, -1, &end);
    token.typed[end - token.typed] = '\0';
    make_singular(self, token.text);
    return token;
}

static ca_token *last_token(const scanner *self) {
    return self->out->count ? &self->out->items[self->out->count - 1] : NULL;
}

static void push(scanner *self, ca_token token) {
    if (self->is_negated)
        token.level = CA_ABSENT;
    self->is_negated = false;
    if (self->out->count < (int)G_N_ELEMENTS(self->out->items))
        self->out->items[self->out->count++] = token;
}

/* "type II", "type B" and "layer 5" are one word each; any other number is a cluster's. */
static bool take_number(scanner *self, const char *word) {
    ca_token *last = last_token(self);
    guint64 number = 0;
    for (guint at = 0; at < G_N_ELEMENTS(roman); at++)
        if (!strcmp(word, roman[at]))
            number = at + 1;
    const bool is_counted = last && is_among(counters, last->text);
    const bool is_lettered = is_counted && !number && g_ascii_isalpha(*word) && !word[1];
    if (is_lettered) {
        g_snprintf(last->typed, sizeof last->typed, "%.8s %c", last->text, g_ascii_toupper(*word));
        g_snprintf(last->text, sizeof last->text, "%.10s", last->typed);
        return true;
    }
    if (number ? !is_counted && !word[1] : word[strspn(word, DIGITS)] != '\0')
        return false;
    if (!number)
        number = g_ascii_strtoull(word, NULL, 10);
    if (is_counted) {
        g_snprintf(last->typed, sizeof last->typed, "%.8s %" G_GUINT64_FORMAT, last->text, number);
        g_strlcpy(last->text, last->typed, sizeof last->text);
    } else if (number > 0 && number < 7 && last && !strcmp(last->text, "/") &&
               self->out->count > 1 && g_str_has_prefix(last[-1].text, "layer ")) {
        g_snprintf(last->text, sizeof last->text, "%.9s/%d", last[-1].text, (int)number);
        g_strlcpy(last[-1].text, last->text, sizeof last->text);
        g_strlcpy(last[-1].typed, last->text, sizeof last->text);
        self->out->count--;
    } else {
        self->out->is_numbered = true;
    }
    return true;
}

/* Words that change their neighbour: "non", "CD16 negative", "monocyte-derived" and "IFNG-AS1". */
static bool take_modifier(scanner *self, const char *word) {
    ca_token *last = last_token(self);
    if (!strcmp(word, "non") || !strcmp(word, "not"))
        return self->is_negated = true;
    if (!last || !strcmp(last->text, "/"))
        return false;
    const bool is_double = is_among(" double single ", last->text);
    for (int level = 0; level < CA_LEVELS && !is_double; level++)
        if (is_among(levels[level], word)) {
            last->level = level == CA_PRESENT ? last->level : (ca_level)level;
            return true;
        }
    if (!is_double && !is_among(" derived associated primed as1 as2 ", word))
        return false;
    g_strlcat(last->text, "-", sizeof last->text);
    g_strlcat(last->text, word, sizeof last->text);
    if (g_str_is_ascii(last->text))
        g_strlcpy(last->typed, last->text, sizeof last->typed);
    return true;
}

static bool is_word(const scanner *self, const char *start, size_t length) {
    const ca_token token = token_of(self, start, length);
    return is_known(self, token.text) || !strcmp(token.text, "non");
}

/* The letter of "dNK", "iNKT" or "nTreg" marks a part, and means what its author likes. */
static bool has_prefix_letter(const scanner *self, const char *start, size_t length) {
    return length > 1 && g_ascii_islower(start[0]) && g_ascii_isupper(start[1]) &&
           is_word(self, start + 1, length - 1);
}

/* Where words run together, as in "Astro1", "CD56dim" and "NaiveCD4T"; or 0. Genes stay whole. */
static size_t find_joint(const scanner *self, const char *start, size_t length) {
    size_t letters = 0;
    while (letters < length && g_ascii_isalpha(start[letters]))
        letters++;
    if (letters == 1 && length > 1 && g_ascii_isdigit(start[1]))
        return 0;
    for (size_t at = length - 1; at > 0; at--) {
        const ca_token tail = token_of(self, start + at, length - at);
        const bool is_number = at == letters && !tail.text[strspn(tail.text, DIGITS)];
        const bool is_hump = g_ascii_isupper(start[at]) &&
                             (g_ascii_islower(start[at - 1]) || g_ascii_islower(start[at + 1]));
        if (is_number && (at > 6 || is_word(self, start, at)))
            return at;
        if (!strcmp(tail.text, "cell") || (is_hump && at > 2 && is_word(self, start, at)))
            return at;
        if (is_hump && at > 3 && g_ascii_islower(start[at - 1]) && g_ascii_islower(start[at - 3]))
            return at;
        if (at > 2 && (is_hump || g_ascii_isdigit(start[at - 1])) && is_known(self, tail.text) &&
            (tail.text[1] || is_word(self, start, at)))
            return at;
        for (int level = 0; level < CA_LEVELS && at > letters; level++)
            if (is_among(levels[level], tail.text))
                return at;
    }
    const bool is_negated = length > 7 && !g_ascii_strncasecmp(start, "non", 3);
    return is_negated ? 3 : 0;
}

/* "L5" is a layer, "M2" and "D1" are words, and "c3", "3a" and the like number a cluster. */
static bool take_code(scanner *self, const char *word) {
    const size_t digits = strspn(word, DIGITS);
    if (digits && strlen(word) == digits + 1)
        return self->out->is_numbered = true;
    if (!g_ascii_isalpha(word[0]) || !word[1] || word[1 + strspn(word + 1, DIGITS)])
        return false;
    if (word[0] == 'l' && !word[2] && word[1] >= '1' && word[1] <= '6') {
        push(self, token_of(self, "layer", 5));
        return take_number(self, word + 1);
    }
    if (is_among(" m1 m2 d1 d2 ", word))
        return false;
    if (word[0] == 't' || word[0] == 'b')
        self->out->is_ambiguous = true;
    return self->out->is_numbered = true;
}

/* What comes before "high" or "positive" is a gene, even if it reads as an abbreviation. */
static bool starts_with_level(const scanner *self, const char *rest) {
    size_t length = 0;
    rest += strspn(rest, " _.-");
    while (is_letter(rest[length]))
        length++;
    const ca_token next = token_of(self, rest, length);
    for (int level = 0; level < CA_LEVELS; level++)
        if (is_among(levels[level], next.text))
            return true;
    return false;
}

static void take(scanner *self, const char *start, size_t length) {
    const ca_token token = token_of(self, start, length);
    bool is_ambiguous = false;
    const char *meaning =
        self->is_spelling_out ? NULL : meaning_of(self, token.text, &is_ambiguous);
    if (meaning && !g_ascii_isupper(start[length - 1]) && starts_with_level(self, start + length))
        meaning = NULL;
    const bool is_lone = !token.text[1] && g_ascii_isalpha(token.text[0]);
    const bool is_serial = is_lone && self->awaits_number;
    self->awaits_number = is_among(groupings, token.text);
    if (self->awaits_number)
        return;
    if (meaning) {
        self->out->is_abbreviated = self->is_spelling_out = true;
        self->out->is_ambiguous |= is_ambiguous;
        scan(self, meaning);
        self->is_spelling_out = false;
    } else if (is_serial || is_among(remainders, token.text)) {
        self->out->is_numbered = true;
    } else if (is_among(" and or ", token.text)) {
        push(self, token_of(self, "/", 1));
    } else if (!is_among(fillers, token.text) && !take_number(self, token.text) &&
               !take_modifier(self, token.text) && !take_code(self, token.text)) {
        const bool is_whole = is_known(self, token.text) || length >= sizeof token.text ||
                              !g_str_is_ascii(token.typed);
        if (!is_whole && has_prefix_letter(self, start, length)) {
            self->out->is_numbered = true;
            take(self, start + 1, length - 1);
            return;
        }
        const size_t joint = is_whole ? 0 : find_joint(self, start, length);
        if (!joint) {
            push(self, token);
            return;
        }
        take(self, start, joint);
        take(self, start + joint, length - joint);
    }
}

/* A dash is a sign at a word's end, and between markers if the last has one: "CD4-CD8- T". */
static bool is_minus(const char *word, const char *dash) {
    const char *end = dash + 1;
    while (is_letter(*end))
        end++;
    if (end == dash + 1)
        return dash - word > 2;
    return g_ascii_isdigit(dash[-1]) && (*end == '+' || (*end == '-' && !is_letter(end[1])));
}

/* "L2-3" is "L2/3". */
static bool spans_layers(const scanner *self, const char *dash) {
    const ca_token *last = last_token(self);
    return *dash == '-' && dash[1] > '1' && dash[1] < '7' && !is_letter(dash[2]) && last &&
           g_str_has_prefix(last->text, "layer ");
}

static void scan(scanner *self, const char *text) {
    for (const char *at = text; *at;) {
        const char *start = at;
        while (is_letter(*at))
            at++;
        if (at == start) {
            if (*at == '/' || *at == '&' || (*at == '+' && at > text && at[-1] == ' ') ||
                spans_layers(self, at))
                push(self, token_of(self, "/", 1));
            at++;
            continue;
        }
        const int before = self->out->count;
        take(self, start, (size_t)(at - start));
        if (self->out->count == before + 1 &&
            ((*at == '-' && is_minus(start, at)) || g_str_has_prefix(at, "(-)")))
            last_token(self)->level = CA_ABSENT;
    }
}

void ca_tokenize(GHashTable *known, const char *name, ca_tokens *tokens) {
    g_autofree char *text = simplify(name);
    scanner self = {.known = known, .out = tokens};
    tokens->count = 0;
    tokens->is_numbered = tokens->is_abbreviated = tokens->is_ambiguous = false;
    scan(&self, text);
}
