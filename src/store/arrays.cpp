#include "store/arrays.hpp"

#include <fmt/core.h>

#include "store/file.hpp"
#include "store/hdf5.hpp"

namespace tessera::store {

struct ArrayReader::Array {
  Handle data;
  std::vector<hsize_t> size;
  ArrayShape shape;

  void read(const OpenFile& file, hid_t type, hsize_t first, hsize_t count, void* to) const {
    std::vector<hsize_t> start(size.size());
    std::vector<hsize_t> part = size;
    start[0] = first;
    part[0] = count;
    const Handle space = file.own(H5Dget_space(data));
    file.check(
        H5Sselect_hyperslab(space, H5S_SELECT_SET, start.data(), nullptr, part.data(), nullptr));
    const Handle memory =
        file.own(H5Screate_simple(static_cast<int>(part.size()), part.data(), nullptr));
    file.check(H5Dread(data, type, memory, space, H5P_DEFAULT, to));
  }
};

ArrayReader::ArrayReader(const std::filesystem::path& path, std::string image)
    : file_(std::make_unique<OpenFile>(path, false)) {
  // Rows are read in runs that need not match the chunks, so the chunks of a run must stay.
  file_->check(H5Pset_cache(file_->access, 0, 10007, std::size_t{64} << 20U, 1));
  std::string name = path;
  if (!image.empty()) {
    file_->check(H5Pset_fapl_core(file_->access, 1 << 20, false));
    file_->check(H5Pset_file_image(file_->access, image.data(), image.size()));
    name += "/image";  // HDF5 wants a name that no file has
  }
  file_->id = file_->own(H5Fopen(name.c_str(), H5F_ACC_RDONLY, file_->access));
}

ArrayReader::~ArrayReader() = default;

std::optional<std::string> ArrayReader::own_text(const std::string& name) const {
  for (const char* needed : {"tessera_version", name.c_str()}) {
    if (file_->check(H5Aexists(file_->id, needed)) == 0) return std::nullopt;
  }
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
  const H5T_class_t type = H5Tget_class(file_->own(H5Dget_type(data)));
  if (size.empty() ||
      (type != H5T_INTEGER && type != H5T_FLOAT && type != H5T_ENUM && type != H5T_STRING)) {
    throw unfit();
  }
  ArrayShape shape{size[0], 1, type == H5T_STRING};
  for (std::size_t i = 1; i < size.size(); ++i) {
    if (__builtin_mul_overflow(shape.columns, size[i], &shape.columns)) throw unfit();
  }
  arrays_[name] = std::make_unique<Array>(Array{std::move(data), size, shape});
  return shape;
}

std::vector<double> ArrayReader::numbers(const std::string& name, std::uint64_t first,
                                         std::uint64_t count) const {
  const Array& array = *arrays_.at(name);
  std::vector<double> values(count * array.shape.columns);
  if (!values.empty()) array.read(*file_, H5T_NATIVE_DOUBLE, first, count, values.data());
  return values;
}

std::vector<std::string> ArrayReader::texts(const std::string& name, std::uint64_t first,
                                            std::uint64_t count) const {
  const Array& array = *arrays_.at(name);
  const Handle type = file_->own(H5Dget_type(array.data));
  std::vector<std::string> texts(count * array.shape.columns);
  if (texts.empty()) return texts;
  if (file_->check(H5Tis_variable_str(type)) > 0) {
    std::vector<char*> made(texts.size());
    array.read(*file_, type, first, count, made.data());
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
    texts[i] = all.substr(i * width, width);
    texts[i].erase(texts[i].find_last_not_of(std::string_view(" \0", 2)) + 1);
  }
  return texts;
}

}  // namespace tessera::store
