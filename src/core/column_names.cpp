#include "core/column_names.hpp"

#include <fmt/core.h>

#include <set>

#include "core/blanks.hpp"
#include "core/error.hpp"
#include "core/text.hpp"
#include "core/unicode.hpp"

namespace tessera {
namespace {

// Two names are alike if they share one of these.
std::set<std::string> loose_spellings(const std::string& name) {
  const std::string whole = normalized(name), bare(trimmed(whole));
  if (bare.empty()) return {};
  return {replaced(whole, " ", "_"), replaced(bare, " ", "_")};
}

}  // namespace

ColumnNames::ColumnNames(std::vector<std::string> names) : names_(std::move(names)) {
  for (std::size_t place = 0; place < names_.size(); ++place) {
    equal_.emplace(normalized(names_[place]), place);
    for (const std::string& spelling : loose_spellings(names_[place]))
      alike_.emplace(spelling, place);
  }
}

std::optional<std::size_t> ColumnNames::find(const std::string& name,
                                             const std::string& source) const {
  std::string exact = normalized(name);
  // Blanks around a name are only padding, unless some column may have had them.
  if (!equal_.contains(exact) && !alike_.contains(replaced(exact, " ", "_")))
    exact = std::string(trimmed(exact));
  const auto [first, end] = equal_.equal_range(exact);
  return first != end && (!exact.empty() || name.empty()) ? first->second
                                                          : find_alike(name, {}, source);
}

std::string ColumnNames::spelling_of(const std::string& name, const std::string& source) const {
  const auto place = find(name, source);
  return place ? names_[*place] : std::string(trimmed(name));
}

std::vector<int> ColumnNames::pair_with(const std::vector<std::string>& others,
                                        const std::string& source) const {
  std::vector<int> places(others.size(), -1);
  std::vector<bool> is_taken(names_.size());
  const auto take = [&](std::size_t other, std::size_t place) {
    places[other] = static_cast<int>(place);
    is_taken[place] = true;
  };
  auto unpaired = equal_;
  for (std::size_t i = 0; i < others.size(); ++i) {
    const auto [first, end] = unpaired.equal_range(normalized(others[i]));
    if (first == end) continue;
    take(i, first->second);
    unpaired.erase(first);
  }
  for (std::size_t i = 0; i < others.size(); ++i) {
    if (places[i] >= 0) continue;
    if (const auto place = find_alike(others[i], is_taken, source)) take(i, *place);
  }
  return places;
}

std::optional<std::size_t> ColumnNames::find_alike(const std::string& name,
                                                   const std::vector<bool>& is_taken,
                                                   const std::string& source) const {
  std::optional<std::size_t> found;
  for (const std::string& spelling : loose_spellings(name)) {
    for (auto [at, end] = alike_.equal_range(spelling); at != end; ++at) {
      if (!is_taken.empty() && is_taken[at->second]) continue;
      if (found && found != at->second)
        throw InputError(fmt::format(
            "{}: the name {} may mean the column {} or {}; spell it exactly", source,
            quoted_text(name), quoted_text(names_[*found]), quoted_text(names_[at->second])));
      found = at->second;
    }
  }
  return found;
}

std::vector<std::string> untrimmed_items(std::string_view list) {
  std::vector<std::string> items(1);
  for (const char letter : list) {
    if (letter == ',') {
      items.emplace_back();
    } else {
      items.back() += letter;
    }
  }
  return items;
}

}  // namespace tessera
