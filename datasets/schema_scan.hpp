// The first pass over a file: where its blocks are, and what its columns hold.
#pragma once

#include <map>

#include "datasets/block_cache.hpp"
#include "datasets/evidence.hpp"
#include "datasets/formats/source.hpp"
#include "datasets/totals.hpp"
#include "mpi/cluster.hpp"

namespace tessera {
class Context;
}

namespace tessera::datasets {

// Who reads: all the ranks of a cluster, each with some threads.
struct Readers {
  Cluster& cluster;
  int threads = 1;
  std::size_t spare_bytes = 0;  // in which each may keep a table's blocks between passes
  std::optional<int> gpu = {};  // that this rank computes on
};

// A context's ranks and threads.
Readers readers_of(const Context& context, std::size_t spare_bytes = 0);

using Sources = std::vector<std::unique_ptr<Source>>;

// Among several files, an offset or a place has the file's number above these bits.
inline constexpr unsigned file_bits = 44;

struct Block {
  std::uint64_t begin = 0, end = 0;
  std::uint64_t rows = 0, lines = 0;
  std::uint64_t first_row = 0, first_line = 0;
  int reader = 0;  // the rank that scanned it
};

// The same on every rank, and for any number of them. Columns are numbered as Uses are.
struct SchemaScan {
  std::vector<Block> blocks = {};
  std::uint64_t rows = 0;
  std::uint64_t cells = 0;
  std::vector<std::uint64_t> numbers = {};  // in each column
  std::map<std::size_t, WordEvidence> words = {};
  std::map<std::size_t, CounterEvidence> counters = {};
  LabelSpellings label_spellings = {};
  TotalSigns totals = {};
  std::array<std::uint64_t, mark_kinds> first_marks{nowhere, nowhere, nowhere, nowhere};
  std::uint64_t indices = 0;           // of sparse rows: one more than the highest
  std::uint64_t first_zero = nowhere;  // the first place with the index 0
  Skipped bad_lines = {}, comments = {};
  Fault fault = {};  // the first; nothing after it is counted
};

// Collective. Each rank reads its share of each file; all of them inflate a gzipped one.
// `counters` are the columns that may only count the rows.
SchemaScan scan(const Readers& readers, const Sources& sources, const Uses& uses,
                const std::vector<std::size_t>& counters, BlockCache& block_cache);

// Collective. One rank inflates each gzipped file, and tells the others where they can start in it.
void index_gzip_files(Cluster& cluster, const Sources& sources);

}  // namespace tessera::datasets
