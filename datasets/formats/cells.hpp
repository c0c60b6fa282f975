// A block of rows as its file has them, before any column has a type or a role.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "core/rows.hpp"
#include "datasets/batch.hpp"

namespace tessera::datasets {

// A place orders the rows of a file: the offset of a row's block, plus its line within the block.
inline constexpr std::uint64_t nowhere = ~std::uint64_t{0};

struct Fault {
  std::uint64_t place = nowhere;
  std::string message;
};

// The decimal marks that numbers have. A doubtful one might group thousands, as in 1,234.
enum Mark : std::uint8_t { point, doubtful_point, comma, doubtful_comma, mark_kinds };

// A cell of text is a NaN that carries the number of its word.
class Words {
 public:
  double cell(std::string_view word) {
    // Most words repeat, and a table of the recent ones finds them faster than the map can.
    std::size_t hash = word.size();
    for (const char c : word.substr(word.size() - std::min<std::size_t>(word.size(), 4)))
      hash = 31 * hash + static_cast<unsigned char>(c);
    std::uint32_t& recent =
        recent_[(37 * hash + static_cast<unsigned char>(word.empty() ? 0 : word[0])) %
                recent_.size()];
    if (recent >= words_.size() || words_[recent] != word) {
      const auto [found, is_new] = numbers_.try_emplace(std::string(word), words_.size());
      if (is_new) words_.emplace_back(word);
      recent = found->second;
    }
    return std::bit_cast<double>(tag << 32U | recent);
  }

  [[nodiscard]] std::size_t size() const { return words_.size(); }
  static bool is_word(double cell) { return std::bit_cast<std::uint64_t>(cell) >> 32U == tag; }
  static std::uint32_t number(double cell) {
    return static_cast<std::uint32_t>(std::bit_cast<std::uint64_t>(cell));
  }
  const std::string& operator[](std::uint32_t number) const { return words_[number]; }

 private:
  static constexpr std::uint64_t tag = 0x7ffc0000;

  std::vector<std::string> words_;
  std::unordered_map<std::string, std::uint32_t> numbers_;
  std::array<std::uint32_t, 1024> recent_{};
};

// Lines that were passed over, and the first few of them.
struct Skipped {
  std::uint64_t count = 0;
  std::vector<Fault> first = {};

  void add(const Skipped& more) {
    count += more.count;
    first.insert(first.end(), more.first.begin(), more.first.end());
    std::ranges::sort(first, {}, &Fault::place);
    first.resize(std::min<std::size_t>(first.size(), 5));
  }
};

// For each label that is not an integer: a bit for each count of zeros that it was written
// with at its end, as 2.5 and 2.50 may be two codes. It is given up one past `max_spelt_labels`.
using LabelSpellings = std::map<double, std::uint32_t>;
inline constexpr std::size_t max_spelt_labels = 256;

// A column that is copied to an output.
struct KeptColumn {
  static constexpr std::size_t labels_apart = nowhere;

  std::size_t number;
  std::string name;
};

struct TypedColumn {
  Numbers cells;
  const std::vector<std::string>* categories = nullptr;  // The cells are then places among these.
  std::optional<Numbers> exact = {};  // the integers, if the cells have rounded them
};

// A block's columns in their own types. Those that were not demanded may be missing.
struct TypedBlock {
  void set_columns(const std::vector<Numbers>& all) {
    columns.reserve(all.size());
    for (const Numbers& cells : all) columns.push_back({cells});
  }
  // A text such as NA is a missing label.
  void set_labels(std::vector<std::string> texts);

  std::vector<TypedColumn> columns;
  std::optional<TypedColumn> labels;
  std::optional<Numbers> weights;
  // Gives a row's exact text, or nothing for a null, for each column whose cells may have lost it.
  std::map<std::size_t, std::function<std::optional<std::string>(std::size_t)>> originals;
  std::vector<std::shared_ptr<const void>> owners;
};

struct Cells : Batch {
  // Where a column of the file stands among the values.
  [[nodiscard]] std::optional<std::size_t> place_of(std::size_t column) const {
    if (!typed) return column;
    const auto found = std::ranges::lower_bound(parsed, column);
    if (found == parsed.end() || *found != column) return std::nullopt;
    return found - parsed.begin();
  }

  // If the source has typed columns, the values are only those of the columns in `parsed`.
  std::optional<TypedBlock> typed;
  std::vector<std::size_t> parsed;
  LabelSpellings label_spellings;
  Skipped bad_lines, comments;  // only comments that look like rows
  Words words;
  std::uint64_t lines = 0;
  std::array<std::uint64_t, mark_kinds> first_marks{nowhere, nowhere, nowhere, nowhere};
  Fault fault;  // the rows end before it
};

}  // namespace tessera::datasets
