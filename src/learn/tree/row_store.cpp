#include "learn/tree/row_store.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/parallel.hpp"
#include "store/atomic.hpp"

namespace tessera::tree {
namespace {

using kernel::Term;

constexpr std::size_t cells_in_a_task = 1 << 19, max_cells_in_a_task = 1 << 22;
constexpr std::size_t spare_bytes = 16;  // as the last bins are read in whole words

template <class T>
View<std::byte> bytes_of(View<T> view) {
  return {reinterpret_cast<std::byte*>(view.data), view.bytes(), view.place};
}

}  // namespace

void RowNumbers::add(std::uint64_t first, std::size_t count) {
  if (size_ == 0) first_ = first;
  const auto list = [&](std::uint64_t from, std::size_t many) {
    for (std::uint64_t number = from; number < from + many; ++number) {
      low_words_.push_back(static_cast<std::uint32_t>(number));
      below_2_32_ += number >> 32U == 0 ? 1 : 0;
    }
  };
  if (low_words_.empty() && first != first_ + size_) list(first_, size_);
  if (!low_words_.empty()) list(first, count);
  size_ += count;
}

RowStore::RowStore(const kernels::Device& device, kernel::Backend& backend, const Binning& binning,
                   Form form, std::uint64_t rows, std::size_t memory, std::string scratch,
                   int trees)
    : device_(device),
      backend_(backend),
      binning_(binning),
      form_(form),
      width_(binning.features().size()),
      chunk_bytes_(std::min<std::size_t>(
          memory / 16, form == Form::unbinned && !device.gpu ? 8 << 20 : 64 << 20)),
      // The backend needs some bytes for each row of a chunk in each tree.
      chunk_rows_((trees == 1 ? chunk_bytes_ : std::min<std::size_t>(memory / 16, 512 << 20)) / 24 /
                      trees +
                  1),
      room_(memory / 2 - 2 * chunk_bytes_),
      rows_left_(rows),
      scratch_(std::move(scratch)) {
  // A GPU that has room for all the rows takes them as one chunk, and can then grow whole trees.
  if (const std::uint64_t bytes = rows * (width_ + 2 * sizeof(Term));
      device.gpu && form == Form::dense &&
      bytes <= std::min<std::uint64_t>(room_, std::uint64_t{1} << 33U) &&
      24 * rows * trees <= std::min<std::uint64_t>(memory / 16, std::uint64_t{1} << 33U)) {
    chunk_bytes_ = std::max<std::size_t>(chunk_bytes_, bytes);
    chunk_rows_ = std::max<std::size_t>(chunk_rows_, rows);
  }
  for (std::size_t column = 0; column < width_; ++column) {
    if (binning.features()[column].categorical) categorical_.push_back(column);
  }
}

RowStore::Buffers& RowStore::open_chunk(std::size_t rows, std::size_t bytes) {
  Chunk& chunk = chunks_.emplace_back();
  const std::size_t needed = bytes + rows * (sizeof(Term) + sizeof(std::int32_t));
  capacity_ = rows;
  if (needed <= room_) {
    room_ -= needed;
    chunk.own = {{device_, rows}, {device_, bytes + spare_bytes}, {device_, rows}};
    device_.zero(chunk.own.nodes.view());
    return *(open_ = &chunk.own);
  }
  room_ = 0;
  chunk.offset = file_size_;
  for (Buffers& buffers : staging_) {
    room_in(buffers.terms, device_, rows);
    room_in(buffers.cells, device_, bytes + spare_bytes);
  }
  return *(open_ = staging_.data());
}

void RowStore::close_chunk() {
  const Buffers* buffers = std::exchange(open_, nullptr);
  if (buffers == nullptr || !chunks_.back().offset) return;
  write(bytes_of(buffers->terms.view().slice(0, chunks_.back().rows)));
  write(buffers->cells.view().slice(0, chunks_.back().bytes));
}

void RowStore::write(View<std::byte> bytes) {
  if (!file_) {
    if (scratch_.empty()) scratch_ = std::filesystem::temp_directory_path();
    std::string name = scratch_ + "/tessera-rows-XXXXXX";
    file_.reset(fdopen(mkstemp(name.data()), "w+b"));
    if (!file_) store::throw_write_error(scratch_, errno);
    unlink(name.c_str());
  }
  if (device_.gpu) on_the_way_ = device_.download(bytes);
  if (std::fwrite(device_.gpu ? on_the_way_.data() : bytes.data, 1, bytes.size, file_.get()) !=
          bytes.size ||
      std::fflush(file_.get()) != 0)
    store::throw_write_error("rows to --scratch " + scratch_, errno);
  file_size_ += bytes.size;
}

RowStore::Room RowStore::take_room(std::size_t rows) {
  const std::size_t row_bytes = width_ * (form_ == Form::unbinned ? sizeof(double) : 1);
  if (open_ == nullptr) {
    const std::size_t most =
        std::clamp<std::size_t>(chunk_bytes_ / (row_bytes + sizeof(Term)), 1,
                                std::min<std::uint64_t>(rows_left_, chunk_rows_));
    open_chunk(most, most * row_bytes);
  }
  Chunk& chunk = chunks_.back();
  const Room room{std::min(rows, capacity_ - chunk.rows), open_->terms.data() + chunk.rows,
                  open_->cells.data() + chunk.bytes};
  chunk.rows += room.rows;
  chunk.bytes += room.rows * row_bytes;
  rows_left_ -= room.rows;
  return room;
}

// Rows that lie together are binned where they are. Others are gathered, and their categories
// replaced by bins.
void RowStore::fill(const Room& room, const Part& part, std::size_t first) const {
  const kernels::Device device = device_.aside();
  const datasets::Batch& batch = part.batch;
  const std::span rows = part.rows.subspan(first, room.rows);
  device.copy(View<Term>{room.terms, room.rows, device.place()},
              View<const Term>{&part.terms[first], room.rows});
  const auto store = [&]<class T>(const T* cells) {
    const View<const T> values{cells, room.rows * width_};
    if (form_ == Form::unbinned)
      return device.copy(View<T>{reinterpret_cast<T*>(room.cells), values.size, device.place()},
                         values);
    backend_.bin(values, static_cast<int>(width_),
                 std::get<kernels::Buffer<kernel::EdgeOf<T>>>(edges_).data(),
                 reinterpret_cast<std::uint8_t*>(room.cells));
  };
  const auto gather = [&]<class T>(T /*type*/) {
    std::vector<T> gathered(room.rows * width_);
    for (std::size_t i = 0; i < room.rows; ++i) {
      T* cells = &gathered[i * width_];
      batch.visit(rows[i],
                  [&](std::size_t column, double value) { cells[column] = static_cast<T>(value); });
      for (const std::size_t column : categorical_) {
        if (!std::isnan(cells[column]))
          cells[column] = static_cast<T>(binning_.bin_of(column, cells[column]));
      }
    }
    store(std::as_const(gathered).data());
  };
  batch.with_cells([&]<class T>(const T* cells) {
    if constexpr (std::is_floating_point_v<T>) {
      if (batch.is_on_gpu)
        return backend_.bin_listed(cells, rows, static_cast<int>(width_),
                                   std::get<kernels::Buffer<T>>(edges_).data(),
                                   reinterpret_cast<std::uint8_t*>(room.cells));
    }
    if (form_ == Form::unbinned && !std::is_same_v<T, double>) return gather(double{});
    if (batch.is_sparse() || !categorical_.empty() || rows.back() - rows.front() + 1 != rows.size())
      return gather(kernel::EdgeOf<T>{});
    store(cells + rows.front() * width_);
  });
}

void RowStore::add(std::span<const Part> parts) {
  struct Task {
    Room room;
    const Part* part;
    std::size_t first;
  };
  std::vector<Task> tasks;
  const auto run_all = [&] {
    parallel_for(device_.threads, tasks.size(),
                 [&](std::size_t i) { fill(tasks[i].room, *tasks[i].part, tasks[i].first); });
    tasks.clear();
  };
  // Rows are binned 64 at a time, so that a feature's edges are fetched once for them.
  const std::size_t most = std::max(cells_in_a_task / width_ / 64 * 64,
                                    std::clamp<std::size_t>(max_cells_in_a_task / width_, 1, 64));
  for (const Part& part : parts) {
    if (is_sparse()) {
      add_sparse(part);
      continue;
    }
    part.batch.with_cells([&]<class T>(const T* /*cells*/) {
      auto& edges = std::get<kernels::Buffer<kernel::EdgeOf<T>>>(edges_);
      if (edges.size() == 0 && form_ == Form::dense)
        edges = {device_, binning_.search_trees<kernel::EdgeOf<T>>()};
    });
    for (std::size_t done = 0; done < part.rows.size(); done += tasks.back().room.rows) {
      if (is_full()) {
        run_all();
        close_chunk();
      }
      tasks.push_back({take_room(std::min(part.rows.size() - done, most)), &part, done});
    }
  }
  run_all();
}

void RowStore::add_sparse(const Part& part) {
  const std::vector<int>& places = binning_.places_of_features();
  for (std::size_t i = 0; i < part.rows.size(); ++i) {
    part.batch.visit(part.rows[i], [&](std::size_t column, double value) {
      if (!places.empty() && places[column] < 0) return;
      const int bin = binning_.bin_of(column, value);
      if (bin != binning_.features()[column].zero)
        entries_.push_back(kernel::sparse_entry(column, bin));
    });
    std::sort(entries_.begin() + starts_.back(), entries_.end());
    close_sparse_row(part.terms[i]);
  }
}

double RowStore::mean_entries() const {
  return static_cast<double>(chunks_[0].bytes) / sizeof(std::uint32_t) /
             static_cast<double>(chunks_[0].rows) -
         1;
}

// A copy has the rows' terms, and then their cells.
std::string RowStore::copy_of(std::size_t chunk) {
  const std::size_t rows = fetch(chunk).count;
  const Buffers& buffers = chunks_[chunk].offset ? staging_.at(chunk % 2) : chunks_[chunk].own;
  std::string copy;
  for (const View<std::byte> part : {bytes_of(buffers.terms.view().slice(0, rows)),
                                     buffers.cells.view().slice(0, chunks_[chunk].bytes)}) {
    copy.resize(copy.size() + part.size);
    device_.copy(bytes_of(host_view(copy).slice(copy.size() - part.size, part.size)), part);
  }
  return copy;
}

void RowStore::add_copy(const std::string& copy, std::size_t rows) {
  std::vector<Term> terms(rows);
  std::copy_n(copy.data(), rows * sizeof(Term), reinterpret_cast<char*>(terms.data()));
  const std::string_view cells = std::string_view(copy).substr(rows * sizeof(Term));
  for (std::size_t done = 0; !is_sparse() && done < rows;) {
    if (is_full()) close_chunk();
    const Room room = take_room(rows - done);
    device_.copy(View<Term>{room.terms, room.rows, device_.place()},
                 host_view(terms).slice(done, room.rows));
    const View<const char> bins{&cells[done * width_], room.rows * width_};
    device_.copy(View<char>{reinterpret_cast<char*>(room.cells), bins.size, device_.place()}, bins);
    done += room.rows;
  }
  if (!is_sparse()) return;
  std::vector<std::uint32_t> words(cells.size() / sizeof(std::uint32_t));
  std::ranges::copy(cells, reinterpret_cast<char*>(words.data()));
  for (std::size_t row = 0; row < rows; ++row) {
    const std::uint32_t* entries = words.data() + rows + 1;
    entries_.insert(entries_.end(), entries + words[row], entries + words[row + 1]);
    close_sparse_row(terms[row]);
  }
}

void RowStore::close_sparse_row(Term term) {
  starts_.push_back(static_cast<std::uint32_t>(entries_.size()));
  terms_.push_back(term);
  if (4 * entries_.size() + 24 * terms_.size() >= chunk_bytes_ / 2 || terms_.size() == chunk_rows_)
    close_sparse_chunk();
}

void RowStore::close_sparse_chunk() {
  if (terms_.empty()) return;
  starts_.insert(starts_.end(), entries_.begin(), entries_.end());
  const View<std::byte> cells = bytes_of(host_view(starts_));
  const Buffers& buffers = open_chunk(terms_.size(), cells.size);
  device_.copy(buffers.terms.view(), host_view(terms_));
  device_.copy(buffers.cells.view(), cells);
  chunks_.back().rows = terms_.size();
  chunks_.back().bytes = cells.size;
  close_chunk();
  starts_ = {0};
  entries_.clear();
  terms_.clear();
}

void RowStore::finish() {
  close_sparse_chunk();
  close_chunk();
}

std::uint64_t RowStore::rows_before(std::size_t chunk) const {
  std::uint64_t rows = 0;
  for (const Chunk& one : std::span(chunks_).first(chunk)) rows += one.rows;
  return rows;
}

void RowStore::read_ahead(std::size_t number) {
  if (number == chunks_.size() || !chunks_[number].offset) return;
  ahead_ = std::async(std::launch::async, [this, number] {
    const Chunk& chunk = chunks_[number];
    const Buffers& to = staging_.at(number % 2);
    auto offset = static_cast<off_t>(chunk.offset.value_or(0));
    for (const View<std::byte> part :
         {bytes_of(to.terms.view().slice(0, chunk.rows)), to.cells.view().slice(0, chunk.bytes)}) {
      if (device_.gpu && on_the_way_.size() < part.size) on_the_way_.resize(part.size);
      if (pread(fileno(file_.get()), device_.gpu ? on_the_way_.data() : part.data, part.size,
                offset) != static_cast<ssize_t>(part.size))
        throw Error(fmt::format("cannot read rows back from --scratch {}: {}", scratch_,
                                std::strerror(errno)));
      if (device_.gpu) device_.gpu->aside()->copy(part.data, on_the_way_.data(), part.size);
      offset += static_cast<off_t>(part.size);
    }
  });
}

kernel::Rows RowStore::fetch(std::size_t number) {
  const Chunk& chunk = chunks_[number];
  if (chunk.offset) {
    if (!ahead_.valid()) read_ahead(number);
    ahead_.get();
  }
  read_ahead(number + 1);
  const Buffers& buffers = chunk.offset ? staging_.at(number % 2) : chunk.own;
  kernel::Rows rows{.count = static_cast<int>(chunk.rows),
                    .width = static_cast<int>(width_),
                    .terms = buffers.terms.data(),
                    .nodes = buffers.nodes.data()};
  if (form_ == Form::dense) rows.bins = reinterpret_cast<const std::uint8_t*>(buffers.cells.data());
  if (form_ == Form::unbinned) rows.values = reinterpret_cast<const double*>(buffers.cells.data());
  if (form_ == Form::sparse) {
    rows.starts = reinterpret_cast<const std::uint32_t*>(buffers.cells.data());
    rows.entries = rows.starts + chunk.rows + 1;
  }
  return rows;
}

}  // namespace tessera::tree
