#include "ir/condition.hpp"

#include <algorithm>

namespace tessera {

Condition Condition::any_of(std::vector<Condition> members) {
  const int spare = static_cast<int>(members.size()) - 1;
  return {std::nullopt, std::move(members), spare};
}

// At most `spare` fail, unless at least one more does.
Condition Condition::negated() const {
  std::vector<Condition> parts;
  parts.reserve(members.size());
  for (const Condition& member : members) parts.push_back(member.negated());
  if (!constraint) {
    const int others = static_cast<int>(parts.size()) - spare - 1;
    return {std::nullopt, std::move(parts), others};
  }
  const auto flipped = [](const Limit& end) { return Limit{end.value, !end.strict, end.node}; };
  const Constraint& own = *constraint;
  if (own.upper.value.lo < Constraint::infinity)
    parts.push_back({Constraint{own.subject, flipped(own.upper)}});
  if (own.lower.value.hi > -Constraint::infinity || parts.empty())
    parts.push_back({Constraint{.subject = own.subject, .upper = flipped(own.lower)}});
  return any_of(std::move(parts));
}

void Condition::simplify() {
  if (constraint) return;
  const bool is_choice = spare + 1 == std::ssize(members);
  std::vector<Condition> kept;
  for (Condition& member : members) {
    member.simplify();
    if (is_choice && !member.always_holds() && member.spare + 1 == std::ssize(member.members)) {
      spare += member.spare;
      std::ranges::move(member.members, std::back_inserter(kept));
    } else if (!is_choice && spare == 0 && !member.constraint && member.spare == 0) {
      std::ranges::move(member.members, std::back_inserter(kept));
    } else if (!member.always_holds()) {
      kept.push_back(std::move(member));
    }
  }
  members = std::move(kept);
  if (always_holds()) {
    *this = {};
  } else if (members.size() == 1) {
    *this = Condition(std::move(members.front()));
  }
}

void Condition::visit(const std::function<void(Condition&, Constraint&)>& look) {
  if (constraint) return look(*this, *constraint);
  for (Condition& member : members) member.visit(look);
}

}  // namespace tessera
