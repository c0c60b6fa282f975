// Finds a machine's terms in UTF-8 text, in one pass and without a buffer. The terms are sorted, so
// those that start with the characters so far are a range, which each further character narrows.
#include <set>

#include "core/words.hpp"
#include "formats/c/encoders.hpp"

namespace tessera {
namespace {

constexpr std::string_view search = R"(
/* Returns how many of a table's rising numbers are at most the value. */
#define @COUNT_UP_TO(table, value, count) do { \
    uint_fast32_t high = sizeof table / sizeof table[0]; \
    for (count = 0; count < high;) { \
      const uint_fast32_t middle = (count + high) / 2; \
      if (table[middle] <= value) count = middle + 1; else high = middle; \
    } \
  } while (0)

struct @search {
  struct { uint_fast32_t first, end, length; } ranges[@longest]; /* One starts at each recent word. */
  uint_fast32_t text, words;
  int kind; /* of the last character: 0 for a space, 1 for a letter, and 2 for a word by itself */
  unsigned char *bits;
};

/* Returns the first term of a range whose next character is at least this one. */
static uint_fast32_t @seek(uint_fast32_t first, uint_fast32_t end, uint_fast32_t length,
                           uint_fast32_t character) {
  while (first < end) {
    const uint_fast32_t middle = (first + end) / 2, at = @term_starts[middle] + length;
    if (at < @term_starts[middle + 1] && @term_characters[at] >= character) end = middle;
    else first = middle + 1;
  }
  return first;
}

static void @narrow(struct @search *search, uint_fast32_t character) {
  int i;
  for (i = 0; i < @longest; ++i) {
    const uint_fast32_t first = search->ranges[i].first, end = search->ranges[i].end;
    search->ranges[i].first = @seek(first, end, search->ranges[i].length, character);
    search->ranges[i].end = @seek(first, end, search->ranges[i].length++, character + 1);
  }
}

static void @end_word(struct @search *search) {
  int i;
  for (i = 0; i < @longest; ++i) {
    const uint_fast32_t term = search->ranges[i].first;
    if (term < search->ranges[i].end &&
        @term_starts[term] + search->ranges[i].length == @term_starts[term + 1])
      @set(search->bits, @term_bits[term]);
  }
  @narrow(search, ' ');
}

static void @take_folded(struct @search *search, uint_fast32_t character) {
  uint_fast32_t range;
  int kind, goes_on;
  @COUNT_UP_TO(@kind_starts, character, range);
  kind = (int)@kinds[range - 1];
  goes_on = kind == 1 && search->kind == 1;
  if (!goes_on && search->kind != 0) @end_word(search);
  search->kind = kind;
  if (kind == 0) return;
  if (!goes_on) {
    const uint_fast32_t oldest = search->words++ % @longest;
    search->ranges[oldest].first = @text_starts[search->text];
    search->ranges[oldest].end = @text_starts[search->text + 1];
    search->ranges[oldest].length = 0;
  }
  @narrow(search, character);
}

/* A character is taken without its case, and with its accents apart. */
static void @take(struct @search *search, uint_fast32_t character) {
  uint_fast32_t count, at;
  @COUNT_UP_TO(@unfolded, character, count);
  if (count == 0 || @unfolded[count - 1] != character) {
    @take_folded(search, character);
    return;
  }
  for (at = @folded_starts[count - 1]; at < @folded_starts[count]; ++at)
    @take_folded(search, @folded_characters[at]);
}

static void @find_terms(const char *const *texts, unsigned char *bits) {
  uint_fast32_t text;
  for (text = 0; text < @texts; ++text) {
    const unsigned char *next = (const unsigned char *)(texts[text] == NULL ? "" : texts[text]);
    struct @search search;
    int i;
    for (i = 0; i < @longest; ++i)
      search.ranges[i].first = search.ranges[i].end = search.ranges[i].length = 0;
    search.text = text;
    search.words = 0;
    search.kind = 0;
    search.bits = bits;
    while (*next != 0) {
      int more = *next >= 0xf0 ? 3 : *next >= 0xe0 ? 2 : *next >= 0xc0 ? 1 : 0;
      uint_fast32_t character = more == 0 ? *next : *next & (0x3fu >> more);
      for (++next; more > 0 && (*next & 0xc0) == 0x80; --more)
        character = character << 6 | (*next++ & 0x3fu);
      @take(&search, character);
    }
    @take_folded(&search, ' ');
  }
}
)";

void add_kinds(CSource& file) {
  std::vector<std::int64_t> starts, kinds;
  for (char32_t character = 0; character < unicode_end; ++character) {
    const auto kind = static_cast<std::int64_t>(kind_of(character));
    if (!kinds.empty() && kinds.back() == kind) continue;
    starts.push_back(character);
    kinds.push_back(kind);
  }
  file.add_table("kind_starts", starts);
  file.add_table("kinds", kinds);
}

// A character needs no entry if it spoils its word for every term, folded or not.
void add_folding(const std::set<char32_t>& alphabet, CSource& file) {
  std::vector<std::int64_t> unfolded, starts{0}, characters;
  for (char32_t character = 0; character < unicode_end; ++character) {
    const std::u32string folded = folded_character(character);
    if (folded.size() == 1 && folded[0] == character) continue;
    const CharacterKind kind = kind_of(character);
    const bool is_alike =
        (folded.size() == 1 || kind == CharacterKind::letter) &&
        std::ranges::all_of(folded, [&](char32_t own) { return kind_of(own) == kind; });
    const bool is_foreign =
        std::ranges::any_of(folded, [&](char32_t own) { return !alphabet.contains(own); });
    if (is_alike && is_foreign && !alphabet.contains(character)) continue;
    unfolded.push_back(character);
    characters.insert(characters.end(), folded.begin(), folded.end());
    starts.push_back(std::ssize(characters));
  }
  file.add_table("unfolded", unfolded);
  file.add_table("folded_starts", starts);
  file.add_table("folded_characters", characters);
}

}  // namespace

void add_term_search(const ClauseSet& machine, CSource& file) {
  std::vector<std::tuple<std::uint32_t, std::u32string, std::size_t>> terms;
  terms.reserve(machine.terms.size());
  for (const ClauseSet::Term& term : machine.terms)
    terms.emplace_back(term.column, characters_in(term.words), machine.bits.size() + terms.size());
  std::ranges::sort(terms);
  std::vector<std::int64_t> characters, starts{0}, bits, text_starts;
  std::int64_t longest = 1;
  for (const auto& [column, words, bit] : terms) {
    characters.insert(characters.end(), words.begin(), words.end());
    starts.push_back(std::ssize(characters));
    bits.push_back(static_cast<std::int64_t>(bit));
    longest = std::max<std::int64_t>(longest, std::ranges::count(words, U' ') + 1);
  }
  for (std::uint32_t column = 0; column < machine.schema.features.size(); ++column) {
    if (machine.schema.features[column].is_free_text)
      text_starts.push_back(std::ranges::count_if(
          machine.terms, [&](const auto& one) { return one.column < column; }));
  }
  text_starts.push_back(std::ssize(terms));
  file.add_table("term_characters", characters);
  file.add_table("term_starts", starts);
  file.add_table("term_bits", bits);
  file.add_table("text_starts", text_starts);
  file.add_constant("longest", longest);
  add_kinds(file);
  add_folding({characters.begin(), characters.end()}, file);
  file.add(search);
}

}  // namespace tessera
