// A Tsetlin machine as tables of literals and weights. A row's bits lie on the stack, eight to a
// byte.
#include <fmt/core.h>

#include <numeric>

#include "core/text.hpp"
#include "formats/c/encoders.hpp"
#include "formats/c/write.hpp"

namespace tessera {
namespace {

using Clause = ClauseSet::Clause;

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
static void @vote($inputs, double *votes) {{
  unsigned char bits[@bits / 8 + 1];
  uint_fast32_t at, output, clause = 0;
  for (at = 0; at < sizeof bits; ++at) bits[at] = 0;
  @encode($arguments, bits);
{}}}
)";

constexpr std::string_view sum_by_class = R"(  for (output = 0; output < @outputs; ++output) {{
    long sum = 0;
    for (; clause < @ends[output]; ++clause) sum += (long)@weights[clause] * {};
    votes[output] = (double)sum;
  }}
)";

constexpr std::string_view sum_shared =
    R"(  for (output = 0; output < @outputs; ++output) votes[output] = 0;
  for (; clause < @clauses; ++clause) {{
    const long count = {};
    for (output = 0; count > 0 && output < @outputs; ++output)
      votes[output] += (double)(count * (long)@weights[clause * @outputs + output]);
  }}
)";

constexpr std::string_view classify = R"(
static int @classify($inputs, double *scores) {
  int k, best = 0;
  @vote($arguments, scores);
  for (k = 1; k < @classes; ++k) best = scores[k] > scores[best] ? k : best;
  return best;
}
)";

constexpr std::string_view count_labels = R"(
static int @classify($inputs, double *scores) {
  int k, count = 0;
  @vote($arguments, scores);
  for (k = 0; k < @classes; ++k) count += scores[k] > 0;
  return count;
}
)";

constexpr std::string_view tempered_softmax = R"(
void @probabilities(double *scores) {{
  double most = scores[0], total = 0;
  int k;
  for (k = 1; k < @classes; ++k) most = scores[k] > most ? scores[k] : most;
  for (k = 0; k < @classes; ++k) total += scores[k] = @exp((scores[k] - most) / {});
  for (k = 0; k < @classes; ++k) scores[k] /= total;
}}
)";

constexpr std::string_view logistic = R"(
void @probabilities(double *scores) {{
  int k;
  for (k = 0; k < @classes; ++k) scores[k] = 1 / (1 + @exp(-scores[k] / {}));
}}
)";

constexpr std::string_view value = R"(
static double @value($inputs) {{
  const double least = {0}, most = {1};
  double votes;
  @vote($arguments, &votes);
  return votes >= {2} ? most : least + (most - least) * votes / {2};
}}
)";

void add_clauses(const ClauseSet& machine, CSource& file) {
  const std::vector<Clause>& clauses = machine.clauses;
  std::vector<std::int64_t> literals, weights, starts{0}, ends(machine.outputs());
  for (const Clause& clause : clauses) {
    for (const std::int64_t bit : clause.set) literals.push_back(2 * bit);
    for (const std::int64_t bit : clause.unset) literals.push_back(2 * bit + 1);
    starts.push_back(std::ssize(literals));
    weights.insert(weights.end(), clause.weights.begin(), clause.weights.end());
    ++ends[clause.output];
  }
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  // Without clauses, the code must still index within its tables.
  if (clauses.empty()) starts.push_back(0);
  file.add_table("literals", literals);
  file.add_table("starts", starts);
  file.add_table("weights", weights);
  const bool are_shared = weights.size() > clauses.size();
  are_shared ? file.add_constant("clauses", std::ssize(clauses)) : file.add_table("ends", ends);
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
  const char* counted = convolves ? "@count_on_patches(bits, clause)" : "@count(bits, clause, 0)";
  file.add(fmt::format(
      vote, are_shared ? fmt::format(sum_shared, counted) : fmt::format(sum_by_class, counted)));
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
    file.add(target.is_multi_label() ? count_labels : classify);
  }
  if (target.temperature) {
    const std::string temperature = CSource::literal(*target.temperature);
    file.add_exponential();
    file.add(target.is_multi_label() ? fmt::format(logistic, temperature)
                                     : fmt::format(tempered_softmax, temperature));
  }
  return file.finish();
}

}  // namespace tessera
