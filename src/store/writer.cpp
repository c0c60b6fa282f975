#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "core/json.hpp"
#include "core/parallel.hpp"
#include "store/chunk.hpp"
#include "store/file.hpp"
#include "store/hdf5.hpp"

namespace tessera::store {

// Rows wait in `held` until they fill a chunk for each thread.
struct Writer::Table {
  Handle data;
  Element element;
  std::size_t width = 0;
  hsize_t columns = 0;
  hsize_t chunk_rows = 0;
  hsize_t rows = 0;
  std::vector<std::uint64_t> held = {};
  int level = deflate_level;

  [[nodiscard]] std::size_t chunk_size() const { return chunk_rows * columns; }

  void add_chunk(const OpenFile& file, std::span<const unsigned char> bytes, hsize_t used_rows,
                 std::uint32_t skipped_filters = 0) {
    const std::array<hsize_t, 2> start{rows, 0};
    const std::array<hsize_t, 2> size{rows += used_rows, columns};
    file.check(H5Dset_extent(data, size.data()));
    file.check(H5Dwrite_chunk(data, H5P_DEFAULT, skipped_filters, start.data(), bytes.size(),
                              bytes.data()));
  }
};

Writer::Writer(const std::filesystem::path& path, Format format, int threads)
    : threads_(threads), target_(path), file_(std::make_unique<OpenFile>(path, true)) {
  // Without times, the same content is the same bytes, and a job knows its inputs by those.
  const Handle creation = file_->own(H5Pcreate(H5P_FILE_CREATE));
  file_->check(H5Pset_obj_track_times(creation, false));
  file_->id =
      file_->own(H5Fcreate(target_.draft().c_str(), H5F_ACC_TRUNC, creation, file_->access));
  text("kind", format.kind);
  number("format_version", format.version);
  text("tessera_version", TESSERA_VERSION);
}

// HDF5 writes as it closes a file, and cannot recover if that fails. Emptying a draft that is given
// up makes room for that on a full disk.
Writer::~Writer() {
  std::error_code ignored;
  if (!target_.draft().empty()) std::filesystem::resize_file(target_.draft(), 0, ignored);
}

// Strings are of fixed length, since HDF5 keeps the other sort outside its checksums.
void Writer::text(const std::string& name, const std::string& value) {
  const Handle type = file_->own(H5Tcopy(H5T_C_S1));
  file_->check(H5Tset_size(type, value.size()));
  file_->check(H5Tset_strpad(type, H5T_STR_NULLPAD));
  const Handle space = file_->own(H5Screate(H5S_SCALAR));
  const Handle attribute =
      file_->own(H5Acreate2(file_->id, name.c_str(), type, space, H5P_DEFAULT, H5P_DEFAULT));
  file_->check(H5Awrite(attribute, type, value.data()));
}

void Writer::record(const std::string& name, const Document& value) {
  text(name, value.json().dump(-1, ' ', true));
}

void Writer::number(const std::string& name, int value) {
  const Handle space = file_->own(H5Screate(H5S_SCALAR));
  const Handle attribute = file_->own(
      H5Acreate2(file_->id, name.c_str(), H5T_STD_I32LE, space, H5P_DEFAULT, H5P_DEFAULT));
  file_->check(H5Awrite(attribute, H5T_NATIVE_INT, &value));
}

void Writer::add_table(const std::string& table, std::size_t columns, int bits) {
  add_table(table, columns,
            bits <= 8    ? Element::uint8
            : bits <= 16 ? Element::uint16
            : bits <= 32 ? Element::uint32
                         : Element::uint64);
}

void Writer::add_table(const std::string& table, std::size_t columns, Element element) {
  const int dimensions = columns == 0 ? 1 : 2;
  columns = std::max<std::size_t>(columns, 1);
  const std::array<hsize_t, 2> size{0, columns};
  const std::array<hsize_t, 2> limit{H5S_UNLIMITED, columns};
  const std::array<hsize_t, 2> chunk{std::max<hsize_t>(values_per_chunk / columns, 1), columns};
  const Handle space = file_->own(H5Screate_simple(dimensions, size.data(), limit.data()));
  const Handle creation = file_->own(H5Pcreate(H5P_DATASET_CREATE));
  file_->check(H5Pset_obj_track_times(creation, false));
  file_->check(H5Pset_chunk(creation, dimensions, chunk.data()));
  file_->check(H5Pset_shuffle(creation));
  file_->check(H5Pset_deflate(creation, deflate_level));
  file_->check(H5Pset_fletcher32(creation));
  const hid_t type = std::array{H5T_STD_U8LE,  H5T_STD_U16LE,  H5T_STD_U32LE,
                                H5T_STD_U64LE, H5T_IEEE_F32LE, H5T_IEEE_F64LE}
                         .at(static_cast<std::size_t>(element));
  tables_[table] =
      std::make_unique<Table>(Table{file_->own(H5Dcreate2(file_->id, table.c_str(), type, space,
                                                          H5P_DEFAULT, creation, H5P_DEFAULT)),
                                    element, H5Tget_size(type), columns, chunk[0]});
}

void Writer::keep_uncompressed(const std::string& table) { tables_.at(table)->level = 0; }

void Writer::append_reals(const std::string& table, std::span<const double> rows) {
  const Element element = tables_.at(table)->element;
  std::vector<std::uint64_t> bits(rows.size());
  std::ranges::transform(rows, bits.begin(), [&](double value) -> std::uint64_t {
    if (element == Element::float64) return std::bit_cast<std::uint64_t>(value);
    if (element == Element::float32) return std::bit_cast<std::uint32_t>(static_cast<float>(value));
    return static_cast<std::uint64_t>(value);
  });
  append(table, bits);
}

void Writer::append(const std::string& table, std::span<const std::uint64_t> rows) {
  Table& to = *tables_.at(table);
  const std::size_t size = to.chunk_size();
  const auto hold = [&](std::size_t count) {
    to.held.insert(to.held.end(), rows.data(), rows.data() + count);
    rows = rows.subspan(count);
  };
  while (to.held.size() + rows.size() >= threads_ * size) {
    hold((size - to.held.size() % size) % size);
    const std::size_t each = (to.held.size() + rows.size()) / (threads_ * size);
    const auto whole =
        rows.first(std::min<std::size_t>(each, 4) * threads_ * size - to.held.size());
    flush(to, whole);
    rows = rows.subspan(whole.size());
  }
  hold(rows.size());
}

// `more` follows the held rows, which must then fill their last chunk.
void Writer::flush(Table& table, std::span<const std::uint64_t> more) {
  const std::size_t size = table.chunk_size();
  std::vector<std::span<const std::uint64_t>> parts;
  for (const std::span<const std::uint64_t> values : {std::span(std::as_const(table.held)), more}) {
    for (std::size_t at = 0; at < values.size(); at += size)
      parts.push_back(values.subspan(at, std::min(size, values.size() - at)));
  }
  std::vector<std::vector<unsigned char>> chunks(parts.size());
  parallel_for(threads_, chunks.size(), [&](std::size_t chunk) {
    // A last chunk is padded with zeros, which are always worth compressing.
    const int level = parts[chunk].size() < size ? deflate_level : table.level;
    chunks[chunk] = encode_chunk(parts[chunk], size, table.width, level);
  });
  for (std::size_t chunk = 0; chunk < chunks.size(); ++chunk)
    table.add_chunk(*file_, chunks[chunk], parts[chunk].size() / table.columns);
  table.held.clear();
}

void Writer::merge(const std::string& table, const Reader& from) {
  Table& to = *tables_.at(table);
  const OpenFile& source = *from.file_;
  const Handle data = source.own(H5Dopen2(source.id, table.c_str(), H5P_DEFAULT));
  const Handle creation = source.own(H5Dget_create_plist(data));
  std::array<hsize_t, 2> chunk{};
  source.check(H5Pget_chunk(creation, 2, chunk.data()));
  if (chunk != std::array{to.chunk_rows, to.columns} ||
      H5Tequal(source.own(H5Dget_type(data)), file_->own(H5Dget_type(to.data))) <= 0) {
    throw InputError(source.name.string() + " does not belong with " + file_->name.string());
  }

  const std::uint64_t rows = from.shape(table).rows;
  hsize_t row = 0;
  for (; row + to.chunk_rows <= rows; row += to.chunk_rows) {
    const StoredChunk stored = source.chunk_at(data, row);
    if (stored.bytes.empty()) source.fail();
    to.add_chunk(*file_, stored.bytes, to.chunk_rows, stored.skipped_filters);
  }
  append(table, from.rows(table, row, rows - row));
}

void Writer::commit() {
  for (auto& [name, table] : tables_) {
    flush(*table);
    file_->check(H5Dclose(table->data.release()));
  }
  file_->check(H5Fflush(file_->id, H5F_SCOPE_LOCAL));
  file_->check(H5Fclose(file_->id.release()));
  target_.commit();
}

}  // namespace tessera::store
