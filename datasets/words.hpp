// What the words of a column say about it.
#pragma once

#include "datasets/survey.hpp"

namespace tessera::datasets {

// Like $12.50, 12% or 1,234.5, and unlike the bands 10-19, <5 and 65+.
bool is_dressed_number(const std::string& word);

// Whether most of its cells that are not missing are numbers, plain or dressed.
bool is_mostly_numbers(const WordCounts& words, std::uint64_t numbers);

// These say what the user may not have meant, to follow "the column has"; usually nothing.
std::string doubt_about(const WordCounts& words, const Layout& layout);
// Of a column that is about to be taken as categories, though it has so many numbers too.
std::string doubt_about_numbers(const WordCounts& words, std::uint64_t numbers);
// Of a column of codes, which `cells` has as text.
std::string doubt_about_codes(const Cells& cells, std::size_t column);

}  // namespace tessera::datasets
