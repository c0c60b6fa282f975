// Which texts of a column are one category, and the number of each.
#pragma once

#include <map>
#include <unordered_map>

#include "datasets/column_types.hpp"

namespace tessera::datasets {

// For each text as a file spells it: its category's number, or NaN if it marks a missing cell.
using CategoryCodes = std::unordered_map<std::string, double>;

// A column's categories, by the texts that stand for them.
class KnownCategories {
 public:
  // With `are_words_numbers`, a number stands for its value, however it is spelt.
  KnownCategories(const Column& column, bool are_words_numbers);

  [[nodiscard]] std::optional<double> find(const std::string& word) const;

 private:
  Column::Match match_;
  bool are_words_numbers_;
  CategoryCodes by_spelling_, by_key_;
  std::map<double, double> by_value_, by_truth_;
};

// Adds the categories that a column of text lacks, in the order of their bytes, each in its
// commonest spelling. A new column also gets its way of matching. Throws InputError, which starts
// with `path`.
CategoryCodes list_categories(const ScannedColumn& scanned, const std::string& path);

// The reader of a text file takes the blanks off each cell, and an empty one is missing. This
// throws InputError if one of the column's `rows` cells could then be several things to its model.
void refuse_blurred_categories(const ScannedColumn& scanned, std::uint64_t rows,
                               const std::string& path);

}  // namespace tessera::datasets
