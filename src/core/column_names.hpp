// Finds a column by its name, which users, files and other libraries may each spell differently.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tessera {

// Names are equal if they are after Unicode normalisation. They are alike if they differ only in
// the blanks at their ends, which a text file loses, or in blanks that LightGBM wrote as
// underscores. An equal name always goes before one that is alike.
class ColumnNames {
 public:
  explicit ColumnNames(std::vector<std::string> names);

  // Returns the place of the first equal name, or else of the one that is alike. Throws
  // InputError, which starts with `source`, if several are alike.
  [[nodiscard]] std::optional<std::size_t> find(const std::string& name,
                                                const std::string& source) const;
  // Returns the spelling that `find` finds, or else the name without the blanks at its ends.
  [[nodiscard]] std::string spelling_of(const std::string& name, const std::string& source) const;
  // Gives each of these a place of its own, or -1. Equal names pair off in their order.
  [[nodiscard]] std::vector<int> pair_with(const std::vector<std::string>& others,
                                           const std::string& source) const;

 private:
  [[nodiscard]] std::optional<std::size_t> find_alike(const std::string& name,
                                                      const std::vector<bool>& is_taken,
                                                      const std::string& source) const;

  std::vector<std::string> names_;
  std::multimap<std::string, std::size_t> equal_, alike_;
};

// Returns the items between commas with their blanks, which may be part of a name.
std::vector<std::string> untrimmed_items(std::string_view list);

}  // namespace tessera
