#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "core/files.hpp"
#include "core/json.hpp"
#include "core/parallel.hpp"
#include "store/chunk.hpp"
#include "store/file.hpp"
#include "store/hdf5.hpp"
#include "store/layout_driver.hpp"

namespace tessera::store {

namespace {

void copy_attribute(const OpenFile& from, const std::string& name, const OpenFile& file,
                    hid_t group) {
  const Handle attribute = from.own(H5Aopen(from.id, name.c_str(), H5P_DEFAULT));
  const Handle type = from.own(H5Aget_type(attribute));
  std::vector<char> value(H5Tget_size(type));
  from.check(H5Aread(attribute, type, value.data()));
  const Handle copy = file.own(H5Acreate2(
      group, name.c_str(), type, from.own(H5Aget_space(attribute)), H5P_DEFAULT, H5P_DEFAULT));
  file.check(H5Awrite(copy, type, value.data()));
}

// The chunks are copied as they are, still compressed.
void copy_table(const OpenFile& from, const std::string& name, const OpenFile& file, hid_t group) {
  const Handle table = from.own(H5Dopen2(from.id, name.c_str(), H5P_DEFAULT));
  const Handle space = from.own(H5Dget_space(table)),
               creation = from.own(H5Dget_create_plist(table));
  std::array<hsize_t, 2> size{}, chunk{};
  from.check(H5Sget_simple_extent_dims(space, size.data(), nullptr));
  from.check(H5Pget_chunk(creation, 2, chunk.data()));
  Handle copy = file.own(H5Dcreate2(group, name.c_str(), from.own(H5Dget_type(table)), space,
                                    H5P_DEFAULT, creation, H5P_DEFAULT));
  for (std::array<hsize_t, 2> start{}; start[0] < size[0]; start[0] += chunk[0]) {
    const StoredChunk stored = from.chunk_at(table, start[0]);
    file.check(H5Dwrite_chunk(copy, H5P_DEFAULT, stored.skipped_filters, start.data(),
                              stored.bytes.size(), stored.bytes.data()));
  }
  file.check(H5Dclose(copy.release()));
}

}  // namespace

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

  void add_chunk(const OpenFile& file, std::span<const unsigned char> bytes, hsize_t used_rows) {
    const std::array<hsize_t, 2> start{rows, 0};
    const std::array<hsize_t, 2> size{rows += used_rows, columns};
    file.check(H5Dset_extent(data, size.data()));
    file.check(H5Dwrite_chunk(data, H5P_DEFAULT, 0, start.data(), bytes.size(), bytes.data()));
  }
};

Writer::Writer(const std::filesystem::path& path, Format format, int threads)
    : threads_(threads), target_(path), file_(std::make_unique<OpenFile>(path, true)) {
  // HDF5's driver for a file in memory would not tell why a write has failed.
  if (is_memory_file(path)) {
    driver_ = std::make_unique<LayoutDriver>(path);
    driver_->file.resize(0);
    driver_->attach(*file_);
  }
  create(target_->draft(), format);
}

Writer::Writer(const AtomicFile& draft, Format format)
    : threads_(1),
      driver_(std::make_unique<LayoutDriver>(draft.draft())),
      file_(std::make_unique<OpenFile>(draft.draft(), true)) {
  driver_->attach(*file_);
  create(draft.draft(), format);
}

void Writer::create(const std::filesystem::path& path, Format format) {
  // Without times, the same content is the same bytes, and a job knows its inputs by those.
  const Handle creation = file_->own(H5Pcreate(H5P_FILE_CREATE));
  file_->check(H5Pset_obj_track_times(creation, false));
  file_->id = file_->own(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, creation, file_->access));
  text("kind", format.kind);
  number("format_version", format.version);
  text("tessera_version", TESSERA_VERSION);
  is_empty_ = true;
}

// HDF5 writes as it closes a file, and cannot recover if that fails. Emptying a draft that is given
// up makes room for that on a full disk.
Writer::~Writer() {
  std::error_code ignored;
  if (driver_) driver_->is_abandoned = true;
  if (target_ && !target_->draft().empty())
    std::filesystem::resize_file(target_->draft(), 0, ignored);
}

// Strings are of fixed length, since HDF5 keeps the other sort outside its checksums.
void Writer::text(const std::string& name, const std::string& value) {
  is_empty_ = false;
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
  is_empty_ = false;
  const Handle space = file_->own(H5Screate(H5S_SCALAR));
  const Handle attribute = file_->own(
      H5Acreate2(file_->id, name.c_str(), H5T_STD_I32LE, space, H5P_DEFAULT, H5P_DEFAULT));
  file_->check(H5Awrite(attribute, H5T_NATIVE_INT, &value));
}

void Writer::add_table(const std::string& table, std::size_t columns, int bits) {
  add_table(table, columns, static_cast<Element>(std::countr_zero(width_for(bits))));
}

void Writer::add_table(const std::string& table, std::size_t columns, Element element) {
  is_empty_ = false;
  const int dimensions = columns == 0 ? 1 : 2;
  columns = std::max<std::size_t>(columns, 1);
  const std::array<hsize_t, 2> size{0, columns};
  const std::array<hsize_t, 2> limit{H5S_UNLIMITED, columns};
  const std::array<hsize_t, 2> chunk{rows_per_chunk(columns), columns};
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
    flush({&to}, whole);
    rows = rows.subspan(whole.size());
  }
  hold(rows.size());
}

// `more` follows the last table's held rows, which must then fill their last chunk.
void Writer::flush(const std::vector<Table*>& tables, std::span<const std::uint64_t> more) {
  std::vector<std::pair<Table*, std::span<const std::uint64_t>>> parts;
  const auto cut = [&](Table* table, std::span<const std::uint64_t> values) {
    for (std::size_t at = 0, size = table->chunk_size(); at < values.size(); at += size)
      parts.emplace_back(table, values.subspan(at, std::min(size, values.size() - at)));
  };
  for (Table* table : tables) cut(table, table->held);
  if (!more.empty()) cut(tables.back(), more);
  std::vector<std::vector<unsigned char>> chunks(parts.size());
  parallel_for(threads_, chunks.size(), [&](std::size_t chunk) {
    const auto [table, values] = parts[chunk];
    // A last chunk is padded with zeros, which are always worth compressing.
    const int level = values.size() < table->chunk_size() ? deflate_level : table->level;
    chunks[chunk] = encode_chunk(values, table->chunk_size(), table->width, level);
  });
  for (std::size_t chunk = 0; chunk < chunks.size(); ++chunk) {
    const auto [table, values] = parts[chunk];
    table->add_chunk(*file_, chunks[chunk], values.size() / table->columns);
  }
  for (Table* table : tables) table->held.clear();
}

std::uint64_t Writer::reserve_chunk(const std::string& table, std::size_t bytes) {
  // HDF5 wants a buffer, which the driver does not read.
  static const std::vector<unsigned char> unread(max_chunk_bytes);
  Table& to = *tables_.at(table);
  if (bytes == 0 || bytes > unread.size()) throw InputError("a stored chunk has the wrong size");
  driver_->skips_chunks = true;
  to.add_chunk(*file_, std::span(unread).first(bytes), to.chunk_rows);
  driver_->skips_chunks = false;
  return driver_->last_skipped;
}

// H5Ocopy would do this, but crashes if a write fails.
void Writer::add_group(const std::string& group, const Reader& from) {
  is_empty_ = false;
  const Handle to =
      file_->own(H5Gcreate2(file_->id, group.c_str(), H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
  const OpenFile& source = *from.file_;
  std::vector<std::string> attributes;
  const auto note = [](hid_t, const char* name, const H5A_info_t*, void* names) -> herr_t {
    static_cast<std::vector<std::string>*>(names)->emplace_back(name);
    return 0;
  };
  source.check(H5Aiterate2(source.id, H5_INDEX_NAME, H5_ITER_INC, nullptr, note, &attributes));
  for (const std::string& name : attributes) copy_attribute(source, name, *file_, to);
  H5G_info_t links{};
  source.check(H5Gget_info(source.id, &links));
  for (hsize_t link = 0; link < links.nlinks; ++link) {
    const std::string name = source.name_from([&](char* text, std::size_t size) {
      return H5Lget_name_by_idx(source.id, ".", H5_INDEX_NAME, H5_ITER_INC, link, text, size,
                                H5P_DEFAULT);
    });
    copy_table(source, name, *file_, to);
  }
}

void Writer::commit() {
  std::vector<Table*> all;
  all.reserve(tables_.size());
  for (const auto& entry : tables_) all.push_back(entry.second.get());
  flush(all);
  for (Table* table : all) file_->check(H5Dclose(table->data.release()));
  file_->check(H5Fflush(file_->id, H5F_SCOPE_LOCAL));
  file_->check(H5Fclose(file_->id.release()));
  if (target_) target_->commit();
}

}  // namespace tessera::store
