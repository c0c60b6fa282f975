// The passes over a table once it is open: from its blocks to batches of rows.
#include <utility>

#include "core/numbers.hpp"
#include "core/parallel.hpp"
#include "core/unicode.hpp"
#include "datasets/table.hpp"

namespace tessera::datasets {

// `end` is the furthest that the pass will go, as an offset with its file's number.
Piece Table::load(const Block& block, std::uint64_t end, bool on_gpu) const {
  if (block_cache_->has(block.begin, block.end)) return {};
  constexpr std::uint64_t offset = (std::uint64_t{1} << file_bits) - 1;
  Demand demand{{}, readers_.threads, *block_cache_, end - (block.begin & ~offset), on_gpu};
  Source& source = *sources_[block.begin >> file_bits];
  for (std::size_t i = 0; source.layout.is_typed && i < layout_.width; ++i)
    demand.columns.push_back(uses_[i] != Use::none);
  for (const KeptColumn& column : selection_.verbatim()) {
    if (column.number < demand.columns.size()) demand.columns[column.number] = true;
  }
  return source.load(block.begin & offset, block.end & offset, demand);
}

// Whether the features are the file's columns, in their order.
bool Table::keeps_columns() const {
  return schema().features.size() == layout_.width &&
         std::ranges::is_sorted(selection_.feature_of) && selection_.feature_of[0] == 0;
}

bool Table::lends_on_gpu() const {
  if (!layout_.gpu || layout_.gpu != readers_.gpu || sources_.size() > 1 || !keeps_columns() ||
      !selection_.verbatim().empty())
    return false;
  for (std::size_t i = 0; i < layout_.width; ++i) {
    if (sources_[0]->is_parsed(i, uses_[i]) || schema().features[i].kind != Column::Kind::number)
      return false;
  }
  return true;
}

// The features become one matrix. Where they lie as one already, a reader may borrow it.
void Table::arrange_typed(Cells& cells, Values values, Batch& batch) const {
  TypedBlock& block = cells.typed.value();
  const auto cells_of = [&](std::size_t column) {
    const auto place = cells.place_of(column);
    return place ? Numbers(&cells.values[*place], static_cast<std::ptrdiff_t>(cells.width))
                 : block.columns[column].cells;
  };
  if (const auto label = selection_.label; label && label < layout_.width)
    batch.labels = widened(cells_of(*label), batch.rows);
  if (selection_.weight) batch.weights = widened(cells_of(*selection_.weight), batch.rows);
  static constexpr std::uint8_t zero = 0;  // for the columns that LIBSVM's rows may lack
  std::vector features(batch.width, Numbers(&zero, 0));
  bool are_bytes = true, are_floats = true;
  for (std::size_t column = 0; column < layout_.width; ++column) {
    if (selection_.feature_of[column] == Selection::unused) continue;
    const Numbers& own = features[selection_.feature_of[column]] = cells_of(column);
    are_bytes = are_bytes && own.size == 1 && own.kind == Numbers::Kind::unsigned_whole;
    are_floats = are_floats && (fits_float(own) || codes_.contains(column));
  }
  if (values == Values::copied) {
    batch.values.resize(batch.rows * batch.width);
    return interleave(features, batch.rows, batch.values.data());
  }
  batch.is_on_gpu = values == Values::on_gpu;
  const auto lend = [&]<class T>(T /*type*/) {
    const std::optional<Numbers> run = as_one_run(features);
    if (run && cells.parsed.empty() && run->size == sizeof(T) &&
        run->kind == Numbers(static_cast<T*>(nullptr)).kind &&
        reinterpret_cast<std::uintptr_t>(run->first) % sizeof(T) == 0) {
      batch.borrowed = static_cast<const T*>(run->first);
      batch.owners = std::move(block.owners);
      return;
    }
    const std::shared_ptr<void> matrix =
        block_cache_->pool().take(batch.rows * batch.width * sizeof(T));
    interleave(features, batch.rows, static_cast<T*>(matrix.get()));
    batch.borrowed = static_cast<const T*>(matrix.get());
    batch.owners = {matrix};
  };
  are_bytes ? lend(std::uint8_t{}) : are_floats ? lend(float{}) : lend(double{});
}

Cells Table::parse(Piece piece, const Block& block) const {
  if (block_cache_->has(block.begin, block.end)) return block_cache_->copy(block.begin, block.end);
  const Source& source = *sources_[block.begin >> file_bits];
  const std::vector<KeptColumn> verbatim = selection_.verbatim();
  if (verbatim.empty()) return source.parse(std::move(piece), uses_);
  Cells cells = source.parse(piece, uses_);
  if (cells.fault.place == nowhere) cells.kept = source.kept_cells(layout_, piece, cells, verbatim);
  return cells;
}

void Table::take_verbatim(std::vector<KeptCell> cells, Batch& batch) const {
  const std::size_t kept = selection_.kept.size(), width = kept + selection_.texts.size();
  for (std::size_t at = 0; at < cells.size(); ++at) {
    if (at % width < kept) {
      batch.kept.push_back(std::move(cells[at]));
    } else if (is_utf8(cells[at].text)) {
      batch.texts.push_back(cells[at].kind == KeptCell::plain ? std::move(cells[at].text) : "");
    } else {
      throw error_at(batch.places[at / width], "the text is not UTF-8; save the file as UTF-8");
    }
  }
}

Batch Table::arrange(Piece piece, const Block& block, Values values) const {
  Cells cells = parse(std::move(piece), block);
  for (std::uint64_t& place : cells.places) place |= block.begin >> file_bits << file_bits;
  const auto changed = [&] { return InputError(path_ + " changed while it was being read"); };
  if (cells.rows != block.rows || cells.fault.place != nowhere) throw changed();
  const std::size_t width = layout_.width;
  // For each word, the last column that had it, and its value there.
  std::vector<std::pair<std::size_t, double>> looked_up(cells.words.size(), {nowhere, 0});
  const auto replace_words = [&](std::size_t number, bool has_only_words, const auto& look_up) {
    const bool apart = number == width;
    const auto place = cells.place_of(number);
    if (!apart && !place) return;
    double* cell = apart ? cells.labels.data() : cells.values.data() + place.value_or(0);
    const std::size_t step = apart ? 1 : cells.typed ? cells.width : width;
    for (std::size_t row = 0; row < cells.rows; ++row, cell += step) {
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
      const auto value = value_of(word, entry.second, decimal_ != 0 ? decimal_ : '.');
      return value ? value : truth_value(word);
    });
  }

  const std::vector<Column>& features = schema().features;
  const bool truncates = std::ranges::any_of(
      features, [](const Column& column) { return column.truncated_above.has_value(); });
  if (truncates) values = Values::copied;
  Batch batch{block.first_row, cells.rows, schema().features.size()};
  batch.places = std::move(cells.places);
  take_verbatim(std::move(cells.kept), batch);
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
  } else if (cells.typed) {
    arrange_typed(cells, values, batch);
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
  for (std::size_t at = 0; truncates && at < batch.values.size(); ++at) {
    const Column& column = features[batch.is_sparse() ? batch.columns[at] : at % batch.width];
    if (double& cell = batch.values[at]; cell > column.truncated_above.value_or(HUGE_VAL))
      cell = std::trunc(cell) + 0;  // The sum makes 0 of -0.
  }
  if (const Column& column = schema().label_column(); column.is_list) {
    const auto none = std::ranges::find(column.categories, "") - column.categories.begin();
    std::ranges::replace_if(
        batch.labels, [](double cell) { return std::isnan(cell); }, static_cast<double>(none));
  }
  return batch;
}

void Table::read_share(const std::function<void(const Batch&)>& visit, std::size_t first,
                       std::size_t end, Values values) const {
  read_in_order(every(readers_.cluster.size(), first + readers_.cluster.rank(), end), visit,
                values);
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
                     std::size_t end, Values values) const {
  end = std::min(end, own_.size());
  for (std::size_t count = 0; first < end; first += count) {
    count = std::min<std::size_t>(
        readers_.threads * (layout_.is_in_memory && layout_.is_typed ? 2 : 1), end - first);
    visit(read(std::span(own_).subspan(first, count), values));
  }
}

std::uint64_t Table::own_rows() const {
  std::uint64_t count = 0;
  for (const std::size_t number : own_) count += scan_.blocks[number].rows;
  return count;
}

void Table::read_own_together(int workers, const std::function<void(const Batch&, int)>& visit,
                              Values values) const {
  if (workers == 1 && (values == Values::copied || !layout_.is_typed))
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
                          const std::function<void(Batch&)>& visit, Values values) const {
  while (!numbers.empty()) {
    std::vector<Batch> made =
        read(numbers.first(std::min<std::size_t>(readers_.threads, numbers.size())), values);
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
  if (values == Values::on_gpu && !lends_on_gpu()) values = Values::borrowed;
  std::vector<Piece> pieces;
  pieces.reserve(numbers.size());
  for (const std::size_t number : numbers) {
    const Block& block = scan_.blocks[number];
    const bool is_own = block.reader == readers_.cluster.rank();
    pieces.push_back(
        load(block, is_own ? scan_.blocks[own_.back()].end : block.end, values == Values::on_gpu));
  }
  parallel_for(readers_.threads, numbers.size(), [&](std::size_t i) {
    Batch batch = arrange(std::move(pieces[i]), scan_.blocks[numbers[i]], values);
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
  return arrange(load(block, block.end, false), block, Values::copied);
}

}  // namespace tessera::datasets
