// One rank's training rows, in chunks. Those that fit stay on the device. The others go to a
// scratch file that has no name, so that nothing is left behind, and each is fetched while the one
// before it is counted.
#pragma once

#include <cstdio>
#include <future>

#include "learn/tree/binning.hpp"

namespace tessera::tree {

// The numbers of one rank's rows, which rise and are below 2^33. Kernels use only the low words.
struct RowNumbers {
  std::vector<std::uint32_t> low_words;
  std::size_t below_2_32 = 0;  // how many of them

  void add(std::uint64_t number) {
    low_words.push_back(static_cast<std::uint32_t>(number));
    if (number >> 32U == 0) ++below_2_32;
  }
  [[nodiscard]] std::size_t size() const { return low_words.size(); }
  [[nodiscard]] std::uint64_t operator[](std::size_t row) const {
    return low_words[row] + (row < below_2_32 ? 0 : std::uint64_t{1} << 32U);
  }
};

class RowStore {
 public:
  enum class Form : std::uint8_t { dense, sparse, unbinned };

  // It takes half of `memory`. There will be at most `rows` rows, each in so many `trees` at once.
  RowStore(const kernels::Device& device, kernel::Backend& backend, const Binning& binning,
           Form form, std::uint64_t rows, std::size_t memory, std::string scratch, int trees = 1);

  // Adds some rows of a batch.
  void add(const datasets::Batch& batch, std::span<const std::uint32_t> rows,
           std::span<const kernel::Term> terms);
  // Adds dense rows whose categories have been replaced by their bins. If it takes rows as they
  // are, there are none, and they may be floats.
  [[nodiscard]] bool takes_as_they_are() const;
  template <class T>
  void add(View<const T> values, std::span<const kernel::Term> terms);
  // These two move a chunk's rows to another rank's store.
  std::string copy_of(std::size_t chunk);
  void add_copy(const std::string& copy, std::size_t rows);
  void finish();

  [[nodiscard]] bool is_sparse() const { return form_ == Form::sparse; }
  [[nodiscard]] std::size_t chunks() const { return chunks_.size(); }
  [[nodiscard]] std::uint64_t spilled_bytes() const { return file_size_; }
  [[nodiscard]] std::uint64_t rows_before(std::size_t chunk) const;
  // The rows are valid until the next call. Chunks must be taken in order.
  kernel::Rows fetch(std::size_t number);

 private:
  struct Buffers {
    kernels::Buffer<kernel::Term> terms;
    kernels::Buffer<std::byte> cells;
    kernels::Buffer<std::int32_t> nodes;
  };
  struct Chunk {
    std::size_t rows = 0, bytes = 0;
    std::optional<std::uint64_t> offset;  // in the file
    Buffers own;
  };

  Buffers& open_chunk(std::size_t rows, std::size_t bytes);
  void close_chunk();
  void close_sparse_row(kernel::Term term);
  void close_sparse_chunk();
  void write(View<std::byte> bytes);
  void read_ahead(std::size_t number);

  kernels::Device device_;
  kernel::Backend& backend_;
  const Binning& binning_;
  Form form_;
  std::size_t width_, chunk_bytes_, chunk_rows_, room_;
  std::uint64_t rows_left_;
  std::string scratch_;

  std::vector<Chunk> chunks_;
  Buffers* open_ = nullptr;
  std::size_t capacity_ = 0;  // of the open chunk, in rows
  std::tuple<kernels::Buffer<float>, kernels::Buffer<double>> edges_;
  std::vector<double> gathered_;
  std::vector<std::uint32_t> starts_{0}, entries_;
  std::vector<kernel::Term> terms_;

  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{nullptr, std::fclose};
  std::uint64_t file_size_ = 0;
  std::array<Buffers, 2> staging_;
  std::vector<std::byte> on_the_way_;  // to a GPU
  std::future<void> ahead_;            // last, so that it ends before what it uses
};

}  // namespace tessera::tree
