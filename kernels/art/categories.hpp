// The templates of an ART network, which stay on the device.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "kernels/art/rule.hpp"
#include "kernels/device/tasks.hpp"

namespace tessera::kernels::art {

// Inputs or templates. Each has an even number of pairs, padded with `zeros`.
struct Rows {
  std::span<const Pair> pairs;
  std::span<const int> sizes;
  // A row resonates only with a category of its label, and raises its vigilance past each other one
  // that it tries, as in Fuzzy ARTMAP. Without labels, all are 0.
  std::span<const int> labels;

  [[nodiscard]] std::size_t count() const { return sizes.size(); }
};

struct RowStore {
  std::vector<Pair> pairs;
  std::vector<int> sizes, labels;

  [[nodiscard]] Rows rows() const { return {pairs, sizes, labels}; }
  [[nodiscard]] Rows rows(std::size_t first, std::size_t count) const {
    const std::size_t width = pairs.size() / sizes.size();
    return {std::span(pairs).subspan(first * width, count * width),
            std::span(sizes).subspan(first, count), std::span(labels).subspan(first, count)};
  }
};

struct Lesson {
  // The category that each row went to. It stops short at a row that would pass the limit.
  std::vector<int> chosen;
  bool changed = false;  // any template
};

struct Backend;

class Categories {
 public:
  Categories(const Device& device, int width, const Law& law, const Rows& templates = {});
  Categories(Categories&&) noexcept;
  ~Categories();

  [[nodiscard]] int count() const;
  [[nodiscard]] RowStore templates() const;

  // With the result of taking the rows one at a time.
  Lesson learn(const Rows& rows, int limit);
  // For each row, the category with the highest choice, whatever the vigilance.
  std::vector<Candidate> predict(const Rows& rows);

 private:
  void reserve(std::size_t count);

  std::unique_ptr<Backend> backend_;
};

}  // namespace tessera::kernels::art
