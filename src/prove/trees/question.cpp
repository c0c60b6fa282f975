#include "prove/trees/question.hpp"

namespace tessera::prove::trees {
namespace {

bool is_same(Enclosed a, Enclosed b) { return a.lo == b.lo && a.hi == b.hi; }

template <class Edit>
std::shared_ptr<const Sum> edited(const Sum& sum, const Edit& edit) {
  auto made = std::make_shared<Sum>(sum);
  for (Term& term : made->terms) edit(term);
  return made;
}

}  // namespace

Literal Score::reaches(Enclosed level, bool is_strict) const {
  if (std::isinf(level.lo) && level.lo == level.hi) return {sum, level, is_strict};
  if (is_strict ? level.lo >= most : level.lo > most) return {sum, kernels::point(HUGE_VAL)};
  Enclosed own = (level - offset) * kernels::point(divisor) / scale;
  if (is_strict ? level.hi >= most : level.hi > most) own.hi = HUGE_VAL;
  return {sum, own, is_strict};
}

// A forest's classes share their trees, so their difference has each tree once.
Score difference(const Score& first, const Score& second) {
  const bool are_alike = is_same(first.scale, second.scale) && first.divisor == second.divisor;
  const Enclosed one{1, 1};
  const Enclosed own = are_alike ? one : first.scale * kernels::point(second.divisor),
                 other = are_alike ? one : second.scale * kernels::point(first.divisor);
  auto sum = std::make_shared<Sum>(*first.sum);
  std::map<const Tree*, std::size_t> places;
  for (std::size_t at = 0; at < sum->terms.size(); ++at) {
    sum->terms[at].factor = sum->terms[at].factor * own;
    if (are_alike) places[sum->terms[at].tree] = at;
  }
  for (const Term& term : second.sum->terms) {
    if (const auto twin = places.find(term.tree);
        twin != places.end() && sum->terms[twin->second].view == term.view) {
      auto& value = sum->terms[twin->second].value;
      value = [plus = value, minus = term.value](const TreeNode& leaf) {
        return plus(leaf) - minus(leaf);
      };
    } else {
      sum->terms.emplace_back(term).factor = -term.factor * other;
    }
  }
  sum->owners.insert(sum->owners.end(), second.sum->owners.begin(), second.sum->owners.end());
  return {sum, first.offset - second.offset, are_alike ? first.scale : one,
          are_alike ? first.divisor : first.divisor * second.divisor};
}

Score change(const Score& score, const std::shared_ptr<const ColumnView>& to,
             const std::shared_ptr<const ColumnView>& from) {
  return {edited(*score.sum, [&](Term& term) { term.view = to, term.minus = from; }),
          {0, 0},
          score.scale,
          score.divisor};
}

Score seen_in(const Score& score, const std::shared_ptr<const ColumnView>& view) {
  Score seen = score;
  seen.sum = edited(*score.sum, [&](Term& term) { term.view = view; });
  return seen;
}

Literal at_most(int variable, double threshold) {
  static const datasets::Schema one_number = [] {
    datasets::Schema schema;
    schema.features.resize(1);
    return schema;
  }();
  const auto stump = std::make_shared<const Tree>(Tree{{0, 1, threshold}, {.value = 1}, {}});
  const Term term{stump.get(), [](const TreeNode& leaf) { return leaf.value; },
                  std::make_shared<const ColumnView>(ColumnView{&one_number, {variable}})};
  return {std::make_shared<const Sum>(Sum{{term}, {stump}}), {1, 1}};
}

Scores::Scores(const TreeFunction& function, bool has_own_codes)
    : function_(function),
      view_(std::make_shared<const ColumnView>(ColumnView{
          &function.schema, function.places, has_own_codes ? &function.columns : nullptr})) {}

const Score& Scores::output(int number, int minus) {
  if (const auto found = made_.find({number, minus}); found != made_.end()) return found->second;
  if (minus >= 0) return made_[{number, minus}] = difference(output(number), output(minus));
  const auto own = std::make_shared<const TreeSum>(function_.output(number));
  auto sum = std::make_shared<Sum>(Sum{{}, {own}});
  for (const TreeSum::Term& term : own->terms)
    sum->terms.push_back(
        {.tree = term.tree, .value = term.value, .view = view_, .rectifier = term.rectifier});
  return made_[{number, minus}] = {sum, kernels::point(own->offset), own->scale, own->divisor,
                                   own->most};
}

const Score& Scores::lead(int number, int other) {
  const int first = function_.marks_classes ? count() : 0;
  return output(first + number, first + other);
}

Clause Scores::answers(int number) {
  if (function_.marks_classes) return {output(count() + number).reaches({1, 1}, false)};
  Clause all;
  for (int other = 0; other < count(); ++other) {
    if (other != number) all.push_back(beats(number, other));
  }
  return all;
}

std::vector<Clause> both_of(const std::vector<Clause>& first, const std::vector<Clause>& second) {
  std::vector<Clause> all;
  for (const Clause& one : first) {
    for (const Clause& other : second) {
      Clause& joined = all.emplace_back(one);
      joined.insert(joined.end(), other.begin(), other.end());
    }
  }
  return all;
}

std::vector<Clause> negation_of(const Clause& clause) {
  std::vector<Clause> ways;
  for (auto failing = clause.begin(); failing != clause.end(); ++failing)
    ways.emplace_back(clause.begin(), failing).push_back(failing->opposite());
  return ways;
}

}  // namespace tessera::prove::trees
