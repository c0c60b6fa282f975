#include "store/arrays.hpp"

#include <fmt/core.h>

#include <array>
#include <bit>

#include "core/files.hpp"
#include "core/text.hpp"
#include "store/chunk.hpp"
#include "store/file.hpp"
#include "store/hdf5.hpp"
#include "store/linked.hpp"

namespace tessera::store {

// Describes chunks of whole rows under the filters of chunk.hpp. For any other array, `rows` is 0.
struct Chunking {
  hsize_t rows = 0;
};

namespace {

Chunking chunking_of(const OpenFile& file, hid_t data, const std::vector<hsize_t>& size) {
  const Handle creation = file.own(H5Dget_create_plist(data));
  const std::array filters{H5Z_FILTER_SHUFFLE, H5Z_FILTER_DEFLATE, H5Z_FILTER_FLETCHER32};
  std::array<hsize_t, 2> chunk{};
  unsigned options = 0;
  if (size.size() != 2 || H5Pget_nfilters(creation) != std::ssize(filters) ||
      H5Pget_chunk(creation, 2, chunk.data()) != 2 || chunk[1] != size[1] ||
      (chunk[0] > 1 && chunk[0] * chunk[1] > values_per_chunk) ||
      H5Pget_chunk_opts(creation, &options) < 0 || options != 0)
    return {};
  for (unsigned i = 0; i < filters.size(); ++i) {
    if (H5Pget_filter2(creation, i, nullptr, nullptr, nullptr, 0, nullptr, nullptr) !=
        filters.at(i))
      return {};
  }
  const Handle type = file.own(H5Dget_type(data));
  for (const hid_t own : {H5T_STD_U8LE, H5T_IEEE_F32LE, H5T_IEEE_F64LE}) {
    if (H5Tequal(type, own) > 0) return {chunk[0]};
  }
  return {};
}

// Returns whether it lies in other files.
bool require_readable(const OpenFile& file, hid_t data, const std::string& name) {
  const auto refuse = [&](const std::string& why) {
    return InputError(fmt::format("{}: '{}' {}", file.name.string(), name, why));
  };
  const Handle creation = file.own(H5Dget_create_plist(data));
  for (int i = 0; i < H5Pget_nfilters(creation); ++i) {
    std::array<char, 32> filter{};
    if (H5Zfilter_avail(H5Pget_filter2(creation, i, nullptr, nullptr, nullptr, filter.size(),
                                       filter.data(), nullptr)) <= 0)
      throw refuse(fmt::format("needs the filter {}, which this HDF5 lacks; compress it with gzip",
                               quoted_text(filter.data())));
  }
  if (const std::string gap = missing_rows(file, data); !gap.empty()) throw refuse(gap);
  return H5Pget_layout(creation) == H5D_VIRTUAL || H5Pget_external_count(creation) > 0 ||
         file.home_of(data) != file.home_of(file.id);
}

// The type that holds an array's numbers in memory, as HDF5 and as Tessera name it.
std::pair<hid_t, Numbers> native_type(hid_t stored) {
  const auto among = [&](hid_t native, hid_t swapped, auto sample) {
    const bool is_same = H5Tequal(stored, native) > 0 || H5Tequal(stored, swapped) > 0;
    return std::pair(is_same ? native : H5I_INVALID_HID,
                     Numbers(static_cast<decltype(&sample)>(nullptr)));
  };
  for (const auto& type : {among(H5T_NATIVE_FLOAT, H5T_IEEE_F32BE, float{}),
                           among(H5T_NATIVE_UINT8, H5T_STD_U8BE, std::uint8_t{}),
                           among(H5T_NATIVE_INT8, H5T_STD_I8BE, std::int8_t{}),
                           among(H5T_NATIVE_UINT16, H5T_STD_U16BE, std::uint16_t{}),
                           among(H5T_NATIVE_INT16, H5T_STD_I16BE, std::int16_t{}),
                           among(H5T_NATIVE_INT32, H5T_STD_I32BE, std::int32_t{}),
                           among(H5T_NATIVE_INT64, H5T_STD_I64BE, std::int64_t{})}) {
    if (type.first != H5I_INVALID_HID) return type;
  }
  return {H5T_NATIVE_DOUBLE, Numbers(static_cast<double*>(nullptr))};
}

// Returns them with their bytes, which are still to be written.
std::pair<ArrayRows, char*> room_for(Numbers type, std::size_t cells, const BufferPool& pool) {
  const std::shared_ptr<void> room = pool.take(cells * type.size);
  type.first = room.get();
  return {{type, room}, static_cast<char*>(room.get())};
}

template <std::size_t Width>
void join_planes(const unsigned char* planes, std::size_t stride, std::size_t count, char* to) {
#pragma omp simd
  for (std::size_t i = 0; i < count; ++i) {
#pragma GCC unroll 8
    for (std::size_t byte = 0; byte < Width; ++byte)
      to[Width * i + byte] = static_cast<char>(planes[byte * stride + i]);
  }
}

// Rows that have been read and not yet inflated.
struct Packed {
  std::string path;
  Chunking chunking;
  Numbers type;
  BufferPool pool;
  std::uint64_t columns, skipped, rows;  // `skipped` are the first chunk's rows before these
  std::vector<std::vector<unsigned char>> chunks = {};

  ArrayRows operator()() const {
    const std::size_t cells = chunking.rows * columns;
    const auto join = type.size == 1   ? join_planes<1>
                      : type.size == 4 ? join_planes<4>
                                       : join_planes<8>;
    std::vector<unsigned char> planes(cells * type.size);
    const auto [made, bytes] = room_for(type, rows * columns, pool);
    std::size_t done = 0;
    for (const std::vector<unsigned char>& chunk : chunks) {
      if (!decode_chunk(chunk, planes))
        throw InputError(path + " is truncated or damaged (a chunk fails its checksum)");
      const std::size_t from = done == 0 ? skipped * columns : 0;
      const std::size_t count = std::min(cells - from, rows * columns - done);
      join(&planes[from], cells, count, bytes + done * type.size);
      done += count;
    }
    return made;
  }
};

}  // namespace

struct ArrayReader::Array {
  Handle data;
  std::vector<hsize_t> size;
  ArrayShape shape;
  Chunking chunking;
  std::pair<hid_t, Numbers> native;
  haddr_t offset;  // in the file, if its numbers lie there just as they would in memory

  void read(const OpenFile& file, hid_t type, hsize_t first, hsize_t count, void* to) const {
    std::vector<hsize_t> part = size;
    part[0] = count;
    file.read_rows(data, first, part, type, to);
  }
};

ArrayReader::ArrayReader(const std::filesystem::path& path, std::string image)
    : file_(std::make_unique<OpenFile>(path, false)), is_image_(!image.empty()) {
  // Rows are read in runs that need not match the chunks, so the chunks of a run must stay.
  file_->check(H5Pset_cache(file_->access, 0, 10007, std::size_t{64} << 20U, 1));
  std::string name = path;
  if (is_image_) {
    file_->check(H5Pset_fapl_core(file_->access, 1 << 20, false));
    file_->check(H5Pset_file_image(file_->access, image.data(), image.size()));
    name += "/image";  // HDF5 wants a name that no file has
  }
  file_->open_to_read(name);
}

ArrayReader::~ArrayReader() = default;

std::optional<std::string> ArrayReader::own_text(const std::string& name) const {
  if (!file_->has("tessera_version") || !file_->has(name)) return std::nullopt;
  return file_->text(name);
}

void ArrayReader::require_version(int version) const {
  if (const auto kind = own_text("kind")) file_->require_version(*kind, version);
}

std::optional<ArrayShape> ArrayReader::open(const std::string& name) {
  if (file_->check(H5Lexists(file_->id, name.c_str(), H5P_DEFAULT)) == 0) return std::nullopt;
  const auto unfit = [&] {
    return InputError(
        fmt::format("{}: '{}' is not an array of numbers or of text", file_->name.string(), name));
  };
  Handle data = file_->own(H5Oopen(file_->id, name.c_str(), H5P_DEFAULT));
  if (H5Iget_type(data) != H5I_DATASET) throw unfit();
  const Handle space = file_->own(H5Dget_space(data));
  std::vector<hsize_t> size(file_->check(H5Sget_simple_extent_ndims(space)));
  file_->check(H5Sget_simple_extent_dims(space, size.data(), nullptr));
  const Handle element = file_->own(H5Dget_type(data));
  const H5T_class_t type = H5Tget_class(element);
  if (size.empty() ||
      (type != H5T_INTEGER && type != H5T_FLOAT && type != H5T_ENUM && type != H5T_STRING))
    throw unfit();
  // Nothing could tell of a change to such files, or keep an output from replacing them.
  const bool is_elsewhere = require_readable(*file_, data, name);
  if (is_elsewhere && is_image_)
    throw InputError(fmt::format("{}: '{}' lies in other files, so unpack this one first",
                                 file_->name.string(), name));
  ArrayShape shape{size[0], 1, type == H5T_STRING,
                   type == H5T_ENUM && H5Tget_member_index(element, "TRUE") < 0};
  for (std::size_t i = 1; i < size.size(); ++i) {
    if (__builtin_mul_overflow(shape.columns, size[i], &shape.columns)) throw unfit();
  }
  const Chunking chunking = chunking_of(*file_, data, size);
  const Handle plain = file_->own(type == H5T_ENUM ? H5Tget_super(element) : H5Tcopy(element));
  const auto native = native_type(plain);
  const bool lies_plainly = !is_elsewhere && !is_image_ && H5Tequal(plain, native.first) > 0 &&
                            H5Dget_storage_size(data) > 0;
  const haddr_t offset = lies_plainly ? H5Dget_offset(data) : HADDR_UNDEF;
  if (offset != HADDR_UNDEF && !bytes_) bytes_ = std::make_shared<SharedFile>(file_->name);
  arrays_[name] =
      std::make_unique<Array>(Array{std::move(data), size, shape, chunking, native, offset});
  return shape;
}

bool ArrayReader::is_contiguous(const std::string& name) const {
  return arrays_.at(name)->offset != HADDR_UNDEF;
}

std::function<ArrayRows()> ArrayReader::fetch(const std::string& name, std::uint64_t first,
                                              std::uint64_t count, const BufferPool& pool) const {
  const Array& array = *arrays_.at(name);
  const Numbers type = array.native.second;
  const std::uint64_t columns = array.shape.columns;
  if (array.offset != HADDR_UNDEF) {
    return [=, file = bytes_, start = array.offset] {
      const auto [made, bytes] = room_for(type, count * columns, pool);
      file->read(start + first * columns * type.size, bytes, count * columns * type.size);
      return made;
    };
  }
  const auto by_library = [&] {
    const auto room = room_for(type, count * columns, pool);
    if (count * columns > 0) array.read(*file_, array.native.first, first, count, room.second);
    return [made = room.first] { return made; };
  };
  const hsize_t step = array.chunking.rows;
  if (step == 0 || count == 0) return by_library();
  Packed packed{file_->name, array.chunking, type, pool, columns, first % step, count};
  for (hsize_t row = first - packed.skipped; row < first + count; row += step) {
    // Another program may have left a chunk unwritten, or a filter out.
    StoredChunk chunk = file_->chunk_at(array.data, row);
    if (chunk.bytes.empty() || chunk.skipped_filters != 0) return by_library();
    packed.chunks.push_back(std::move(chunk.bytes));
  }
  ++partial_reads;
  return packed;
}

std::vector<std::string> ArrayReader::texts(const std::string& name, std::uint64_t first,
                                            std::uint64_t count) const {
  const Array& array = *arrays_.at(name);
  const Handle type = file_->own(H5Dget_type(array.data));
  std::vector<std::string> texts(count * array.shape.columns);
  if (texts.empty()) return texts;
  if (file_->check(H5Tis_variable_str(type)) > 0) {
    std::vector<char*> made(texts.size());
    array.read(*file_, type, first, count, static_cast<void*>(made.data()));
    for (std::size_t i = 0; i < texts.size(); ++i) {
      if (made[i] != nullptr) texts[i] = made[i];
      H5free_memory(made[i]);
    }
    return texts;
  }
  const std::size_t width = H5Tget_size(type);
  std::string all(texts.size() * width, '\0');
  array.read(*file_, type, first, count, all.data());
  for (std::size_t i = 0; i < texts.size(); ++i) {
    if (array.shape.has_names) {
      std::array<char, 1024> member{};
      if (H5Tenum_nameof(type, &all[i * width], member.data(), member.size()) < 0)
        throw InputError(fmt::format("{}: row {} of '{}' is no member of its enumeration",
                                     file_->name.string(), first + i + 1, name));
      texts[i] = member.data();
      continue;
    }
    texts[i] = all.substr(i * width, width);
    if (H5Tget_strpad(type) == H5T_STR_NULLTERM)
      texts[i].erase(std::min(texts[i].find('\0'), width));
    texts[i].erase(texts[i].find_last_not_of(std::string_view(" \0", 2)) + 1);
  }
  return texts;
}

}  // namespace tessera::store
