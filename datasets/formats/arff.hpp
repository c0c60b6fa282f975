// The head of an ARFF file, whose rows are delimited text.
#pragma once

#include "datasets/formats/source.hpp"

namespace tessera::datasets {

struct ArffHead {
  std::size_t bytes = 0, lines = 0;  // up to the first row
  std::vector<std::string> names = {};
  std::vector<std::size_t> nominal = {};  // the columns that list their categories
};

// Nothing if the text does not start with one. Throws InputError for sparse rows.
std::optional<ArffHead> read_arff_head(Bytes& bytes, std::uint64_t begin, char line_end);

}  // namespace tessera::datasets
