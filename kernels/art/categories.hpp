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

struct Update {
  // The category that each row went to. It stops short at a row that would pass the limit.
  std::vector<int> chosen;
  bool changed = false;  // whether any template changed
};

// What each device implements. Both score a block of rows against all templates at once, and then
// score again only the templates that the block changes.
struct Backend {
  virtual ~Backend() = default;

  // `Categories` calls these, and has made room for the templates that they may add.
  virtual Update learn(const Rows& rows, int limit) = 0;
  virtual std::vector<Candidate> predict(const Rows& rows) = 0;

  Device device;
  Parameters parameters;
  int width = 0;
  int count = 0;
  Buffer<Pair> pairs;
  Buffer<int> sizes, labels;
};

std::unique_ptr<Backend> cpu_backend();
std::unique_ptr<Backend> cuda_backend();

class Categories {
 public:
  Categories(const Device& device, int width, const Parameters& parameters,
             const Rows& templates = {});

  [[nodiscard]] int count() const { return backend_->count; }
  [[nodiscard]] RowStore templates() const;

  // The result is the same as that of learning the rows one at a time.
  Update learn(const Rows& rows, int limit);
  // Returns each row's category of highest choice, whatever the vigilance.
  std::vector<Candidate> predict(const Rows& rows) { return backend_->predict(rows); }

 private:
  void reserve(std::size_t count);

  std::unique_ptr<Backend> backend_;
};

}  // namespace tessera::kernels::art
