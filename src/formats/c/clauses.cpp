// A Tsetlin machine as tables of tests and literals. A row's bits lie on the stack, eight to a
// byte.
#include <fmt/core.h>

#include <numeric>

#include "core/text.hpp"
#include "formats/c/source.hpp"
#include "formats/c/write.hpp"

namespace tessera {
namespace {

using Clause = ClauseSet::Clause;

constexpr std::string_view table_encoder = R"(
/* The tests 0 and 1 ask whether a cell is above the value, 2 whether it equals it, and 3 whether it
   is missing. */
static int @test(const double *row, uint_fast32_t bit) {
  const double cell = row[@bit_column[bit]];
  if (@bit_test[bit] < 2) return cell > @bit_value[bit];
  return @bit_test[bit] == 2 ? cell == @bit_value[bit] : cell != cell;
}
)";

constexpr std::string_view pixel = R"(
/* The edges repeat outwards, and a missing cell counts as 0. */
static double @cell(const double *row, long x, long y, long channel) {
  double cell;
  x = x < 0 ? 0 : x < @width ? x : @width - 1;
  y = y < 0 ? 0 : y < @height ? y : @height - 1;
  cell = row[(y * @width + x) * @channels + channel];
  return cell == cell ? cell : 0;
}
)";

constexpr std::string_view contrast = R"(
/* Returns a cell less the mean around it, whose weights fall linearly along each axis. */
static double @contrast(const double *row, long x, long y, long channel) {
  const double cell = @cell(row, x, y, channel), side = (@radius + 1.0) * (@radius + 1.0);
  double sum = 0, contrast;
  long down, across;
  for (down = -@radius; down <= @radius; ++down) {
    double line = 0;
    for (across = -@radius; across <= @radius; ++across)
      line += (double)(@radius + 1 - (across < 0 ? -across : across)) *
              @cell(row, x + across, y + down, channel);
    sum += (double)(@radius + 1 - (down < 0 ? -down : down)) * line;
  }
  contrast = cell - sum / (side * side);
  return (contrast < 0 ? -contrast : contrast) <= @flatness * (cell < 0 ? -cell : cell) ? 0 : contrast;
}
)";

constexpr std::string_view image_encoder = R"(
/* The bits go line by line, and a line has each plane in turn. */
static int @test(const double *row, uint_fast32_t bit) {{
  const long at = (long)bit, plane = at / @width % @planes;
  return @{}(row, at % @width, at / @width / @planes, (long)@bit_column[plane]) > @bit_value[plane];
}}
)";

constexpr std::string_view count = R"(
/* A literal is twice its bit, plus the value that makes it false. Each false one costs a vote. */
static int @count(const unsigned char *bits, uint_fast32_t clause, uint_fast32_t shift) {{
  int left = {};
  uint_fast32_t at;
  for (at = @starts[clause]; at < @starts[clause + 1] && left > 0; ++at) {{
    const uint_fast32_t literal = @literals[at], bit = literal / 2 + shift;
    if (((unsigned)bits[bit / 8] >> bit % 8 & 1u) == literal % 2) --left;
  }}
  return left;
}}
)";

constexpr std::string_view count_on_patches = R"(
/* A clause counts at the first of its patches where it holds. */
static int @count_on_patches(const unsigned char *bits, uint_fast32_t clause) {
  uint_fast32_t x, y;
  int count = 0;
  for (y = @top[clause]; y <= @bottom[clause] && count == 0; ++y) {
    for (x = @left[clause]; x <= @right[clause] && count == 0; ++x)
      count = @count(bits, clause, y * @planes * @width + x);
  }
  return count;
}
)";

constexpr std::string_view vote = R"(
static void @vote(const double *row, double *votes) {{
  unsigned char bits[@bits / 8 + 1];
  uint_fast32_t bit, output, clause = 0;
  for (bit = 0; bit != @bits; ++bit) {{
    const unsigned before = bit % 8 == 0 ? 0u : bits[bit / 8];
    bits[bit / 8] = (unsigned char)(before | (unsigned)@test(row, bit) << bit % 8);
  }}
  for (output = 0; output < @outputs; ++output) {{
    long sum = 0;
    for (; clause < @ends[output]; ++clause) sum += (long)@weights[clause] * {};
    votes[output] = (double)sum;
  }}
}}
)";

constexpr std::string_view classify = R"(
static int @classify(const double *row, double *scores) {
  int k, best = 0;
  @vote(row, scores);
  for (k = 1; k < @classes; ++k) best = scores[k] > scores[best] ? k : best;
  return best;
}
)";

constexpr std::string_view value = R"(
static double @value(const double *row) {{
  const double least = {0}, most = {1};
  double votes;
  @vote(row, &votes);
  return votes >= {2} ? most : least + (most - least) * votes / {2};
}}
)";

template <class Items, class Member>
std::vector<std::int64_t> integers(const Items& items, Member member) {
  std::vector<std::int64_t> all;
  all.reserve(items.size());
  for (const auto& item : items) all.push_back(static_cast<std::int64_t>(item.*member));
  return all;
}

void add_encoder(const ClauseSet& machine, CSource& file) {
  std::vector<double> values(machine.bits.size());
  std::ranges::transform(machine.bits, values.begin(), &Bit::value);
  file.add_table("bit_column", integers(machine.bits, &Bit::column));
  file.add_table("bit_value", values);
  if (!machine.image) {
    file.add_table("bit_test", integers(machine.bits, &Bit::test));
    file.add_constant("bits", std::ssize(values));
    return file.add(table_encoder);
  }
  const ClauseSet::Image& image = *machine.image;
  file.add("\n");
  file.add_constant("width", image.width);
  file.add_constant("height", image.height);
  file.add_constant("channels", image.channels);
  file.add_constant("planes", std::ssize(values));
  file.add_constant("bits", std::ssize(values) * image.width * image.height);
  file.add(pixel);
  if (image.window > 0) {
    file.add(fmt::format("\n#define @flatness {}\n", ClauseSet::flatness));
    file.add_constant("radius", image.window / 2);
    file.add(contrast);
  }
  file.add(fmt::format(image_encoder, image.window > 0 ? "contrast" : "cell"));
}

void add_clauses(const ClauseSet& machine, CSource& file) {
  const std::vector<Clause>& clauses = machine.clauses;
  std::vector<std::int64_t> literals, starts{0}, ends(machine.outputs());
  for (const Clause& clause : clauses) {
    for (const std::int64_t bit : clause.set) literals.push_back(2 * bit);
    for (const std::int64_t bit : clause.unset) literals.push_back(2 * bit + 1);
    starts.push_back(std::ssize(literals));
    ++ends[clause.output];
  }
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  // Without clauses, the code must still index within its tables.
  if (clauses.empty()) starts.push_back(0);
  file.add_table("literals", literals);
  file.add_table("starts", starts);
  file.add_table("weights", integers(clauses, &Clause::weight));
  file.add_table("ends", ends);
  file.add_constant("outputs", machine.outputs());

  const bool is_fuzzy =
      std::ranges::any_of(clauses, [](const Clause& one) { return one.strength > 1; });
  if (is_fuzzy) file.add_table("strengths", integers(clauses, &Clause::strength));
  file.add(fmt::format(count, is_fuzzy ? "@strengths[clause]" : "1"));
  const bool convolves =
      std::ranges::any_of(clauses, [](const Clause& one) { return one.right + one.bottom > 0; }) &&
      machine.image;
  if (convolves) {
    file.add_table("left", integers(clauses, &Clause::left));
    file.add_table("right", integers(clauses, &Clause::right));
    file.add_table("top", integers(clauses, &Clause::top));
    file.add_table("bottom", integers(clauses, &Clause::bottom));
    file.add(count_on_patches);
  }
  file.add(
      fmt::format(vote, convolves ? "@count_on_patches(bits, clause)" : "@count(bits, clause, 0)"));
}

}  // namespace

std::string to_c(const ClauseSet& machine, const std::string& prefix) {
  const datasets::Target& target = machine.target;
  CSource file(prefix, machine.schema, target,
               "a Tsetlin machine of " + counted(machine.clauses.size(), "clause"),
               ScoreKind::votes);
  add_encoder(machine, file);
  add_clauses(machine, file);
  if (target.is_regression()) {
    file.add(fmt::format(value, CSource::literal(target.least), CSource::literal(target.most),
                         CSource::literal(machine.max_votes)));
  } else {
    file.add(classify);
  }
  return file.finish();
}

}  // namespace tessera
