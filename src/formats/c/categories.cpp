#include "formats/c/categories.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/numbers.hpp"
#include "core/unicode.hpp"
#include "core/words.hpp"

namespace tessera {
namespace {

constexpr std::string_view category_lookup = R"(
static int @is_blank(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

/* Reads a text in the form that it is compared in: 0 as it is, 1 with its accents apart, and 2 also
   without its case. */
struct @reader {
  const char *text, *pending;
  char last;
};

static void @read_byte(struct @reader *reader, int form) {
  const unsigned char *bytes = (const unsigned char *)reader->text;
  uint_fast32_t character = bytes[0];
  size_t size = 1, low = 0, high = sizeof @variants / sizeof *@variants;
  if (*reader->pending == '\0' && form > 0) {
    while (size < 4 && bytes[0] >= 0xc0 && bytes[size] >> 6 == 2)
      character = character << 8 | bytes[size++];
    while (high - low > 1) {
      const size_t middle = (low + high) / 2;
      *(@variants[middle] <= character ? &low : &high) = middle;
    }
    if (low > 0 && @variants[low] == character) {
      reader->pending = @variant_forms[2 * low + (size_t)form - 1];
      reader->text += size;
    }
  }
  reader->last = *reader->pending != '\0' ? *reader->pending++ : *reader->text++;
}

static int @has_ended(const struct @reader *reader, int form) {
  const char *rest = reader->text;
  if (form == 2 && *rest == '.' && reader->last != '.' && reader->last != '\0') ++rest;
  while (@is_blank(*rest)) ++rest;
  return *reader->pending == '\0' && *rest == '\0';
}

static int @is_alike(const char *known, const char *given, int form) {
  struct @reader one = {NULL, "", '\0'}, other = {NULL, "", '\0'};
  for (one.text = known; @is_blank(*one.text);) ++one.text;
  for (other.text = given; @is_blank(*other.text);) ++other.text;
  while (!@has_ended(&one, form) || !@has_ended(&other, form)) {
    @read_byte(&one, form);
    @read_byte(&other, form);
    if (one.last != other.last) return 0;
  }
  return 1;
}

static int @is_same(const char *known, const char *given) {
  for (; *known != '\0' && *known == *given; ++given) ++known;
  return *known == *given;
}

/* The exact spelling is looked for first. */
double @category(size_t column, const char *text) {
  uint_fast32_t at;
  int is_loose;
  for (is_loose = 0; is_loose < 2 && column < @columns && text != NULL; ++is_loose) {
    for (at = @category_starts[column]; at < @category_starts[column + 1]; ++at) {
      if (is_loose ? @is_alike(@category_names[at], text, @column_forms[column])
                   : @is_same(@category_names[at], text))
        return (double)(at - @category_starts[column]);
    }
  }
  return -1;
}

/* In a column without a list, a number stands for itself. */
double @category_of_number(size_t column, double number) {
  uint_fast32_t at;
  if (column >= @columns) return -1;
  if (number != number || @category_starts[column] == @category_starts[column + 1]) return number;
  for (at = @category_starts[column]; at < @category_starts[column + 1]; ++at) {
    if (@category_numbers[at] == number) return (double)(at - @category_starts[column]);
  }
  return -1;
}
)";

constexpr std::string_view no_category_lookup = R"(
double @category(size_t column, const char *text) {
  (void)column;
  (void)text;
  return -1;
}

double @category_of_number(size_t column, double number) { return column < @columns ? number : -1; }
)";

// Lists the characters that a spelling of some category may hold, and that are compared in another
// form. Each goes by its UTF-8 bytes as one number. The first entry is a filler.
void add_variants(const std::vector<std::string>& categories, CSource& file) {
  std::set<std::u32string> parts;  // A character folds into at most four.
  for (const std::string& category : categories) {
    std::u32string folded;
    for (const char32_t character : characters_in(category)) folded += folded_character(character);
    for (std::size_t at = 0; at < 4 * folded.size(); ++at)
      parts.insert(folded.substr(at / 4, at % 4 + 1));
  }
  std::vector<std::int64_t> variants{0};
  std::vector<std::string> forms(2);
  for (char32_t character = 1; character < unicode_end; ++character) {
    const std::u32string own{character}, folded = folded_character(character);
    if (folded == own || !parts.contains(folded)) continue;
    std::int64_t& bytes = variants.emplace_back();
    for (const unsigned char byte : to_utf8(own)) bytes = bytes * 256 + byte;
    forms.insert(forms.end(), {decomposed(to_utf8(own)), to_utf8(folded)});
  }
  file.add_table("variants", variants);
  file.add_texts("static const char *const", "variant_forms", forms);
}

}  // namespace

void add_category_lookup(const datasets::Schema& schema, CSource& file) {
  using Match = datasets::Column::Match;
  std::vector<std::string> categories;
  std::vector<std::int64_t> starts{0}, forms;
  for (const datasets::Column& column : schema.features) {
    categories.insert(categories.end(), column.categories.begin(), column.categories.end());
    starts.push_back(std::ssize(categories));
    forms.push_back(column.match == Match::exact ? 0 : column.match == Match::caseless ? 2 : 1);
  }
  if (categories.empty()) return file.add(no_category_lookup);
  file.add_texts("static const char *const", "category_names", categories);
  std::vector<double> numbers(categories.size());
  std::ranges::transform(categories, numbers.begin(),
                         [](const std::string& name) { return parse_real(name).value_or(NAN); });
  file.add_table("category_numbers", numbers);
  file.add_table("category_starts", starts);
  file.add_table("column_forms", forms);
  add_variants(categories, file);
  file.add(category_lookup);
}

}  // namespace tessera
