// What an associative memory recalls for some rows, column by column.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tessera {

struct Recalled {
  // Something that is known of each row, such as its `outcome` or its `steps`. It has either texts
  // or numbers. A missing text is empty, and a missing number is NaN.
  struct Fact {
    std::string name;
    std::vector<std::string> texts = {};
    std::vector<double> numbers = {};
  };

  [[nodiscard]] std::size_t rows() const { return facts.empty() ? 0 : facts[0].texts.size(); }

  std::vector<std::string> columns = {};
  // A Hopfield network gives a number for each cell, row by row. It is NaN if nothing was recalled.
  std::vector<double> numbers = {};
  // A clique network gives each cell's count of possible symbols, and those symbols in order.
  std::vector<std::uint32_t> symbol_counts = {};
  std::vector<std::string> symbols = {};
  std::vector<Fact> facts = {};  // The first is the `outcome`.
};

}  // namespace tessera
