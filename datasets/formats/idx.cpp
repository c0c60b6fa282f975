// MNIST's IDX: a type, sizes and values, all big-endian. The labels are a file of their own.
#include <fmt/core.h>

#include <cmath>

#include "core/error.hpp"
#include "datasets/formats/source.hpp"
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

  [[nodiscard]] std::vector<double> decode(std::string_view loaded) const {
    const std::size_t size = std::max<std::size_t>(size_of_type(type_), 1);
    const auto* unsigned_bytes = reinterpret_cast<const unsigned char*>(loaded.data());
    if (type_ == 8) return {unsigned_bytes, unsigned_bytes + loaded.size()};
    std::vector<double> values(loaded.size() / size);
    for (std::size_t i = 0; i < values.size(); ++i) {
      const std::uint64_t bits = big_endian(loaded.substr(i * size, size));
      const std::size_t unused = 64 - 8 * size;
      values[i] = type_ == 14 ? std::bit_cast<double>(bits)
                  : type_ == 13
                      ? std::bit_cast<float>(static_cast<std::uint32_t>(bits))
                      : static_cast<double>(static_cast<std::int64_t>(bits << unused) >> unused);
      if (std::isnan(values[i])) values[i] = missing;
    }
    return values;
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

class Idx final : public ArraySource {
 public:
  Idx(Bytes bytes, const Reading& reading) : images_(std::move(bytes)) {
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

  Piece load(std::uint64_t begin, std::uint64_t until) override {
    Piece piece = ArraySource::load(begin, until);
    piece.bytes = images_.load(begin, piece.cells.rows);
    if (labels_) piece.cells.labels = labels_->decode(labels_->load(begin, piece.cells.rows));
    return piece;
  }

  Bytes* file() override { return &images_.bytes; }

  [[nodiscard]] Cells parse(Piece piece, const Uses& /*uses*/) const override {
    piece.cells.values = images_.decode(piece.bytes);
    return std::move(piece.cells);
  }

 private:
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
