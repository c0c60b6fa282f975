#include "learn/tree/row_store.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "store/atomic.hpp"

namespace tessera::tree {
namespace {

using kernel::Term;

constexpr std::size_t gathered_cells = 1 << 18;

template <class T>
View<std::byte> bytes_of(View<T> view) {
  return {reinterpret_cast<std::byte*>(view.data), view.bytes(), view.place};
}

}  // namespace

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
      scratch_(std::move(scratch)) {}

RowStore::Buffers& RowStore::open_chunk(std::size_t rows, std::size_t bytes) {
  Chunk& chunk = chunks_.emplace_back();
  const std::size_t needed = bytes + rows * (sizeof(Term) + sizeof(std::int32_t));
  capacity_ = rows;
  if (needed <= room_) {
    room_ -= needed;
    chunk.own = {{device_, rows}, {device_, bytes}, {device_, rows}};
    device_.zero(chunk.own.nodes.view());
    return *(open_ = &chunk.own);
  }
  room_ = 0;
  chunk.offset = file_size_;
  for (Buffers& buffers : staging_) {
    room_in(buffers.terms, device_, rows);
    room_in(buffers.cells, device_, bytes);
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

template <class T>
void RowStore::add(View<const T> values, std::span<const Term> terms) {
  const std::size_t row_bytes = width_ * (form_ == Form::unbinned ? sizeof(T) : 1);

  for (std::size_t done = 0; done < terms.size();) {
    if (open_ == nullptr) {
      const std::size_t rows =
          std::clamp<std::size_t>(chunk_bytes_ / (row_bytes + sizeof(Term)), 1,
                                  std::min<std::uint64_t>(rows_left_, chunk_rows_));
      open_chunk(rows, rows * row_bytes);
    }
    Chunk& chunk = chunks_.back();
    const std::size_t count = std::min(terms.size() - done, capacity_ - chunk.rows);
    const View<const T> part = values.slice(done * width_, count * width_);
    device_.copy(open_->terms.view().slice(chunk.rows, count),
                 View<const Term>{&terms[done], count});
    std::byte* cells = open_->cells.data() + chunk.bytes;
    if (form_ == Form::unbinned || !std::is_floating_point_v<T>) {
      device_.copy(View<T>{reinterpret_cast<T*>(cells), part.size, device_.place()}, part);
    } else if constexpr (std::is_floating_point_v<T>) {
      auto& edges = std::get<kernels::Buffer<T>>(edges_);
      if (edges.size() == 0) edges = {device_, binning_.search_trees<T>()};
      backend_.bin(part, static_cast<int>(width_), edges.data(),
                   reinterpret_cast<std::uint8_t*>(cells));
    }
    chunk.rows += count;
    chunk.bytes += count * row_bytes;
    rows_left_ -= count;
    done += count;
    if (chunk.rows == capacity_) close_chunk();
  }
}

template void RowStore::add(View<const float>, std::span<const Term>);
template void RowStore::add(View<const double>, std::span<const Term>);

bool RowStore::takes_as_they_are() const {
  return form_ == Form::dense &&
         std::ranges::none_of(binning_.features(), &kernel::Feature::categorical);
}

void RowStore::add(const datasets::Batch& batch, std::span<const std::uint32_t> rows,
                   std::span<const Term> terms) {
  const std::vector<kernel::Feature>& features = binning_.features();
  if (is_sparse()) {
    for (std::size_t i = 0; i < rows.size(); ++i) {
      batch.visit(rows[i], [&](std::size_t column, double value) {
        const int bin = binning_.bin_of(column, value);
        if (bin != features[column].zero) entries_.push_back(features[column].first + bin);
      });
      std::sort(entries_.begin() + starts_.back(), entries_.end());
      close_sparse_row(terms[i]);
    }
    return;
  }
  std::vector<std::size_t> categorical;
  for (std::size_t column = 0; column < width_; ++column) {
    if (features[column].categorical) categorical.push_back(column);
  }
  if (rows.size() == batch.rows && categorical.empty() && !batch.is_sparse() && !batch.borrowed)
    return add(host_view(batch.values), terms);
  // A few rows at a time, as sparse ones may be long in full.
  for (std::size_t done = 0; done < rows.size();) {
    const std::size_t count = std::min(rows.size() - done, gathered_cells / (width_ + 1) + 1);
    gathered_.assign(count * width_, 0);
    for (std::size_t i = 0; i < count; ++i) {
      double* cells = &gathered_[i * width_];
      batch.visit(rows[done + i], [&](std::size_t column, double value) { cells[column] = value; });
      for (const std::size_t column : categorical) {
        if (!std::isnan(cells[column])) cells[column] = binning_.bin_of(column, cells[column]);
      }
    }
    add(host_view(std::as_const(gathered_)), terms.subspan(done, count));
    done += count;
  }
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
  if (!is_sparse()) return add(View<const char>{cells.data(), cells.size()}, terms);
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
      if (device_.gpu) device_.gpu->upload_aside(part.data, on_the_way_.data(), part.size);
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
