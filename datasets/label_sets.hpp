// Multi-label rows, whose label cell lists any number of classes.
#pragma once

#include "datasets/target.hpp"

namespace tessera::datasets {

// The classes that the training rows list, or that the table declares. Names of several letters
// that differ only in case are one, unless `keeps_case`. Throws InputError if there is nothing to
// learn.
Target fit_label_sets(const Table& table, const Profile& profile, bool keeps_case);

// The numbers of a row's classes, in order. Labels that the target lacks add one -1 at the start.
using LabelSet = std::vector<int>;

// Reads a table's label cells as a multi-label target has them.
class LabelSets {
 public:
  LabelSets(const Target& target, const Table& table);

  // Takes one row's label, and counts the row for any label that training never saw.
  const LabelSet& operator()(double label);

  [[nodiscard]] const std::map<std::string, std::uint64_t>& unseen_labels() const {
    return unseen_;
  }

 private:
  struct Entry {
    LabelSet classes;
    std::vector<std::string> unseen;
  };

  std::vector<Entry> entries_;  // for each category of the label's column
  std::map<std::string, std::uint64_t> unseen_;
};

}  // namespace tessera::datasets
