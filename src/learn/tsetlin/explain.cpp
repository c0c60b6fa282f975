// Clauses as sentences about the user's columns.
#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "core/text.hpp"
#include "core/unicode.hpp"
#include "kernels/tsetlin/voter.hpp"
#include "learn/tsetlin/constraint.hpp"
#include "learn/tsetlin/model.hpp"
#include "learn/tsetlin/motif.hpp"

namespace tessera::tsetlin {
namespace {

using kernel::Word;

constexpr std::size_t max_listed = 12;  // of a fuzzy clause's tests, on a line

std::string listed(std::span<const std::string> all) {
  if (all.size() <= max_listed) return join({all.begin(), all.end()}, ", ");
  return fmt::format("{} and {} more", listed(all.first(max_listed)), all.size() - max_listed);
}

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

// What a bit adds to a class's votes by being set, while all the clauses that test it still vote.
struct Effect {
  void fields(Archive& a) { a("test", test)("votes", votes); }
  std::string test;
  std::int64_t votes;
};

struct Explanation {
  struct Class {
    void fields(Archive& a) {
      a("name", name).optional("votes", votes)("clauses", clauses).optional("effects", effects);
    }
    std::optional<std::string> name;
    std::optional<std::int64_t> votes;
    std::vector<ClauseSummary> clauses;
    std::vector<Effect> effects;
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
        has_classes_(!machine.target.is_regression()),
        text_columns_(
            std::ranges::count_if(machine.schema.features, &datasets::Column::is_free_text)),
        may_be_missing_(machine.schema.features.size()) {
    for (const Bit& bit : machine.binarizer.bits()) {
      if (bit.test == Bit::Test::is_missing) may_be_missing_[bit.column] = true;
    }
    if (question.batch == nullptr) return;
    std::vector<Word> rows(question.batch->rows * shape_.row_words);
    Surprises ignored;
    machine.encode({}, *question.batch, rows.data(), ignored);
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
      return std::tuple(has_classes_ ? -one.reliability() : -rows * static_cast<double>(one.votes),
                        -std::abs(one.votes),
                        (shape_.fuzzy > 0 ? -1 : 1) * std::ssize(one.conditions));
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

  // A fuzzy clause on sparse rows has too many tests to read, so those that weigh most in all its
  // class's clauses are listed first. With a row, only those that hold of it count.
  std::vector<Effect> describe_effects(const std::vector<Sentence>& all, Lines& lines) const {
    if (!shape_.sparse || shape_.fuzzy == 0) return {};
    std::vector<std::pair<std::int64_t, int>> sums(shape_.features);
    for (int feature = 0; feature < shape_.features; ++feature) sums[feature].second = feature;
    for (const Sentence& one : all) {
      for (int word = 0; word < shape_.words; ++word) {
        const Word counted_bits = row_.empty() ? ~Word{0} : row_[word % shape_.half];
        for (Word left = one.actions[word] & counted_bits; left != 0; left &= left - 1)
          sums[64 * (word % shape_.half) + std::countr_zero(left)].first +=
              word < shape_.half ? one.weight : -one.weight;
      }
    }
    std::vector<Effect> effects;
    for (const int sign : {1, -1}) {
      std::ranges::sort(sums, {},
                        [&](auto sum) { return std::pair(-sign * sum.first, sum.second); });
      std::vector<std::string> texts;
      for (const auto& [votes, feature] : sums) {
        if (votes * sign <= 0 || (question_.most > 0 && texts.size() >= 3 * question_.most)) break;
        effects.push_back({literal(feature, true), votes});
        texts.push_back(fmt::format("{} {:+}", effects.back().test, votes));
      }
      if (!texts.empty()) lines.item(sign > 0 ? "for" : "against", join(texts, ", "));
    }
    return effects;
  }

 private:
  ClauseSummary describe(const Sentence& one, Lines& lines) const {
    ClauseSummary summary{one.votes, one.conditions, has_classes_};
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
    const double value = has_classes_ ? one.precision() : one.coverage->hits / one.coverage->rows;
    if (rows == 0) return "  [no rows]";
    summary.merit = value;
    return has_classes_
               ? fmt::format("  [{}, precision {:.1f}%]", counted(rows, "row"), 100 * value)
               : fmt::format("  [{}, mean {:.6g}]", counted(rows, "row"), value);
  }

  std::string describe_fuzzy(const Sentence& one, ClauseSummary& summary) const {
    summary.weight = one.weight;
    if (one.conditions.empty()) return "always";
    const std::string list = machine_.image.is_given() ? "" : ": " + listed(one.conditions);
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
                       failures.empty() || list.empty() ? "" : "; failed: " + listed(failures));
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
    for (int word = 0; word < shape_.half; ++word) {
      for (Word left = actions[word] | actions[shape_.half + word]; left != 0; left &= left - 1) {
        const int feature = 64 * word + std::countr_zero(left);
        for (const bool holds : {true, false}) {
          if (kernels::has_bit(actions.data() + (holds ? 0 : shape_.half), feature))
            found.push_back(literal(feature, holds));
        }
      }
    }
    return found;
  }

  [[nodiscard]] std::string literal(int feature, bool holds) const {
    if (machine_.image.is_given()) return Motif(machine_, {}).condition(feature, holds);
    const std::vector<Bit>& bits = machine_.binarizer.bits();
    if (feature >= std::ssize(bits)) {
      const Vocabulary::Term& term = machine_.vocabulary[feature - bits.size()];
      const std::string& column = machine_.schema.features[term.column].name;
      return fmt::format("{}\"{}\"{}", holds ? "" : "no ", normalized(term.words),
                         text_columns_ > 1 ? " in " + column : "");
    }
    Constraint constraint(machine_.schema.features[bits[feature].column]);
    constraint.add(bits[feature], holds);
    return constraint.text(may_be_missing_[bits[feature].column]);
  }

  // Returns nothing if no row could meet the conditions.
  [[nodiscard]] std::optional<std::vector<std::string>> conditions(
      std::span<const Word> actions) const {
    if (shape_.fuzzy > 0) return literals(actions);
    if (machine_.image.is_given()) {
      const Motif motif(machine_, actions);
      return motif.is_possible() ? std::optional(motif.conditions()) : std::nullopt;
    }
    std::vector<std::string> found;
    std::map<std::uint32_t, Constraint> constraints;
    for (int word = 0; word < shape_.words; ++word) {
      for (Word left = actions[word]; left != 0; left &= left - 1) {
        const int feature = 64 * (word % shape_.half) + std::countr_zero(left);
        if (feature >= std::ssize(machine_.binarizer.bits())) {
          found.push_back(literal(feature, word < shape_.half));
          continue;
        }
        const Bit& bit = machine_.binarizer.bits()[feature];
        constraints.try_emplace(bit.column, machine_.schema.features[bit.column])
            .first->second.add(bit, word < shape_.half);
      }
    }
    for (const auto& [column, constraint] : constraints) {
      if (!constraint.is_possible()) return std::nullopt;
      found.push_back(constraint.text(may_be_missing_[column]));
    }
    return found;
  }

  const Machine& machine_;
  const Question& question_;
  kernel::Shape shape_;
  bool has_classes_;
  std::ptrdiff_t text_columns_;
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
  if (!machine.image.filters.empty())
    lines.say("filters", "their tests are not drawn, but --json lists them");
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
    summary.effects = explainer.describe_effects(all, lines);
    summary.clauses = explainer.describe(all, lines);
    result.classes.push_back(summary);
  }
  return {Document::of(result), lines};
}

}  // namespace tessera::tsetlin
