// Clauses as sentences about the user's columns.
#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "core/text.hpp"
#include "kernels/tsetlin/voter.hpp"
#include "tsetlin/model.hpp"

namespace tessera::tsetlin {
namespace {

using datasets::Bit;
using kernel::Word;
using Test = Bit::Test;

// All that a clause asks of one column, which is often much less than its literals.
class Demand {
 public:
  explicit Demand(const datasets::Column& column) : column_(column) {}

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
      return at_most_ < none ? fmt::format("{} < {} <= {}", above_, name, at_most_)
                             : fmt::format("{} > {}", name, above_);
    if (at_most_ == none && unequal_.empty()) return name + " is not missing";
    const std::string limit = is_bit_           ? name + " = 0"
                              : at_most_ < none ? fmt::format("{} <= {}", name, at_most_)
                              : unequal_.size() == 1
                                  ? name + " != " + unequal_[0]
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
    std::vector<Word> rows(question.batch->rows * shape_.half);
    datasets::Surprises ignored;
    machine.binarizer.encode(*question.batch, rows.data(), ignored);
    row_.assign(rows.data() + question.row * shape_.half,
                rows.data() + (question.row + 1) * shape_.half);
  }

  // Clauses that say the same are one sentence. The most votes come first, and then the shortest.
  [[nodiscard]] std::vector<Sentence> sentences(const kernel::Clauses& clauses) const {
    std::map<std::vector<std::string>, std::int64_t> votes;
    for (int clause = 0; clause < shape_.clauses; ++clause) {
      const auto actions =
          std::span(clauses.actions).subspan(std::size_t{1} * clause * shape_.words, shape_.words);
      if (!takes_part(shape_, actions) || !is_true_of_row(actions)) continue;
      if (const auto found = conditions(actions))
        votes[*found] += shape_.sign(clause) * clauses.weights[clause];
    }
    std::vector<Sentence> all;
    for (const auto& [found, sum] : votes) {
      if (sum != 0) all.push_back({found, sum});
    }
    std::ranges::stable_sort(all, {}, [](const Sentence& one) {
      return std::pair(-std::abs(one.votes), one.conditions.size());
    });
    return all;
  }

  // The weightiest for the class, and as many against it.
  Json tell(const std::vector<Sentence>& all, Report& report) const {
    Json told = Json::array();
    for (const int sign : {1, -1}) {
      std::size_t count = 0;
      std::int64_t rest = 0;
      for (const Sentence& one : all) {
        if (one.votes * sign < 0) continue;
        if (++count > question_.most && question_.most > 0) {
          rest += one.votes;
          continue;
        }
        told.push_back({{"votes", one.votes}, {"conditions", one.conditions}});
        report.say(fmt::format("  {:+}", one.votes),
                   one.conditions.empty() ? "always" : join(one.conditions, " and "));
      }
      if (rest != 0)
        report.say(fmt::format("  {:+}", rest),
                   fmt::format("in {} more; see --top", counted(count - question_.most, "clause")));
    }
    return told;
  }

 private:
  [[nodiscard]] bool is_true_of_row(std::span<const Word> actions) const {
    for (int word = 0; !row_.empty() && word < shape_.words; ++word) {
      if ((actions[word] & ~shape_.true_in(row_.data(), word)) != 0) return false;
    }
    return true;
  }

  // Nothing if no row could meet them.
  [[nodiscard]] std::optional<std::vector<std::string>> conditions(
      std::span<const Word> actions) const {
    std::map<std::uint32_t, Demand> demands;
    for (int word = 0; word < shape_.words; ++word) {
      for (Word left = actions[word]; left != 0; left &= left - 1) {
        const Bit& bit =
            machine_.binarizer.bits()[64 * (word % shape_.half) + std::countr_zero(left)];
        demands.try_emplace(bit.column, machine_.schema.features[bit.column])
            .first->second.add(bit, word < shape_.half);
      }
    }
    std::vector<std::string> found;
    for (const auto& [column, demand] : demands) {
      if (!demand.is_possible()) return std::nullopt;
      found.push_back(demand.text(may_be_missing_[column]));
    }
    return found;
  }

  const Machine& machine_;
  const Question& question_;
  kernel::Shape shape_;
  std::vector<bool> may_be_missing_;
  std::vector<Word> row_;
};

}  // namespace

Report explain(const Machine& machine, std::span<const kernel::Clauses> classes,
               const Question& question) {
  const Explainer explainer(machine, question);
  const datasets::Target& target = machine.target;
  Report report;
  if (target.is_regression()) {
    const double per_vote = (target.most - target.least) / machine.settings.threshold;
    report.values["scale"] = {
        {"least", target.least}, {"per_vote", per_vote}, {"most", target.most}};
    report.say("value", fmt::format("{:g}, plus {:g} for each vote, up to {:g}", target.least,
                                    per_vote, target.most));
  }
  for (int number = 0; number < machine.classes(); ++number) {
    if (question.class_number.value_or(number) != number) continue;
    const std::vector<Sentence> all = explainer.sentences(classes[number]);
    Json told{{"name", target.is_regression() ? Json() : Json(target.classes[number])}};
    std::string heading =
        counted(all.size(), question.batch != nullptr ? "true clause" : "different clause");
    if (question.batch != nullptr) {
      std::int64_t votes = 0;
      for (const Sentence& one : all) votes += one.votes;
      told["votes"] = votes;
      heading = fmt::format("{:+} votes from {}", votes, heading);
    }
    if (target.is_regression()) {
      report.say("clauses", heading);
    } else {
      report.say("class", target.classes[number] + ": " + heading);
    }
    told["clauses"] = explainer.tell(all, report);
    report.values["classes"].push_back(told);
  }
  return report;
}

}  // namespace tessera::tsetlin
