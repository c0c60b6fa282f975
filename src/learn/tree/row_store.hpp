// One rank's training rows, in chunks. Those that fit stay on the device. The others go to a
// scratch file that has no name, so that nothing is left behind, and each is fetched while the one
// before it is counted.
#pragma once

#include <cstdio>
#include <future>

#include "learn/tree/binning.hpp"

namespace tessera::tree {

// The numbers of one rank's rows, which rise and are below 2^33. Kernels use only the low words.
class RowNumbers {
 public:
  // Adds so many numbers that count up.
  void add(std::uint64_t first, std::size_t count = 1);

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::uint64_t operator[](std::size_t row) const {
    if (low_words_.empty()) return first_ + row;
    return low_words_[row] + (row < below_2_32_ ? 0 : std::uint64_t{1} << 32U);
  }
  // It is empty as long as the numbers have no gap.
  [[nodiscard]] const std::vector<std::uint32_t>& low_words() const { return low_words_; }

 private:
  std::uint64_t first_ = 0;
  std::size_t size_ = 0, below_2_32_ = 0;
  std::vector<std::uint32_t> low_words_;
};

class RowStore {
 public:
  enum class Form : std::uint8_t { dense, sparse, unbinned };

  // It takes half of `memory`. There will be at most `rows` rows, each in so many `trees` at once.
  RowStore(const kernels::Device& device, kernel::Backend& backend, const Binning& binning,
           Form form, std::uint64_t rows, std::size_t memory, std::string scratch, int trees = 1);

  // Some rows of a batch.
  struct Part {
    const datasets::Batch& batch;
    std::span<const std::uint32_t> rows;
    std::span<const kernel::Term> terms;
  };
  // Threads share the work.
  void add(std::span<const Part> parts);
  // These two move a chunk's rows to another rank's store.
  std::string copy_of(std::size_t chunk);
  void add_copy(const std::string& copy, std::size_t rows);
  void finish();

  [[nodiscard]] bool is_sparse() const { return form_ == Form::sparse; }
  // Of the sparse rows in the first chunk.
  [[nodiscard]] double mean_entries() const;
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

  // Where some dense rows of a chunk go.
  struct Room {
    std::size_t rows;
    kernel::Term* terms;
    std::byte* cells;
  };

  // Takes room for up to so many dense rows in the open chunk, which must not be full.
  Room take_room(std::size_t rows);
  [[nodiscard]] bool is_full() const {
    return open_ != nullptr && chunks_.back().rows == capacity_;
  }
  void fill(const Room& room, const Part& part, std::size_t first) const;
  void add_sparse(const Part& part);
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
  std::vector<std::size_t> categorical_;
  std::vector<std::uint32_t> starts_{0}, entries_;
  std::vector<kernel::Term> terms_;

  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{nullptr, std::fclose};
  std::uint64_t file_size_ = 0;
  std::array<Buffers, 2> staging_;
  std::vector<std::byte> on_the_way_;  // to a GPU
  std::future<void> ahead_;            // last, so that it ends before what it uses
};

}  // namespace tessera::tree
