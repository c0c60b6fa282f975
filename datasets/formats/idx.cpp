// MNIST's IDX: a type, sizes and values, all big-endian. The labels are a file of their own.
#include <fmt/core.h>

#include <algorithm>

#include "core/error.hpp"
#include "core/numbers.hpp"
#include "datasets/formats/typed.hpp"
#include "store/linked.hpp"

namespace tessera::datasets {
namespace {

std::size_t size_of_type(char type) {
  switch (type) {
    case 8:
    case 9: return 1;
    case 11: return 2;
    case 12:
    case 13: return 4;
    case 14: return 8;
    default: return 0;
  }
}

std::uint64_t big_endian(std::string_view bytes) {
  std::uint64_t value = 0;
  for (const char byte : bytes) value = value << 8U | static_cast<unsigned char>(byte);
  return value;
}

class IdxArray {
 public:
  explicit IdxArray(Bytes file) : bytes(std::move(file)) {
    const std::string head(bytes.at(0, 32));
    if (!looks_like_idx(head)) throw InputError(fmt::format("{} is not an IDX file", bytes.path()));
    type_ = head[2];
    dimensions = static_cast<unsigned char>(head[3]);
    start_ = 4 + 4 * dimensions;
    if (head.size() < start_) throw truncated();
    rows = big_endian(head.substr(4, 4));
    for (std::size_t at = 8; at < start_; at += 4)
      width = std::min<std::uint64_t>(width * big_endian(head.substr(at, 4)), 1U << 31U);
  }

  std::string load(std::uint64_t first, std::uint64_t count) {
    const std::size_t row = width * size_of_type(type_);
    const std::string_view found = bytes.at(start_ + first * row, count * row);
    if (found.size() < count * row) throw truncated();
    return std::string(found);
  }

  // Returns the columns of loaded rows, which it turns into little-endian ones.
  std::vector<Numbers> decode(std::string loaded, TypedBlock& block) const {
    Numbers cells;
    cells.size = size_of_type(type_);
    cells.kind = type_ == 8    ? Numbers::Kind::unsigned_whole
                 : type_ >= 13 ? Numbers::Kind::real
                               : Numbers::Kind::whole;
    cells.stride = static_cast<std::ptrdiff_t>(cells.size * width);
    for (std::size_t at = 0; cells.size > 1 && at < loaded.size(); at += cells.size)
      std::reverse(&loaded[at], &loaded[at] + cells.size);
    const auto own = std::make_shared<const std::string>(std::move(loaded));
    block.owners.push_back(own);
    cells.first = own->data();
    return columns_of(cells, width, static_cast<std::ptrdiff_t>(cells.size));
  }

  Bytes bytes;
  std::size_t dimensions = 0;
  std::uint64_t rows = 0, width = 1;

 private:
  [[nodiscard]] InputError truncated() const {
    return InputError(
        fmt::format("{} is truncated: it is shorter than its header says", bytes.path()));
  }

  char type_ = 0;
  std::size_t start_ = 0;
};

class Idx final : public TypedSource {
 public:
  Idx(Bytes bytes, const Reading& reading) : TypedSource(reading), images_(std::move(bytes)) {
    const std::string& path = images_.bytes.path();
    if (images_.dimensions == 1)
      throw InputError(fmt::format("{} holds labels; give the file of images in its place", path));
    set_shape(path, images_.rows, images_.width, reading);
    if (images_.rows > 0) images_.load(0, 1);  // before millions of columns are given names
    layout.format = "IDX";
    const std::string labels =
        reading.labels_file.empty() ? store::idx_labels_beside(path) : reading.labels_file;
    if (labels.empty()) return;
    const IdxArray& found = labels_.emplace(Bytes(labels));
    if (found.width != 1 || found.rows != images_.rows) {
      throw InputError(fmt::format("{} does not hold one label for each of the {} images in {}",
                                   labels, images_.rows, path));
    }
    layout.label_name = "label";
  }

  Bytes* file() override { return &images_.bytes; }

 private:
  std::function<TypedBlock()> fetch(std::uint64_t first, std::size_t rows,
                                    const Demand& /*demand*/) override {
    return [this, images = images_.load(first, rows),
            labels = labels_ ? labels_->load(first, rows) : ""]() mutable {
      TypedBlock block;
      block.set_columns(images_.decode(std::move(images), block));
      if (labels_) block.labels = {labels_->decode(std::move(labels), block)[0]};
      return block;
    };
  }

  IdxArray images_;
  std::optional<IdxArray> labels_;
};

}  // namespace

bool looks_like_idx(std::string_view start) {
  return start.size() >= 4 && start[0] == 0 && start[1] == 0 && size_of_type(start[2]) > 0 &&
         start[3] >= 1 && start[3] <= 7;
}

std::unique_ptr<Source> open_idx(Bytes bytes, const Reading& reading) {
  return std::make_unique<Idx>(std::move(bytes), reading);
}

}  // namespace tessera::datasets
