// Clauses as sentences about the user's columns.
#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "core/text.hpp"
#include "kernels/tsetlin/voter.hpp"
#include "learn/tsetlin/model.hpp"
#include "learn/tsetlin/motif.hpp"

namespace tessera::tsetlin {
namespace {

using kernel::Word;
using Test = Bit::Test;

// All that a clause asks of one column, which is often much less than its literals.
class Constraint {
 public:
  explicit Constraint(const datasets::Column& column) : column_(column) {}

  void add(const Bit& bit, bool holds) {
    if (bit.test == Test::is_missing) {
      (holds ? is_missing_ : is_known_) = true;
    } else if (bit.test == Test::equals) {
      (holds ? equal_ : unequal_).push_back(column_.spell(bit.value));
    } else if (holds) {
      above_ = std::max(above_, bit.value);
    } else {
      at_most_ = std::min(at_most_, bit.value);
    }
    is_bit_ = is_bit_ || bit.test == Test::is_set;
  }

  [[nodiscard]] bool is_possible() const {
    const bool needs_value = is_known_ || above_ > -none || !equal_.empty();
    return above_ < at_most_ && equal_.size() < 2 && !(is_missing_ && needs_value);
  }

  // A missing cell fails every test, and so passes its negation.
  [[nodiscard]] std::string text(bool may_be_missing) const {
    const std::string& name = column_.name;
    if (is_missing_) return name + " is missing";
    if (!equal_.empty()) return name + " = " + equal_[0];
    if (above_ > -none && is_bit_) return name + " = 1";
    if (above_ > -none)
      return at_most_ < none ? fmt::format("{} < {} <= {}", column_.spell(above_), name,
                                           column_.spell(at_most_))
                             : fmt::format("{} > {}", name, column_.spell(above_));
    if (at_most_ == none && unequal_.empty()) return name + " is not missing";
    const std::string limit =
        is_bit_                ? name + " = 0"
        : at_most_ < none      ? fmt::format("{} <= {}", name, column_.spell(at_most_))
        : unequal_.size() == 1 ? name + " != " + unequal_[0]
                               : fmt::format("{} not in {{{}}}", name, join(unequal_, ", "));
    return may_be_missing && !is_known_ ? "(" + limit + " or missing)" : limit;
  }

 private:
  static constexpr double none = std::numeric_limits<double>::infinity();

  const datasets::Column& column_;
  double above_ = -none, at_most_ = none;
  std::vector<std::string> equal_, unequal_;
  bool is_bit_ = false, is_missing_ = false, is_known_ = false;
};

struct Sentence {
  std::vector<std::string> conditions;
  std::int64_t votes = 0;
  std::span<const Word> actions = {};  // Those of one clause that says it.
  std::int64_t weight = 0;             // The sum over all clauses that say it.
  std::optional<Coverage::Clause> coverage = {};

  // The share of the rows that it covers on which its vote is right.
  [[nodiscard]] double precision() const {
    const Coverage::Clause own = coverage.value_or(Coverage::Clause{});
    return own.rows == 0 ? 0 : (votes > 0 ? own.hits : own.rows - own.hits) / own.rows;
  }
  // The lower end of Wilson's interval for that, at three standard deviations, so that a clause
  // needs both precision and rows to rank high.
  [[nodiscard]] double reliability() const {
    constexpr double z = 3;
    const double rows = coverage.value_or(Coverage::Clause{}).rows, share = precision();
    if (rows == 0) return 0;
    return (share + z * z / (2 * rows) -
            z * std::sqrt((share * (1 - share) + z * z / (4 * rows)) / rows)) /
           (1 + z * z / rows);
  }
};

struct ClauseSummary {
  void fields(Archive& a) {
    a("votes", votes)("conditions", conditions)
        .optional("weight", weight)
        .optional("failed", failed)
        .optional("rows", rows);
    if (rows) a(is_of_class ? "precision" : "mean", merit);
    a.optional("patches", patches).optional("drawing", drawing);
  }

  std::int64_t votes;
  std::vector<std::string> conditions;
  bool is_of_class;
  std::optional<std::int64_t> weight = {};  // Only a fuzzy clause has it, and literals that failed.
  std::optional<std::vector<std::string>> failed = {};
  std::optional<std::uint64_t> rows = {};
  std::optional<double> merit = {};
  std::vector<std::array<int, 2>> patches = {};
  std::vector<std::string> drawing = {};
};

struct Explanation {
  struct Class {
    void fields(Archive& a) { a("name", name).optional("votes", votes)("clauses", clauses); }
    std::optional<std::string> name;
    std::optional<std::int64_t> votes;
    std::vector<ClauseSummary> clauses;
  };

  void fields(Archive& a) {
    if (per_vote) a.at("scale")("least", least)("per_vote", per_vote)("most", most);
    a.optional("counted_rows", counted_rows)("classes", classes);
  }

  double least, most;
  std::optional<double> per_vote = {};  // Only regression has it.
  std::uint64_t counted_rows = 0;
  std::vector<Class> classes = {};
};

class Explainer {
 public:
  Explainer(const Machine& machine, const Question& question)
      : machine_(machine),
        question_(question),
        shape_(machine.shape()),
        may_be_missing_(machine.schema.features.size()) {
    for (const Bit& bit : machine.binarizer.bits()) {
      if (bit.test == Test::is_missing) may_be_missing_[bit.column] = true;
    }
    if (question.batch == nullptr) return;
    std::vector<Word> rows(question.batch->rows * shape_.row_words);
    Surprises ignored;
    machine.encode(*question.batch, rows.data(), ignored);
    row_ = patch_features(shape_, &rows[question.row * shape_.row_words]);
  }

  // Clauses that say the same are one sentence. The most reliable come first; in regression, those
  // that add most over all rows. Then come the most votes, and then the shortest; but a short fuzzy
  // clause is often one that never votes. `coverage` is empty if the model has none.
  [[nodiscard]] std::vector<Sentence> sentences(const kernel::Clauses& clauses,
                                                std::span<const Coverage::Clause> coverage) const {
    std::map<std::vector<std::string>, Sentence> merged;
    for (int clause = 0; clause < shape_.clauses; ++clause) {
      const auto actions = actions_of(shape_, clauses, clause);
      const int strength = takes_part(shape_, actions) ? strength_of(actions) : 0;
      const auto found = strength > 0 ? conditions(actions) : std::nullopt;
      if (!found) continue;
      Sentence& one = merged.try_emplace(*found, Sentence{*found, 0, actions}).first->second;
      one.weight += shape_.sign(clause) * clauses.weights[clause];
      one.votes = one.weight * strength;
      if (!coverage.empty()) one.coverage = coverage[clause];
    }
    std::vector<Sentence> all;
    for (const auto& entry : merged) {
      if (entry.second.votes != 0) all.push_back(entry.second);
    }
    std::ranges::stable_sort(all, {}, [&](const Sentence& one) {
      const double rows = one.coverage.value_or(Coverage::Clause{}).rows;
      return std::tuple(
          shape_.opposed ? -one.reliability() : -rows * static_cast<double>(one.votes),
          -std::abs(one.votes), (shape_.fuzzy > 0 ? -1 : 1) * std::ssize(one.conditions));
    });
    return all;
  }

  // The first few for the class, and as many against it.
  std::vector<ClauseSummary> describe(const std::vector<Sentence>& all, Lines& lines) const {
    std::vector<ClauseSummary> summary;
    for (const int sign : {1, -1}) {
      std::size_t count = 0;
      std::int64_t rest = 0;
      for (const Sentence& one : all) {
        if (one.votes * sign < 0) continue;
        if (++count > question_.most && question_.most > 0) {
          rest += one.votes;
          continue;
        }
        summary.push_back(describe(one, lines));
      }
      if (rest != 0)
        lines.item(fmt::format("{:+}", rest),
                   fmt::format("in {} more; see --top", counted(count - question_.most, "clause")));
    }
    return summary;
  }

 private:
  ClauseSummary describe(const Sentence& one, Lines& lines) const {
    ClauseSummary summary{one.votes, one.conditions, shape_.opposed};
    std::string text = one.conditions.empty() ? "always" : join(one.conditions, " and ");
    if (shape_.fuzzy > 0) text = describe_fuzzy(one, summary);
    const std::string coverage = describe_coverage(one, summary);
    if (machine_.image.is_given() && !one.conditions.empty()) {
      const Motif motif(machine_, one.actions);
      if (shape_.fuzzy == 0)
        text = shape_.convolves() ? describe_place(motif, one, summary) : "if the image is";
      summary.drawing = motif.drawing();
    }
    lines.item(fmt::format("{:+}", one.votes), text + coverage);
    for (const std::string& line : summary.drawing) lines.say("", line, Line::Kind::drawing);
    return summary;
  }

  std::string describe_coverage(const Sentence& one, ClauseSummary& summary) const {
    if (!one.coverage) return {};
    const auto rows = static_cast<std::uint64_t>(one.coverage->rows);
    summary.rows = rows;
    const double value = shape_.opposed ? one.precision() : one.coverage->hits / one.coverage->rows;
    if (rows == 0) return "  [no rows]";
    summary.merit = value;
    return shape_.opposed
               ? fmt::format("  [{}, precision {:.1f}%]", counted(rows, "row"), 100 * value)
               : fmt::format("  [{}, mean {:.6g}]", counted(rows, "row"), value);
  }

  std::string describe_fuzzy(const Sentence& one, ClauseSummary& summary) const {
    summary.weight = one.weight;
    if (one.conditions.empty()) return "always";
    const std::string list = machine_.image.is_given() ? "" : ": " + join(one.conditions, ", ");
    if (row_.empty())
      return fmt::format("{:+} for each failure among {}, until 0{}", -one.weight,
                         counted(one.conditions.size(), "test"), list);
    std::vector<Word> failed(one.actions.begin(), one.actions.end());
    for (int word = 0; word < shape_.words; ++word)
      failed[word] &= ~shape_.true_in(row_.data(), word);
    const std::vector<std::string> failures = literals(failed);
    summary.failed = failures;
    return fmt::format("{} of {} hold{}{}", one.conditions.size() - failures.size(),
                       counted(one.conditions.size(), "test"), list,
                       failures.empty() || list.empty() ? "" : "; but not " + join(failures, ", "));
  }

  std::string describe_place(const Motif& motif, const Sentence& one,
                             ClauseSummary& summary) const {
    std::string text = "if a patch at " + motif.place() + " is";
    std::vector<std::string> places;
    for (int patch = 0; !row_.empty() && patch < shape_.patches.count(); ++patch) {
      if (failures_in(one.actions, patch) > 0) continue;
      const int x = patch % shape_.patches.across();
      const int y = patch / shape_.patches.across();
      summary.patches.push_back({x, y});
      places.push_back(fmt::format("({},{})", x, y));
    }
    return places.empty() ? text : text + ", as at " + some_of(places);
  }

  [[nodiscard]] int failures_in(std::span<const Word> actions, std::size_t patch) const {
    int failed = 0;
    for (int word = 0; word < shape_.words; ++word)
      failed += std::popcount(actions[word] & ~shape_.true_in(&row_[patch * shape_.half], word));
    return failed;
  }

  // How many times a clause votes on the row, or without one, at most.
  [[nodiscard]] int strength_of(std::span<const Word> actions) const {
    if (shape_.fuzzy > 0)
      return shape_.strength(kernel::size_of(actions), row_.empty() ? 0 : failures_in(actions, 0));
    for (int patch = 0; patch < shape_.patches.count(); ++patch) {
      if (row_.empty() || failures_in(actions, patch) == 0) return 1;
    }
    return 0;
  }

  // Each literal of a fuzzy clause counts, so they are not merged.
  [[nodiscard]] std::vector<std::string> literals(std::span<const Word> actions) const {
    std::vector<std::string> found;
    for (int feature = 0; feature < shape_.features; ++feature) {
      for (const bool holds : {true, false}) {
        if (!kernels::has_bit(actions.data() + (holds ? 0 : shape_.half), feature)) continue;
        if (machine_.image.is_given()) {
          found.push_back(Motif(machine_, actions).condition(feature, holds));
          continue;
        }
        const Bit& bit = machine_.binarizer.bits()[feature];
        Constraint constraint(machine_.schema.features[bit.column]);
        constraint.add(bit, holds);
        found.push_back(constraint.text(may_be_missing_[bit.column]));
      }
    }
    return found;
  }

  // Returns nothing if no row could meet the conditions.
  [[nodiscard]] std::optional<std::vector<std::string>> conditions(
      std::span<const Word> actions) const {
    if (shape_.fuzzy > 0) return literals(actions);
    if (machine_.image.is_given()) {
      const Motif motif(machine_, actions);
      return motif.is_possible() ? std::optional(motif.conditions()) : std::nullopt;
    }
    std::map<std::uint32_t, Constraint> constraints;
    for (int word = 0; word < shape_.words; ++word) {
      for (Word left = actions[word]; left != 0; left &= left - 1) {
        const Bit& bit =
            machine_.binarizer.bits()[64 * (word % shape_.half) + std::countr_zero(left)];
        constraints.try_emplace(bit.column, machine_.schema.features[bit.column])
            .first->second.add(bit, word < shape_.half);
      }
    }
    std::vector<std::string> found;
    for (const auto& [column, constraint] : constraints) {
      if (!constraint.is_possible()) return std::nullopt;
      found.push_back(constraint.text(may_be_missing_[column]));
    }
    return found;
  }

  const Machine& machine_;
  const Question& question_;
  kernel::Shape shape_;
  std::vector<bool> may_be_missing_;
  std::vector<Word> row_;  // the features of each of its patches
};

}  // namespace

Report explain(const Machine& machine, std::span<const kernel::Clauses> classes,
               const Coverage& coverage, const Question& question) {
  const Explainer explainer(machine, question);
  const datasets::Target& target = machine.target;
  Explanation result{target.least, target.most};
  Lines lines;
  if (target.is_regression()) {
    const double per_vote = (target.most - target.least) / machine.settings.threshold;
    result.per_vote = per_vote;
    lines.say("value", fmt::format("{:g}, plus {:g} for each vote, up to {:g}", target.least,
                                   per_vote, target.most));
  }
  if (coverage.rows > 0) {
    result.counted_rows = coverage.rows;
    lines.say("coverage", "each clause is counted on " + counted(coverage.rows, "training row"));
  }
  if (machine.image.is_given())
    lines.say("pixels", "# must be above a threshold, o must not, + both, and . is free");
  for (int number = 0; number < machine.classes(); ++number) {
    if (question.class_number.value_or(number) != number) continue;
    const std::size_t counted_clauses = coverage.rows > 0 ? machine.settings.clauses : 0;
    const std::vector<Sentence> all = explainer.sentences(
        classes[number],
        std::span(coverage.clauses).subspan(number * counted_clauses, counted_clauses));
    Explanation::Class summary;
    if (!target.is_regression()) summary.name = target.classes[number];
    std::string heading =
        counted(all.size(), question.batch != nullptr ? "true clause" : "different clause");
    if (question.batch != nullptr) {
      std::int64_t votes = 0;
      for (const Sentence& one : all) votes += one.votes;
      summary.votes = votes;
      heading = fmt::format("{:+} votes from {}", votes, heading);
    }
    if (target.is_regression()) {
      lines.say("clauses", heading);
    } else {
      lines.say("class", target.classes[number] + ": " + heading);
    }
    summary.clauses = explainer.describe(all, lines);
    result.classes.push_back(summary);
  }
  return {Document::of(result), lines};
}

}  // namespace tessera::tsetlin
