#include "prove/storage.hpp"

#include "core/parallel.hpp"
#include "prove/paving.hpp"
#include "store/chunk.hpp"
#include "store/damage.hpp"
#include "store/raw.hpp"

namespace tessera::prove {
namespace {

constexpr std::size_t segment_bytes = std::size_t{4} << 20;

std::string waiting_table(int status) { return std::string("unstored-") + status_names.at(status); }

}  // namespace

void PavingStorage::clear() {
  tables_ = {};
  boxes_ = 0;
  segments_.clear();
}

void PavingStorage::append(const kernels::Leaves& leaves, int bits) {
  const std::size_t chunk = store::rows_per_chunk(variables_) * variables_;
  const std::size_t enough = chunk * context_.device().threads;
  for (int status = 0; status < kernels::leaf_statuses; ++status) {
    kernels::Cells& rows = tables_.at(status).rows;
    boxes_ += leaves.at(status).size() / variables_;
    for (std::span<const std::uint64_t> more = leaves.at(status); !more.empty();) {
      const auto part = more.first(std::min(more.size(), enough - rows.size() % enough));
      rows.insert(rows.end(), part.begin(), part.end());
      more = more.subspan(part.size());
      if (rows.size() >= enough) encode(status, bits);
    }
  }
}

void PavingStorage::encode(int status, int bits) {
  Table& table = tables_.at(status);
  const std::size_t size = store::rows_per_chunk(variables_) * variables_;
  std::vector<std::vector<unsigned char>> chunks(table.rows.size() / size);
  parallel_for(context_.device().threads, chunks.size(), [&](std::size_t chunk) {
    const std::span codes(&table.rows[chunk * size], size);
    for (std::uint64_t& code : codes) code >>= kernels::cell_bits - bits;
    chunks[chunk] = store::encode_chunk(codes, size, store::width_for(bits), store::deflate_level);
  });
  table.rows.erase(table.rows.begin(),
                   table.rows.begin() + static_cast<std::ptrdiff_t>(chunks.size() * size));
  for (const std::vector<unsigned char>& chunk : chunks) {
    table.sizes.push_back(chunk.size());
    table.chunks += store::bytes_of(std::span(chunk));
  }
  if (table.chunks.size() >= segment_bytes) flush(status);
}

void PavingStorage::flush(int status) {
  Table& table = tables_.at(status);
  if (table.sizes.empty()) return;
  segments_.append(SegmentTag{std::uint64_t{1} * status, table.sizes.size()}.word(),
                   table.chunks.insert(0, store::bytes_of(std::span(table.sizes))));
  table.sizes.clear();
  table.chunks.clear();
}

std::uint64_t PavingStorage::seal(int bits, bool is_last) {
  for (int status = 0; status < kernels::leaf_statuses; ++status) {
    encode(status, bits);
    flush(status);
    kernels::Cells& rows = tables_.at(status).rows;
    if (!is_last || rows.empty()) continue;
    segments_.append(SegmentTag{std::uint64_t{1} * status, 0}.word(),
                     store::bytes_of(std::span(rows)));
    rows.clear();
  }
  std::array boxes{std::exchange(boxes_, 0)};
  context_.cluster().all_reduce(host_view(boxes), Reduction::sum);
  return boxes[0];
}

void PavingStorage::save(store::Writer& shard) const {
  for (int status = 0; status < kernels::leaf_statuses; ++status) {
    if (tables_.at(status).rows.empty()) continue;
    shard.add_table(waiting_table(status), variables_, store::Element::uint64);
    shard.append(waiting_table(status), tables_.at(status).rows);
  }
}

void PavingStorage::load(const store::Reader& shard) {
  for (int status = 0; status < kernels::leaf_statuses; ++status) {
    const std::string table = waiting_table(status);
    if (!shard.has(table)) continue;
    store::expect(shard.shape(table).columns == variables_);
    const kernels::Cells more =
        read_cells(shard, table, 0, shard.shape(table).rows, kernels::cell_bits);
    kernels::Cells& rows = tables_.at(status).rows;
    rows.insert(rows.end(), more.begin(), more.end());
  }
}

}  // namespace tessera::prove
