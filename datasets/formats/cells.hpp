// A block of rows as its file has them, before any column has a type or a role.
#pragma once

#include <array>
#include <bit>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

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
  Words() = default;
  Words(Words&&) = default;
  Words& operator=(Words&&) = default;

  double cell(std::string_view word) {
    auto found = numbers_.find(word);
    if (found == numbers_.end()) {
      const auto number = static_cast<std::uint32_t>(words_.size());
      found = numbers_.emplace(words_.emplace_back(word), number).first;
    }
    return std::bit_cast<double>(tag << 32U | found->second);
  }

  static bool is_word(double cell) { return std::bit_cast<std::uint64_t>(cell) >> 32U == tag; }
  static std::uint32_t number(double cell) {
    return static_cast<std::uint32_t>(std::bit_cast<std::uint64_t>(cell));
  }
  const std::string& operator[](std::uint32_t number) const { return words_[number]; }

 private:
  static constexpr std::uint64_t tag = 0x7ffc0000;

  std::deque<std::string> words_;  // they never move, so the keys below stay valid
  std::unordered_map<std::string_view, std::uint32_t> numbers_;
};

struct Cells : Batch {
  Words words;
  std::uint64_t lines = 0;
  std::array<std::uint64_t, mark_kinds> first_marks{nowhere, nowhere, nowhere, nowhere};
  Fault fault;  // the rows end before it
};

}  // namespace tessera::datasets
