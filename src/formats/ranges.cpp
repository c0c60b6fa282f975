#include "formats/ranges.hpp"

#include <fmt/core.h>

#include <cmath>
#include <set>

#include "core/column_names.hpp"

namespace tessera {
namespace {

// Each item's name, which may be any text, or else is empty. In `text`, they become blanks.
std::vector<std::string> take_names(std::string& text) {
  std::vector<std::string> names(1);
  const std::string typed = text;
  int open = 0;
  for (std::size_t at = 0, start = 0; at < text.size(); ++at) {
    open += text[at] == '(' ? 1 : text[at] == ')' ? -1 : 0;
    if (text[at] == '=') {
      names.back() = typed.substr(start, at - start);
      text.replace(start, at + 1 - start, at + 1 - start, ' ');
      open = 0;
    } else if (text[at] == ',' && open == 0 && typed.find_first_of("=:", start) < at) {
      names.emplace_back();
      start = at + 1;
    }
  }
  return names;
}

// Two decimals between the same doubles would pass for one, though no number lies between them.
Variable checked_variable(const std::string& name, const Limit& lower, const Limit& upper,
                          const Formula& formula, const std::string& source) {
  Variable variable = variable_between(name, lower, upper, formula);
  if (variable.is_fixed() && formula.is_greater(lower.node, upper.node))
    throw InputError(fmt::format("{}: the domain{} is reversed; put its lower end first", source,
                                 name.empty() ? "" : " of " + name));
  return variable;
}

using Box = std::vector<Constraint>;

// Returns the end that is further up or down. Where that is uncertain, the result encloses both.
Limit further(const Limit& a, const Limit& b, bool up) {
  if (a.node >= 0 && a.node == b.node) return a;
  if (a.value.lo >= b.value.hi) return up ? a : b;
  if (b.value.lo >= a.value.hi) return up ? b : a;
  return {hull(a.value, b.value)};
}

Box box_of(const Condition& condition, const Formula& formula, std::size_t variables) {
  Box box(variables);
  if (const auto& one = condition.constraint) {
    const Formula::Node& node = formula.nodes()[one->subject];
    if (node.op == kernels::Op::variable) box[node.number] = *one;
  }
  for (const Condition& member : condition.members) {
    const Box own = box_of(member, formula, variables);
    const bool all = condition.spare == 0;
    for (std::size_t i = 0; i < variables; ++i) {
      box[i] = &member == &condition.members.front()
                   ? own[i]
                   : Constraint{0, further(box[i].lower, own[i].lower, all),
                                further(box[i].upper, own[i].upper, !all)};
    }
  }
  return box;
}

bool holds_from(const Limit& limit, const Limit& own, Enclosed end, bool is_upper) {
  const bool same =
      limit.node >= 0 && limit.node == own.node && end.lo == own.value.lo && end.hi == own.value.hi;
  return !limit.strict &&
         (same || (is_upper ? limit.value.lo >= end.hi : limit.value.hi <= end.lo));
}

}  // namespace

std::vector<std::optional<std::size_t>> match_items(const Domain& domain,
                                                    const std::vector<std::string>& names,
                                                    const std::string& source, const char* items) {
  std::vector<std::optional<std::size_t>> found(domain.size());
  const auto unnamed = static_cast<std::size_t>(std::ranges::count(names, ""));
  if (unnamed > 1 && (unnamed != domain.size() || unnamed != names.size())) {
    throw InputError(fmt::format("{} has {} {} for {} variables; give one for all, or one for each",
                                 source, unnamed, items, domain.size()));
  }
  const ColumnNames variables(names_of(domain));
  std::set<std::string> seen;
  for (std::size_t item = 0; item < names.size(); ++item) {
    const std::string name = variables.spelling_of(names[item], source);
    // The columns `size` and `size(cm)` are no vector.
    const bool is_vector = std::ranges::count(domain, name, &Variable::name) == 0;
    bool used = false;
    for (std::size_t i = 0; i < domain.size(); ++i) {
      const bool named = !name.empty() && (is_vector ? domain[i].name.starts_with(name + "(")
                                                     : domain[i].name == name);
      if (named || (name.empty() && !found[i] && (unnamed == 1 || i == item))) found[i] = item;
      used = used || named;
    }
    if (name.empty() || (used && seen.insert(name).second)) continue;
    throw InputError(used ? fmt::format("{} names {} twice", source, name)
                          : fmt::format("{}: there is no variable '{}'; they are {}", source, name,
                                        some_of(names_of(domain))));
  }
  return found;
}

Ranges::Ranges(const std::string& text, const std::vector<std::string>& columns)
    : source_(fmt::format("--domain '{}'", text)) {
  if (text.empty()) return;
  std::string ends = text;
  names_ = take_names(ends);
  const ColumnNames known(columns);
  for (std::string& name : names_) name = known.spelling_of(name, source_);
  Tokens tokens(ends, source_, false);
  Formula scratch;
  ExpressionParser parser(tokens, scratch,
                          {[](const std::string&) { return std::nullopt; }, "write LO:HI"});
  do {
    if (tokens.at("[")) throw tokens.expected("LO:HI");
    const Limit lower = parser.end();
    if (ends_.size() == names_.size()) throw tokens.expected("NAME=LO:HI");
    if (names_[ends_.size()].empty() && !tokens.at(":")) throw tokens.expected("':'");
    const Limit upper = tokens.accept(":") ? parser.end() : lower;
    ends_.push_back(checked_variable(names_[ends_.size()], lower, upper, scratch, source_));
  } while (tokens.accept(","));
  if (!tokens.at(Tokens::Kind::end) || ends_.size() != names_.size()) throw tokens.expected("','");
}

std::vector<std::string> Ranges::names() const {
  return std::ranges::count(names_, "") == 0 ? names_ : std::vector<std::string>{};
}

void Ranges::apply_to(Domain& domain) const {
  const auto items = match_items(domain, names_, source_, "ranges");
  for (std::size_t i = 0; i < domain.size(); ++i) {
    const auto item = items[i];
    if (!item) continue;
    const std::string name = domain[i].name;
    domain[i] = ends_[*item];
    domain[i].name = name;
  }
}

void take_domain_from(Condition& condition, const Formula& formula, const Ranges& given,
                      Domain& domain) {
  const Box box = box_of(condition, formula, domain.size());
  for (std::size_t i = 0; i < domain.size(); ++i)
    domain[i] =
        checked_variable(domain[i].name, box[i].lower, box[i].upper, formula, "the property");
  given.apply_to(domain);
  condition.visit([&](Condition& leaf, const Constraint& one) {
    const Formula::Node& node = formula.nodes()[one.subject];
    if (node.op != kernels::Op::variable) return;
    const Variable& variable = domain[node.number];
    if (holds_from(one.lower, box[node.number].lower, variable.lower, false) &&
        holds_from(one.upper, box[node.number].upper, variable.upper, true))
      leaf = {};
  });
}

void check_domain(const Domain& inputs, const std::string& source) {
  const Domain domain = free_part(inputs);
  for (const Variable& variable : domain) {
    const auto refuse = [&](const char* why) {
      return InputError(fmt::format("{}: the domain of {} is {}", source, variable.name, why));
    };
    if (variable.lower.lo > variable.upper.hi) throw refuse("reversed; put its lower end first");
    if (!std::isfinite(variable.width().hi) || !std::isfinite(variable.width().lo))
      throw refuse("infinite; give finite ends, as in --domain=LO:HI");
    if (variable.width().lo <= 0) throw refuse("too narrow for double precision; widen it");
  }
  if (domain.empty())
    throw InputError(source + ": the domain is a point; give at least one variable a range");
  if (domain.size() > kernels::max_variables) {
    throw InputError(
        fmt::format("{}: there are {} variables, and set inversion takes at most {}; "
                    "fix the others, as in --domain {}=0",
                    source, domain.size(), kernels::max_variables, domain.back().name));
  }
  const Enclosed volume = volume_of(domain);
  if (!std::isfinite(volume.hi) || volume.lo < 1e-290) {
    throw InputError(
        source +
        ": the domain's volume is out of the range of double precision; rescale the variables");
  }
}

}  // namespace tessera
