#include "datasets/schema_scan.hpp"

#include <nlohmann/json.hpp>

#include "core/parallel.hpp"
#include "mpi/context.hpp"

namespace tessera::datasets {

// NOLINTBEGIN(bugprone-macro-parentheses)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Block, begin, end, rows, lines, reader)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Fault, place, message)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Skipped, count, first)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CellCount, count, place, word)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(WordEvidence, counts, all, missing_marks, amounts, dates, others,
                                   times, units, decimal_marks, unreadable, ambiguous, timestamps,
                                   codes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CounterEvidence, is_whole, least, most, hashes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TotalSigns, named, outweighing)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SchemaScan, blocks, cells, words, counters, label_spellings,
                                   totals, first_marks, indices, first_zero, bad_lines, comments,
                                   fault)
// NOLINTEND(bugprone-macro-parentheses)

namespace {

// One file's part in a schema scan.
struct Pass {
  const Readers& readers;
  Source& source;
  const Uses& uses;
  const std::vector<std::size_t>& counters;
  BlockCache& block_cache;
  std::uint64_t file_offset;
};

// Counts the cells in `width` columns of `values`. `number_of` gives a column's number in the file.
template <class NumberOf>
void count_cells(const Pass& pass, const Cells& cells, const std::vector<double>& values,
                 std::size_t width, const NumberOf& number_of, SchemaScan& found) {
  std::vector<std::uint32_t> others(width);
  // For each column, how often it has each word, and in which row first.
  std::vector<std::vector<std::array<std::uint32_t, 2>>> counts(width);
  for (std::size_t row = 0; row < cells.rows; ++row) {
    const double* cell = &values[row * width];
    for (std::size_t column = 0; column < width; ++column) {
      if (!std::isnan(cell[column])) continue;
      ++others[column];
      if (!Words::is_word(cell[column])) continue;
      const std::uint32_t word = Words::number(cell[column]);
      if (word >= counts[column].size()) counts[column].resize(word + 1);
      if (counts[column][word][0]++ == 0) counts[column][word][1] = static_cast<std::uint32_t>(row);
    }
  }
  for (std::size_t column = 0; column < width; ++column) {
    found.numbers[number_of(column)] = cells.rows - others[column];
    for (std::uint32_t word = 0; word < counts[column].size(); ++word) {
      const auto [count, row] = counts[column][word];
      if (count == 0) continue;
      found.words[number_of(column)].add(
          {count, pass.file_offset | cells.places[row], cells.words[word]},
          pass.uses[number_of(column)] != Use::text);
    }
  }
}

void count_counters(const Pass& pass, const Cells& cells, SchemaScan& found) {
  for (const std::size_t column : pass.counters) {
    if (const auto place = cells.place_of(column); place && cells.rows > 0)
      found.counters[column].add(std::span(cells.values).subspan(*place), cells.width);
  }
}

SchemaScan scan_of(const Pass& pass, Piece piece) {
  const Uses& uses = pass.uses;
  Block block{.begin = piece.begin, .end = piece.end, .reader = pass.readers.cluster.rank()};

  Cells cells = pass.source.parse(std::move(piece), uses);
  block.rows = cells.rows;
  block.lines = cells.lines;
  SchemaScan found;
  found.blocks = {block};
  found.cells = cells.typed ? cells.rows * pass.source.layout.width : cells.values.size();
  // A column that is not parsed counts as full of numbers.
  found.numbers.assign(uses.size() - 1, cells.typed ? cells.rows : 0);
  found.numbers.push_back(0);
  found.first_marks = cells.first_marks;
  found.fault = cells.fault;
  found.bad_lines = cells.bad_lines;
  found.comments = cells.comments;
  if (cells.fault.place != nowhere) return found;
  found.label_spellings = std::move(cells.label_spellings);
  if (!cells.labels.empty())
    count_cells(
        pass, cells, cells.labels, 1, [&](std::size_t) { return uses.size() - 1; }, found);
  count_counters(pass, cells, found);
  if (!cells.is_sparse()) {
    if (cells.width > 0)
      count_cells(
          pass, cells, cells.values, cells.width,
          [&](std::size_t place) { return cells.typed ? cells.parsed[place] : place; }, found);
    found.totals = find_total_signs(cells, pass.file_offset);
  } else if (!cells.columns.empty()) {
    found.indices = std::ranges::max(cells.columns) + 1;
    const std::size_t zero = std::ranges::find(cells.columns, 0) - cells.columns.begin();
    if (zero < cells.columns.size())
      found.first_zero =
          cells.places[std::ranges::upper_bound(cells.starts, zero) - cells.starts.begin() - 1];
  }
  if (pass.source.layout.has_lines)
    pass.block_cache.offer(pass.file_offset | block.begin, pass.file_offset | block.end,
                           std::move(cells));
  return found;
}

void merge(SchemaScan& into, const SchemaScan& part) {
  into.blocks.insert(into.blocks.end(), part.blocks.begin(), part.blocks.end());
  into.cells += part.cells;
  into.bad_lines.add(part.bad_lines);
  into.comments.add(part.comments);
  for (std::size_t i = 0; i < part.numbers.size(); ++i) into.numbers[i] += part.numbers[i];
  for (const auto& [column, words] : part.words) into.words[column].add(words);
  for (const auto& [column, counter] : part.counters) into.counters[column].add(counter);
  for (const auto& [label, zeros] : part.label_spellings) {
    if (into.label_spellings.size() <= max_spelt_labels) into.label_spellings[label] |= zeros;
  }
  into.totals.add(part.totals);
  for (std::size_t i = 0; i < mark_kinds; ++i)
    into.first_marks.at(i) = std::min(into.first_marks.at(i), part.first_marks.at(i));
  into.indices = std::max(into.indices, part.indices);
  into.first_zero = std::min(into.first_zero, part.first_zero);
  if (part.fault.place < into.fault.place) into.fault = part.fault;
}

// Takes the blocks that start from `at` to before `until`. Leaves `at` at the first row after them.
SchemaScan scan_range(const Pass& pass, std::uint64_t& at, std::uint64_t until) {
  const int threads = pass.readers.threads;
  Source& source = pass.source;
  SchemaScan all;
  all.numbers.resize(pass.uses.size());
  Demand demand{{}, threads, pass.block_cache, until};
  for (std::size_t i = 0; source.layout.is_typed && i < source.layout.width; ++i)
    demand.columns.push_back(source.is_parsed(i, pass.uses[i]));
  while (at < until && all.fault.place == nowhere) {
    pass.readers.cluster.poll_for_stop();
    std::vector<Piece> pieces;
    while (at < until && pieces.size() < static_cast<std::size_t>(threads)) {
      Piece piece = source.load(at, at + std::min(source.layout.block, until - at), demand);
      if (piece.end == at) {
        until = at;
        break;
      }
      at = piece.end;
      pieces.push_back(std::move(piece));
    }
    std::vector<SchemaScan> parts(pieces.size());
    parallel_for(threads, pieces.size(),
                 [&](std::size_t i) { parts[i] = scan_of(pass, std::move(pieces[i])); });
    for (const SchemaScan& part : parts) merge(all, part);
  }
  return all;
}

// A share starts with a guess, which is wrong if it falls within quotes. The rank before knows
// better once its own start is sure, so each pass settles at least one more rank.
SchemaScan scan_share(const Pass& pass, std::uint64_t end) {
  Cluster& cluster = pass.readers.cluster;
  Source& source = pass.source;
  const std::size_t rank = cluster.rank();
  const std::size_t ranks = cluster.size();
  const std::uint64_t first = std::min(source.layout.begin, end);
  const auto edge = [&](std::size_t number) {
    return number == ranks ? end : first + (end - first) / ranks * number;
  };
  std::uint64_t start = edge(rank) == first ? first : source.guess_start(edge(rank));
  std::uint64_t stop = start;
  SchemaScan mine = scan_range(pass, stop, edge(rank + 1));
  for (;;) {
    std::vector<std::uint64_t> ends(2 * ranks);
    ends[2 * rank] = start;
    ends[2 * rank + 1] = mine.fault.place == nowhere ? stop : nowhere;
    cluster.all_reduce(host_view(ends), Reduction::sum);
    std::size_t sure = 1;
    while (sure < ranks && ends[2 * sure] == ends[2 * sure - 1]) ++sure;
    if (sure == ranks) return mine;
    if (ends[2 * sure - 1] == nowhere)
      return rank < sure ? mine
                         : SchemaScan{.numbers = std::vector<std::uint64_t>(pass.uses.size())};
    if (rank >= sure && start != ends[2 * rank - 1] && ends[2 * rank - 1] != nowhere) {
      stop = start = ends[2 * rank - 1];
      mine = scan_range(pass, stop, edge(rank + 1));
    }
  }
}

// Rows that are numbered are shared as one range over all the files, so that a rank opens few
// parts.
SchemaScan scan_rows(const Pass& pass, std::uint64_t before, std::uint64_t all) {
  const Cluster& cluster = pass.readers.cluster;
  const auto edge = [&](int rank) {
    const std::uint64_t row = rank == cluster.size() ? all : all / cluster.size() * rank;
    return std::clamp(row, before, before + pass.source.layout.end.value_or(0)) - before;
  };
  std::uint64_t at = edge(cluster.rank());
  return scan_range(pass, at, edge(cluster.rank() + 1));
}

void move_to_file(SchemaScan& found, std::uint64_t file) {
  const auto move = [&](std::uint64_t& place) { place |= file << file_bits; };
  for (Block& block : found.blocks) {
    move(block.begin);
    move(block.end);
  }
  for (Skipped* skipped : {&found.bad_lines, &found.comments}) {
    for (Fault& fault : skipped->first) move(fault.place);
  }
  std::ranges::for_each(found.first_marks, move);
  move(found.first_zero);
  move(found.fault.place);
}

}  // namespace

Readers readers_of(const Context& context, std::size_t spare_bytes) {
  return {
      context.cluster(), context.device().threads, spare_bytes,
      context.device().gpu ? std::optional(context.device().gpu->info().ordinal) : std::nullopt};
}

void index_gzip_files(Cluster& cluster, const Sources& sources) {
  constexpr std::uint64_t min_spacing = 1 << 18, max_places = 2048;
  std::vector<std::pair<Source*, Bytes*>> gzipped;
  std::uint64_t all = 0;
  for (const std::unique_ptr<Source>& source : sources) {
    Bytes* file = source->file();
    if (file == nullptr || file->size()) continue;
    gzipped.emplace_back(source.get(), file);
    all += std::filesystem::file_size(file->path());
  }
  std::vector<std::string> built(gzipped.size());
  for (std::size_t i = cluster.rank(); i < gzipped.size(); i += cluster.size())
    built[i] = GzipIndex::build(gzipped[i].second->path(), std::max(min_spacing, all / max_places),
                                [&] { cluster.poll_for_stop(); });
  for (std::size_t i = 0; i < gzipped.size(); ++i) {
    const auto [source, file] = gzipped[i];
    file->set_index(cluster.broadcast(std::move(built[i]), static_cast<int>(i % cluster.size())));
    if (source->layout.has_lines) source->layout.end = file->size();
  }
}

SchemaScan scan(const Readers& readers, const Sources& sources, const Uses& uses,
                const std::vector<std::size_t>& counters, BlockCache& block_cache) {
  block_cache.clear();
  Cluster& cluster = readers.cluster;
  SchemaScan all{.numbers = std::vector<std::uint64_t>(uses.size())};
  std::vector<std::uint64_t> rows_before{0};
  for (const auto& source : sources)
    rows_before.push_back(rows_before.back() +
                          (source->layout.has_lines ? 0 : source->layout.end.value_or(0)));
  for (std::size_t file = 0; file < sources.size(); ++file) {
    Source& source = *sources[file];
    std::uint64_t at = source.layout.begin;
    const std::optional<std::uint64_t> end = source.layout.end;
    const Pass pass{readers, source, uses, counters, block_cache, file << file_bits};
    SchemaScan found = !source.layout.has_lines
                           ? scan_rows(pass, rows_before[file], rows_before.back())
                       : end ? scan_share(pass, *end)
                             : scan_range(pass, at, nowhere);
    // Damage to a gzip file shows as a broken row long before its checksum is reached.
    if (!end && found.fault.place != nowhere && source.file() != nullptr)
      source.file()->at(INT64_MAX / 2, 1);
    move_to_file(found, file);
    merge(all, found);
  }
  if (cluster.size() > 1) {
    cluster.all_reduce(host_view(all.numbers), Reduction::sum);
    std::string packed;
    nlohmann::json::to_cbor(all, packed);
    all = {.numbers = all.numbers};
    for (const std::string& part : cluster.all_gather(packed))
      merge(all, nlohmann::json::from_cbor(part).get<SchemaScan>());
  }
  std::ranges::sort(all.blocks, {}, &Block::begin);
  std::uint64_t line = 0;
  std::uint64_t file = nowhere;
  for (Block& block : all.blocks) {
    if (std::exchange(file, block.begin >> file_bits) != block.begin >> file_bits)
      line = sources[file]->layout.first_line;
    block.first_row = std::exchange(all.rows, all.rows + block.rows);
    block.first_line = std::exchange(line, line + block.lines);
  }
  return all;
}

}  // namespace tessera::datasets
