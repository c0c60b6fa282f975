// The passes over a table once it is open: from its blocks to batches of rows.
#include <utility>

#include "core/parallel.hpp"
#include "datasets/table.hpp"

namespace tessera::datasets {

Piece Table::load(const Block& block) const {
  if (block_cache_->has(block.begin, block.end)) return {};
  constexpr std::uint64_t offset = (std::uint64_t{1} << file_bits) - 1;
  return sources_[block.begin >> file_bits]->load(block.begin & offset, block.end & offset);
}

// Whether the features are the file's columns, in their order.
bool Table::keeps_columns() const {
  return schema().features.size() == layout_.width &&
         std::ranges::is_sorted(selection_.feature_of) && selection_.feature_of[0] == 0;
}

bool Table::can_borrow() const {
  return sources_.size() == 1 && layout_.matrix && sources_[0]->holds_only_numbers(uses_) &&
         keeps_columns();
}

Batch Table::arrange(Piece piece, const Block& block) const {
  const bool borrows = piece.without_values;
  Cells cells = block_cache_->has(block.begin, block.end)
                    ? block_cache_->copy(block.begin, block.end)
                    : sources_[block.begin >> file_bits]->parse(std::move(piece), uses_);
  for (std::uint64_t& place : cells.places) place |= block.begin >> file_bits << file_bits;
  const auto changed = [&] { return InputError(path_ + " changed while it was being read"); };
  if (cells.rows != block.rows || cells.fault.place != nowhere) throw changed();
  const std::size_t width = layout_.width;
  // For each word, the last column that had it, and its value there.
  std::vector<std::pair<std::size_t, double>> looked_up(cells.words.size(), {nowhere, 0});
  const auto replace_words = [&](std::size_t number, bool has_only_words, const auto& look_up) {
    const bool apart = number == width;
    double* cell = apart ? cells.labels.data() : cells.values.data() + number;
    for (std::size_t row = 0; row < cells.rows; ++row, cell += apart ? 1 : width) {
      if (has_only_words && !std::isnan(*cell)) throw changed();
      if (!Words::is_word(*cell)) continue;
      auto& [column, value] = looked_up[Words::number(*cell)];
      if (std::exchange(column, number) != number) {
        const std::optional<double> found = look_up(cells.words[Words::number(*cell)]);
        if (!found) throw changed();
        value = *found;
      }
      *cell = value;
    }
  };
  for (const auto& entry : codes_) {
    replace_words(entry.first, true, [&codes = entry.second](const std::string& word) {
      const auto found = codes.find(word);
      return found == codes.end() ? std::nullopt : std::optional(found->second);
    });
  }
  for (const auto& entry : written_values_) {
    replace_words(entry.first, false, [&](const std::string& word) {
      return value_of(word, entry.second, decimal_ != 0 ? decimal_ : '.');
    });
  }

  Batch batch{block.first_row, cells.rows, schema().features.size()};
  batch.places = std::move(cells.places);
  if (selection_.label == width) batch.labels = std::move(cells.labels);
  const std::size_t label = selection_.label.value_or(width);
  if (label < width) batch.labels.resize(cells.rows);
  const std::size_t weight = selection_.weight.value_or(width);
  if (weight < width) batch.weights.resize(cells.rows);
  if (layout_.has_weights) batch.weights = std::move(cells.weights);
  const int* feature_of = selection_.feature_of.data();
  if (cells.is_sparse()) {
    const std::size_t first = layout_.first_index.value_or(0);
    batch.starts = {0};
    batch.values.reserve(cells.values.size());
    batch.columns.reserve(cells.values.size());
    for (std::size_t row = 0; row < cells.rows; ++row) {
      cells.visit(row, [&](std::size_t index, double value) {
        if (index - first >= width) throw changed();
        if (index - first == label) batch.labels[row] = value;
        if (index - first == weight) batch.weights[row] = value;
        if (feature_of[index - first] == Selection::unused) return;
        batch.columns.push_back(feature_of[index - first]);
        batch.values.push_back(value);
      });
      batch.starts.push_back(batch.values.size());
    }
  } else if (borrows && layout_.matrix) {
    batch.borrowed =
        std::visit([&](const auto* first) { return FirstCell(first + block.first_row * width); },
                   *layout_.matrix);
  } else if (keeps_columns()) {
    batch.values = std::move(cells.values);
  } else {
    batch.values.resize(batch.rows * batch.width);
    for (std::size_t row = 0; row < cells.rows; ++row) {
      double* to = &batch.values[row * batch.width];
      cells.visit(row, [&](std::size_t column, double value) {
        if (feature_of[column] != Selection::unused) to[feature_of[column]] = value;
      });
      if (label < width) batch.labels[row] = cells.values[row * width + label];
      if (weight < width) batch.weights[row] = cells.values[row * width + weight];
    }
  }
  return batch;
}

void Table::read_share(const std::function<void(const Batch&)>& visit, std::size_t first,
                       std::size_t end) const {
  read_in_order(every(readers_.cluster.size(), first + readers_.cluster.rank(), end), visit);
}

void Table::read_all(const std::function<void(Batch&)>& visit, std::size_t first,
                     std::size_t end) const {
  read_in_order(every(1, first, end), visit);
}

std::vector<Batch> Table::read_shared(std::size_t first) const {
  constexpr std::size_t max_batches = 32;
  Cluster& cluster = readers_.cluster;
  const std::size_t ranks = cluster.size();
  if (ranks == 1) return read(every(1, first, first + readers_.threads), Values::copied);
  const std::size_t end = std::min(first + max_batches, batches());
  std::vector<Batch> all(end - first);
  const auto each_list = [](Batch& batch, const auto& take) {
    std::apply([&](auto&... lists) { (take(lists), ...); },
               std::tie(batch.values, batch.starts, batch.columns, batch.labels, batch.places,
                        batch.weights));
  };
  std::size_t next = cluster.rank();
  read_share([&](const Batch& batch) { all[std::exchange(next, next + ranks)] = batch; }, first,
             end);
  for (std::size_t i = 0; i < all.size(); ++i) {
    Batch& batch = all[i];
    const auto parser = static_cast<int>(i % ranks);
    std::vector<std::uint64_t> sizes{batch.first_row, batch.rows, batch.width};
    each_list(batch, [&](const auto& list) { sizes.push_back(list.size()); });
    cluster.broadcast(host_view(sizes), parser);
    const std::uint64_t* size = sizes.data();
    batch.first_row = *size++;
    batch.rows = *size++;
    batch.width = *size++;
    each_list(batch, [&](auto& list) {
      list.resize(*size++);
      if (!list.empty()) cluster.broadcast(host_view(list), parser);
    });
  }
  return all;
}

void Table::read_own(const std::function<void(std::span<const Batch>)>& visit, std::size_t first,
                     std::size_t end) const {
  end = std::min(end, own_.size());
  for (std::size_t count = 0; first < end; first += count) {
    count = std::min<std::size_t>(readers_.threads * (can_borrow() ? 4 : 1), end - first);
    visit(read(std::span(own_).subspan(first, count), Values::borrowed));
  }
}

std::uint64_t Table::own_rows() const {
  std::uint64_t count = 0;
  for (const std::size_t number : own_) count += scan_.blocks[number].rows;
  return count;
}

void Table::read_own_together(int workers, const std::function<void(const Batch&, int)>& visit,
                              Values values) const {
  if (workers == 1 && (values == Values::copied || !can_borrow()))
    return read_in_order(own_, [&](Batch& batch) { visit(batch, 0); });
  for (std::size_t first = 0; first < own_.size(); first += workers)
    read_together(
        std::span(own_).subspan(first, std::min<std::size_t>(workers, own_.size() - first)), values,
        visit);
}

std::vector<std::size_t> Table::every(std::size_t stride, std::size_t first,
                                      std::size_t end) const {
  std::vector<std::size_t> numbers;
  for (; first < std::min(end, batches()); first += stride) numbers.push_back(first);
  return numbers;
}

void Table::read_in_order(std::span<const std::size_t> numbers,
                          const std::function<void(Batch&)>& visit) const {
  while (!numbers.empty()) {
    std::vector<Batch> made = read(
        numbers.first(std::min<std::size_t>(readers_.threads, numbers.size())), Values::copied);
    for (Batch& batch : made) visit(batch);
    numbers = numbers.subspan(made.size());
  }
}

std::vector<Batch> Table::read(std::span<const std::size_t> numbers, Values values) const {
  std::vector<Batch> made(numbers.size());
  read_together(numbers, values, [&](Batch& batch, int place) { made[place] = std::move(batch); });
  return made;
}

void Table::read_together(std::span<const std::size_t> numbers, Values values,
                          const std::function<void(Batch&, int)>& visit) const {
  readers_.cluster.poll_for_stop();
  std::vector<Piece> pieces;
  pieces.reserve(numbers.size());
  const bool borrows = values == Values::borrowed && can_borrow();
  for (const std::size_t number : numbers)
    pieces.emplace_back(load(scan_.blocks[number])).without_values = borrows;
  parallel_for(readers_.threads, numbers.size(), [&](std::size_t i) {
    Batch batch = arrange(std::move(pieces[i]), scan_.blocks[numbers[i]]);
    visit(batch, static_cast<int>(i));
  });
}

std::size_t Table::batch_of(std::uint64_t row) const {
  return std::ranges::upper_bound(scan_.blocks, row, {}, &Block::first_row) - scan_.blocks.begin() -
         1;
}

Batch Table::batch_with(std::uint64_t row) const {
  readers_.cluster.poll_for_stop();
  const Block& block = scan_.blocks[batch_of(row)];
  return arrange(load(block), block);
}

}  // namespace tessera::datasets
