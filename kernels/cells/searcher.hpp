// Runs the tasks of the search for trees on a device.
#pragma once

#include <span>
#include <vector>

#include "kernels/cells/query.hpp"
#include "kernels/device/device.hpp"

namespace tessera::kernels::cells {

using Words = std::vector<Word>;

// The arrays of a Query, on the host.
struct Tables {
  [[nodiscard]] int width() const;  // of an open box
  // Appends the sides of the whole domain.
  void append_domain(Words& box) const;
  // Whether these words are an open box of this query.
  [[nodiscard]] bool fits(std::span<const Word> box) const;

  std::vector<Side> sides;
  std::vector<Node> nodes;
  std::vector<int> roots, tests;
  std::vector<Literal> literals;
  std::vector<Clause> clauses;
  Words masks;
  std::vector<double> edges;
};

// Those tables in one array on a device.
class PlacedQuery {
 public:
  PlacedQuery(const Device& device, const Tables& tables);

  [[nodiscard]] const Query* on_device() const { return reinterpret_cast<Query*>(bytes_.data()); }
  [[nodiscard]] long long scratch_words() const;
  [[nodiscard]] int widest_sum() const { return widest_sum_; }

 private:
  Buffer<std::byte> bytes_;
  Query query_{};
  int widest_sum_ = 0;
};

class Searcher {
 public:
  struct Job {
    const PlacedQuery* query;
    const Words* box;
    Sum budget;
    double tolerance;
  };

  struct Found {
    Words counts;  // for each job
    Words open;    // boxes, one after another and in no particular order
  };

  // The words of device memory that a job with a box of this width may fill.
  static std::size_t words_for(std::size_t width) { return (max_stack + 2) * width; }

  Found run(const Device& device, std::span<const Job> jobs);

 private:
  Buffer<Word> boxes_, scratch_, counts_, open_;
  Buffer<Task> tasks_;
  Buffer<long long> open_words_;
};

}  // namespace tessera::kernels::cells
