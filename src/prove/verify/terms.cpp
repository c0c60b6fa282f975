#include "prove/verify/terms.hpp"

namespace tessera::prove::verify {
namespace {

// A conjunction may multiply its members' terms up to this many.
constexpr std::size_t max_product = 1024;

class TermLister {
 public:
  using List = std::vector<Term>;

  TermLister(const std::vector<Clause>& clauses, std::span<const Enclosed> outputs)
      : clauses_(clauses), outputs_(outputs) {}

  List of_clause(int place) {
    const Clause& clause = clauses_[place];
    if (!clause.is_gate()) return of_constraint(place);
    std::vector<List> members;
    int needed = -clause.spare;
    for (int member = place + 1; member < clause.end; member = clauses_[member].end, ++needed)
      members.push_back(of_clause(member));
    if (needed <= 0) return {{}};
    if (clause.spare == 0) {
      List all{{}};
      for (const List& member : members) all = both(all, member);
      return all;
    }
    // A list holds where at least so many of the members so far do.
    std::vector<List> at_least(needed + 1);
    at_least[0] = {{}};
    for (const List& member : members) {
      for (int count = needed; count > 0; --count)
        std::ranges::move(both(at_least[count - 1], member), std::back_inserter(at_least[count]));
    }
    return at_least.back();
  }

  bool is_exact = true;

 private:
  [[nodiscard]] List of_constraint(int place) const {
    const Clause& clause = clauses_[place];
    const Enclosed range =
        clause.sign() > 0 ? outputs_[clause.output()] : -outputs_[clause.output()];
    if (clause.strict ? range.lo >= clause.limit.hi : range.lo > clause.limit.hi) return {};
    return range.hi < clause.limit.lo ? List{{}} : List{{place}};
  }

  List both(const List& first, const List& second) {
    if (std::min(first.size(), second.size()) > 1 && first.size() * second.size() > max_product) {
      is_exact = false;
      return first.size() <= second.size() ? first : second;
    }
    List made;
    for (const Term& one : first) {
      for (const Term& other : second)
        std::ranges::copy(other, std::back_inserter(made.emplace_back(one)));
    }
    return made;
  }

  const std::vector<Clause>& clauses_;
  std::span<const Enclosed> outputs_;
};

}  // namespace

Terms terms_of(const std::vector<Clause>& clauses, std::span<const Enclosed> outputs) {
  TermLister lister(clauses, outputs);
  std::vector<Term> all = lister.of_clause(0);
  return {std::move(all), lister.is_exact};
}

}  // namespace tessera::prove::verify
