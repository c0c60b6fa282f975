// An audit's questions for the search for trees. A pair of rows shares all its variables but one,
// which has a twin. The difference of the two scores is then a sum of trees itself, in which all
// that does not depend on that column has cancelled.
#include "prove/audit/audit.hpp"
#include "prove/outputs.hpp"
#include "prove/trees/points.hpp"
#include "prove/trees/search.hpp"

namespace tessera::prove::audit {
namespace {

using kernels::point;
using trees::ColumnView;

class TreeProver final : public Prover {
 public:
  TreeProver(const Context& context, const Audit& audit)
      : audit_(audit), scores_(*audit.function->tree_function()), search_(context) {
    // A question's tables may be as large as the model.
    std::size_t nodes = 1;
    for (int number = 0; number < scores_.count(); ++number) {
      for (const trees::Term& term : scores_.output(number).sum->terms) nodes += term.tree->size();
    }
    capacity_ = std::clamp<std::size_t>((1 << 26) / nodes, 1, 1024);
  }

  [[nodiscard]] bool has_room() const override { return search_.open_questions() < capacity_; }
  void ask(std::uint64_t number, Instance instance) override {
    search_.ask(number, question_of(instances_[number] = std::move(instance)));
  }
  void begin_round() override { search_.begin_round(); }
  void resume(const Saved& saved, const InstanceOf& instance_of) override {
    search_.resume(saved.state.as<trees::SearchState>(), saved.shards, [&](std::uint64_t number) {
      return question_of(instances_[number] = instance_of(number));
    });
  }

  void step() override { search_.step(); }
  [[nodiscard]] verify::Words contribution() const override { return search_.contribution(); }
  std::optional<std::vector<Finding>> advance(std::span<const std::uint64_t> sums) override {
    const auto ended = search_.advance(sums);
    if (!ended) return std::nullopt;
    std::vector<Finding> findings;
    for (const trees::Standing& standing : *ended) {
      findings.push_back(finding_of(standing, instances_.at(standing.number)));
      instances_.erase(standing.number);
    }
    return findings;
  }
  void pause() override { search_.pause(); }
  Document save(store::Writer& shard) override { return Document::of(search_.save(shard)); }
  [[nodiscard]] std::uint64_t evaluated() const override { return search_.evaluated(); }

 private:
  [[nodiscard]] std::shared_ptr<const ColumnView> twin_view(int shift) const {
    ColumnView view = scores_.view();
    view.replaced = audit_.column;
    view.twin = static_cast<int>(audit_.columns.size());
    view.steps = steps_;
    view.shift = shift;
    return std::make_shared<const ColumnView>(std::move(view));
  }

  // The score in one view exceeds that in another by more than the margin.
  trees::Clause exceeds(const std::shared_ptr<const ColumnView>& high,
                        const std::shared_ptr<const ColumnView>& low) {
    const trees::Score& score = scores_.output(audit_.score, audit_.score_minus);
    const Enclosed margin = point(audit_.margin.value_or(0));
    trees::Clause clause{change(score, high, low).reaches(margin, true)};
    if (score.is_capped())
      clause.push_back(seen_in(score, low).reaches(point(score.most) - margin, false).opposite());
    return clause;
  }

  // The score falls somewhere only if it does so from some cell of the column to the next.
  void ask_about_order(trees::Question& question) {
    const Variable& column = audit_.columns[audit_.column];
    steps_.clear();
    for (const trees::Term& term : scores_.output(audit_.score, audit_.score_minus).sum->terms) {
      for (const TreeNode& node : *term.tree) {
        if (node.feature == audit_.column && node.threshold >= column.least_value() &&
            node.threshold < column.greatest_value())
          steps_.push_back(column.is_integer ? std::floor(node.threshold) : node.threshold);
      }
    }
    std::ranges::sort(steps_);
    steps_.erase(std::unique(steps_.begin(), steps_.end()), steps_.end());
    if (steps_.empty()) return;
    question.variables.push_back(
        {"", point(-0.5), point(static_cast<double>(steps_.size()) - 0.5)});
    question.variables.back().is_integer = true;
    const bool rises = audit_.kind == Kind::increasing;
    question.clauses = {exceeds(twin_view(rises ? 0 : 1), twin_view(rises ? 1 : 0))};
  }

  // The two rows can swap, so the first has the earlier class. That the lead changes follows from
  // the other literals, but it is the one that prunes.
  void ask_about_influence(trees::Question& question) {
    question.variables.push_back(audit_.columns[audit_.column]);
    const auto twin = twin_view(0), own = std::make_shared<const ColumnView>(scores_.view());
    if (audit_.compares_scores()) return question.clauses.push_back(exceeds(twin, own));
    for (int first = 0; first < scores_.count(); ++first) {
      for (int second = first + 1; second < scores_.count(); ++second) {
        const trees::Score& lead = scores_.lead(second, first);
        trees::Clause& clause = question.clauses.emplace_back(scores_.answers(first));
        clause.insert(clause.begin(), change(lead, twin, own).reaches({0, 0}, true));
        clause.push_back(seen_in(lead, twin).reaches({0, 0}, true));
      }
    }
  }

  void ask_about_row(trees::Question& question, double prediction) {
    if (const auto margin = audit_.margin) {
      const auto level_at = [&](double change) {
        return before_link(audit_.function->link(), {point(prediction) + point(change)}, change > 0)
            .value;
      };
      question.clauses = {{scores_.output(0).reaches(level_at(*margin), true)},
                          {scores_.output(0).reaches(level_at(-*margin), false).opposite()}};
      return;
    }
    for (int other = 0; other < scores_.count(); ++other) {
      if (other != static_cast<int>(prediction))
        question.clauses.push_back({scores_.beats(other, static_cast<int>(prediction))});
    }
  }

  std::shared_ptr<const trees::Question> question_of(const Instance& instance) {
    if (audit_.problem) return audit_.problem->trees;
    auto question = std::make_shared<trees::Question>(trees::Question{instance.region, {}});
    audit_.kind == Kind::robust    ? ask_about_row(*question, instance.prediction)
    : audit_.kind == Kind::ignores ? ask_about_influence(*question)
                                   : ask_about_order(*question);
    return question;
  }

  // A short number in a cell between the column's thresholds.
  [[nodiscard]] double value_in_cell(std::size_t cell) const {
    const Variable& column = audit_.columns[audit_.column];
    const double lo = cell == 0           ? column.least_value()
                      : column.is_integer ? steps_[cell - 1] + 1
                                          : std::nextafter(steps_[cell - 1], HUGE_VAL);
    return trees::plain_value({lo, cell < steps_.size() ? steps_[cell] : column.greatest_value()},
                              column.is_integer);
  }

  // A value at a threshold would not survive being printed, so it goes a millionth further in.
  static Finding around(const Instance& instance, const std::vector<trees::Pick>& picks,
                        Finding found) {
    std::vector<double> point = found.nearest = instance.centre;
    for (const auto& [variable, lo, hi] : picks) {
      const double centre = instance.centre.at(variable), edge = std::clamp(centre, lo, hi);
      const double room = 1e-6 * std::max(std::abs(edge), std::abs(edge - centre));
      point[variable] = found.nearest[variable] = edge;
      if (edge != centre && !instance.region[variable].is_integer)
        point[variable] =
            trees::plain_value({std::max(lo, edge - room), std::min(hi, edge + room)}, false);
    }
    found.rows = {row_at(instance.region, point)};
    return found;
  }

  [[nodiscard]] Finding finding_of(const trees::Standing& standing,
                                   const Instance& instance) const {
    Finding found{standing.number,
                  !standing.witness.empty()                      ? Verdict::sat
                  : standing.counts[trees::Count::undecided] > 0 ? Verdict::unknown
                                                                 : Verdict::unsat,
                  {},
                  {},
                  standing.digest(),
                  standing.counts[trees::Count::evaluated]};
    if (found.verdict != Verdict::sat) return found;
    if (audit_.kind == Kind::robust) return around(instance, standing.picks(), std::move(found));
    Domain variables = instance.region;
    if (audit_.kind != Kind::where)
      variables.push_back(steps_.empty() ? variables[audit_.column]
                                         : Variable{"", point(0.0), point(HUGE_VAL)});
    std::vector<double> values = trees::point_in(variables, standing.picks());
    const double twin = values.back();
    if (!steps_.empty()) values[audit_.column] = value_in_cell(step_in(standing.picks()));
    found.rows = {row_at(instance.region, values)};
    if (audit_.kind == Kind::where) return found;
    values[audit_.column] = steps_.empty() ? twin : value_in_cell(step_in(standing.picks()) + 1);
    found.rows.push_back(row_at(instance.region, values));
    return found;
  }

  [[nodiscard]] std::size_t step_in(const std::vector<trees::Pick>& picks) const {
    const bool is_picked = !picks.empty() && picks.back().variable == std::ssize(audit_.columns);
    return is_picked ? std::min(static_cast<std::size_t>(picks.back().lo), steps_.size() - 1) : 0;
  }

  const Audit& audit_;
  trees::Scores scores_;
  trees::Search search_;
  std::size_t capacity_;
  std::map<std::uint64_t, Instance> instances_;
  std::vector<double> steps_;  // the thresholds of the column whose order is in question
};

}  // namespace

std::unique_ptr<Prover> make_tree_prover(const Context& context, const Audit& audit) {
  return std::make_unique<TreeProver>(context, audit);
}

}  // namespace tessera::prove::audit
