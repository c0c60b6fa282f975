#include "learn/tsetlin/data.hpp"

#include "core/digest.hpp"
#include "learn/metrics.hpp"

namespace tessera::tsetlin {

void Rows::append(const Rows& from, std::size_t row, const kernel::Shape& shape, double truth) {
  if (shape.sparse) {
    lists.append(from.lists[row]);
  } else {
    const kernel::Word* first = &from.bits[row * shape.row_words];
    bits.insert(bits.end(), first, first + shape.row_words);
  }
  truths.push_back(truth);
}

RowCounts Data::counts() const {
  RowCounts found{static_cast<double>(rows(Set::training).size()), 0};
  for (const Rows& own : sets) found.all += static_cast<double>(own.size());
  return found;
}

std::string Data::digest() const {
  Digest all;
  for (const Rows& own : sets) {
    if (own.size() > 0 || &own != &rows(Set::validation))
      all.add(std::span(own.bits)).add(std::span(own.truths));
    if (!own.weights.empty()) all.add(std::span(own.weights));
    if (machine.settings.sparse)
      all.add(std::span(own.lists.entries)).add(std::span(own.lists.starts));
  }
  for (const datasets::LabelSet& labels : label_sets) all.add(std::span(labels)).add("|");
  return all.hex();
}

Scores Data::scores(std::size_t epochs) const {
  Scores found{.metric = machine.history.metric, .unseen_labels = unseen_labels};
  if (epochs > 0) found.values = machine.history.epochs[epochs - 1].scores;
  for (std::size_t set = 0; set < set_count; ++set) {
    if (sets.at(set).size() == 0 && static_cast<Set>(set) == Set::validation) continue;
    found.rows.at(set) = sets.at(set).size();
    if (machine.target.is_regression() || sets.at(set).size() == 0) continue;
    Metrics metrics(machine.target);
    for (const double truth : sets.at(set).truths)
      label_sets.empty() ? metrics.add(truth, std::max(truth, 0.0))
                         : metrics.add(labels_of(truth), {});
    found.baselines.at(set) = metrics.baseline();
  }
  return found;
}

void Data::resolve(Parameters& given) const {
  if (!given.start_model.empty()) return;
  given.task = machine.target.task();
  machine.settings.resolve(given);
}

}  // namespace tessera::tsetlin
