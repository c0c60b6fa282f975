#include "formats/c/source.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/text.hpp"
#include "formats/c/categories.hpp"
#include "formats/c/write.hpp"

namespace tessera {
namespace {

constexpr std::size_t line_width = 100;
constexpr std::size_t max_literal_bytes = 4095;  // that C99 requires a compiler to take

constexpr std::string_view row_help = R"(
/* A row has a number for each of the columns that @column_names lists, and NAN for a missing
   value. A date or a timestamp counts days from 1970-01-01 in UTC, and a time of day counts
   seconds. */
extern const char *const @column_names[];

/* A categorical cell goes into a row through one of these two, as its UTF-8 text or as a number.
   They give -1 for a category that has no place in the column's list, and the model takes that as
   one that it has never seen. Blanks around a text do not count. Nor do its case, the Unicode
   form of its accents and a final full stop, unless they did in training. */
double @category(size_t column, const char *text);
double @category_of_number(size_t column, double number);
)";

constexpr std::string_view texts_help = R"(
/* The columns of free text come apart, in their order, as @texts strings of UTF-8. Their numbers
   in the row are not read, and if there are no other columns, the row may be NULL. */
)";

constexpr std::string_view class_help = R"(
/* Returns a row's class, as a place in @class_names. Unless it is NULL, scores has room for
   @classes numbers, and gets each class's {}. */
)";

constexpr std::string_view labels_help = R"(
/* Returns how many labels a row has. Unless it is NULL, scores has room for @classes numbers, and
   gets the votes for each of @class_names. The row has those whose votes are above 0. */
)";

constexpr std::string_view probabilities_help = R"(
/* Turns the votes that @predict has given into calibrated probabilities. */
void @probabilities(double *scores);
)";

constexpr std::string_view exponential = R"(
/* exp(x) is 2^n exp(r), where r = x - n ln 2 is small enough for a short series. */
static double @exp(double x) {
  double rest, result = 1;
  int n, term;
  if (x < -746) return 0;
  if (x > 710) return HUGE_VAL;
  n = (int)(x * 1.4426950408889634 + (x < 0 ? -0.5 : 0.5));
  rest = x - n * 0.693147180369123816490 - n * 1.90821492927058770002e-10;
  for (term = 13; term > 0; --term) result = 1 + result * rest / term;
  for (; n > 0; --n) result *= 2;
  for (; n < 0; ++n) result /= 2;
  return result;
}
)";

constexpr std::string_view checks = R"(
#ifdef __cplusplus
}
#endif

#ifndef @DECLARATIONS_ONLY

#include <float.h>
#include <math.h> /* Only its macros are used. */
#include <stdint.h>

#if defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__
#error "This file needs NaN for missing values, so compile it without -ffast-math."
#endif
#if DBL_MANT_DIG < 53 && !defined(@ALLOW_SHORT_DOUBLE)
#error "A double of under 64 bits may change predictions. Define @ALLOW_SHORT_DOUBLE to accept that."
#endif
)";

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
bool is_digit(char c) { return c >= '0' && c <= '9'; }

// Question marks are escaped too, as two of them may start a trigraph.
std::string string_literal(const std::string& text) {
  const bool is_long = text.size() > max_literal_bytes;
  std::string inside;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (is_long) {
      inside += fmt::format("'\\{:o}',\n", byte);
    } else if (byte < ' ' || byte > '~' || c == '"' || c == '\\' || c == '?') {
      inside += fmt::format("\\{:03o}", byte);
    } else {
      inside += c;
    }
  }
  return is_long ? "(const char[]){" + inside + "0}" : '"' + inside + '"';
}

}  // namespace

std::string c_identifier(const std::string& text) {
  std::string name;
  for (const char c : text) {
    if (is_letter(c) || is_digit(c)) {
      name += c;
    } else if (!name.empty() && name.back() != '_') {
      name += '_';
    }
  }
  if (name.ends_with('_')) name.pop_back();
  return name.empty() ? "model" : is_digit(name[0]) ? "model_" + name : name;
}

CSource::CSource(std::string prefix, const datasets::Schema& schema, const datasets::Target& target,
                 const std::string& model, ScoreKind scores)
    : prefix_(std::move(prefix)),
      target_(target),
      scores_(scores),
      texts_(std::ranges::count_if(schema.features, &datasets::Column::is_free_text)) {
  add(fmt::format(R"(/* This file holds {}, as Tessera {} exported it.

   It is C99, links to no library, allocates nothing, and may be called from many threads at once.
   Compile it with your program. To use it as its own header, define @DECLARATIONS_ONLY before you
   include it. */
#include <stddef.h>

#ifdef __cplusplus
extern "C" {{
#endif

)",
                  model, TESSERA_VERSION));
  add_constant("columns", std::ssize(schema.features));
  if (!target.is_regression()) add_constant("classes", std::ssize(target.classes));
  if (has_texts()) add_constant("texts", texts_);
  add(row_help);
  if (has_texts()) add(texts_help);
  if (target.is_regression()) {
    add("\n/* Returns the value that is predicted for a row. */\n"
        "double @predict($inputs);\n");
  } else {
    add(target.is_multi_label()
            ? std::string(labels_help)
            : fmt::format(class_help, scores == ScoreKind::votes ? "votes" : "probability"));
    add("int @predict($inputs, double *scores);\nextern const char *const @class_names[];\n");
    if (target.temperature) add(probabilities_help);
  }
  add(checks);
  add_names(schema);
}

void CSource::add_names(const datasets::Schema& schema) {
  add_texts("const char *const", "column_names", names_of(schema.features));
  if (!target_.is_regression()) add_texts("const char *const", "class_names", target_.classes);
  add_category_lookup(schema, *this);
}

void CSource::add_texts(const std::string& type, const std::string& name,
                        std::vector<std::string> texts) {
  std::ranges::transform(texts, texts.begin(), string_literal);
  add_table(type, name, std::move(texts), "NULL");
}

void CSource::add(std::string_view code) {
  std::string own = replaced(std::string(code), "$arguments", has_texts() ? "row, texts" : "row");
  own = replaced(own, "$inputs",
                 has_texts() ? "const double *row, const char *const *texts" : "const double *row");
  text_ += replaced(own, "@", prefix_ + "_");
}

void CSource::add_exponential() { add(exponential); }

void CSource::add_constant(const std::string& name, std::int64_t value) {
  add(fmt::format("#define @{} {}\n", name, value));
}

std::string CSource::literal(double value) {
  if (std::isnan(value)) return "(double)NAN";
  if (std::isinf(value)) return value < 0 ? "-HUGE_VAL" : "HUGE_VAL";
  const std::string digits = fmt::format("{}", value);
  return digits.find_first_of(".e") == std::string::npos ? digits + ".0" : digits;
}

void CSource::add_table(const std::string& name, const std::vector<std::int64_t>& values) {
  std::int64_t least = 0, most = 0;
  std::vector<std::string> literals;
  for (const std::int64_t value : values) {
    least = std::min(least, value);
    most = std::max({most, value, -value});
    literals.push_back(std::to_string(value));
  }
  int bits = 8;
  while (bits < 64 && most >= std::int64_t{1} << (least < 0 ? bits - 1 : bits)) bits *= 2;
  add_table(fmt::format("static const {}int_least{}_t", least < 0 ? "" : "u", bits), name,
            std::move(literals), "0");
}

void CSource::add_table(const std::string& name, const std::vector<double>& values) {
  std::vector<std::string> literals(values.size());
  std::ranges::transform(values, literals.begin(), literal);
  add_table("static const double", name, std::move(literals), "0.0");
}

// C has no empty array, so such a table gets the filler.
void CSource::add_table(const std::string& type, const std::string& name,
                        std::vector<std::string> values, const char* filler) {
  if (values.empty()) values.emplace_back(filler);
  add(fmt::format("\n{} @{}[{}] = {{", type, name, values.size()));
  std::size_t used = line_width;
  for (const std::string& value : values) {
    if (used + value.size() + 2 > line_width) {
      text_ += "\n ";
      used = 1;
    }
    text_.append(" ").append(value).append(",");
    used += value.size() + 2;
  }
  text_ += "\n};\n";
}

std::string CSource::finish() {
  if (target_.is_regression()) {
    add("\ndouble @predict($inputs) { return @value($arguments); }\n");
  } else {
    add(R"(
int @predict($inputs, double *scores) {
  double own[@classes];
  if (scores == NULL) scores = own;
)");
    if (const auto& decision = target_.decision) {
      add(fmt::format(
          "  (void)@classify($arguments, scores);\n  return scores[{0}]{2} >= {3} ? {0} : "
          "{1};\n}}\n",
          decision->positive, 1 - decision->positive,
          scores_ == ScoreKind::votes ? fmt::format(" - scores[{}]", 1 - decision->positive) : "",
          literal(decision->threshold)));
    } else {
      add("  return @classify($arguments, scores);\n}\n");
    }
  }
  add("\n#endif\n");
  return std::move(text_);
}

}  // namespace tessera
