#include <fmt/core.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "core/files.hpp"
#include "core/json.hpp"
#include "core/text.hpp"
#include "store/file.hpp"
#include "store/hdf5.hpp"
#include "store/migrate.hpp"

namespace tessera::store {

std::string library_version() {
  return fmt::format("{}.{}.{}", H5_VERS_MAJOR, H5_VERS_MINOR, H5_VERS_RELEASE);
}

std::string kind_of_file(const std::filesystem::path& path) {
  OpenFile file(path, false);
  if (!std::filesystem::is_regular_file(path) || H5Fis_hdf5(path.c_str()) <= 0) return {};
  file.open_to_read();
  return file.has("tessera_version") ? file.text("kind") : "";
}

Reader::Reader(const std::filesystem::path& path) : file_(std::make_unique<OpenFile>(path, false)) {
  if (!std::ifstream(path)) {
    throw InputError(fmt::format("cannot read {}: {}", path.string(), std::strerror(errno)));
  }
  if (std::filesystem::is_directory(path))
    throw InputError(
        fmt::format("{} is a folder; give a file that a job wrote with -o", path.string()));
  const auto foreign = [&] {
    return InputError(
        fmt::format("{} is not a file that Tessera wrote{}", path.string(),
                    extension_of(path) == ".csv" ? "; a model comes before its table" : ""));
  };
  if (H5Fis_hdf5(path.c_str()) <= 0) throw foreign();
  file_->open_to_read();
  if (!file_->has("kind") || !file_->has("format_version")) throw foreign();
}

Reader::Reader(const std::filesystem::path& path, Format format) : Reader(path) {
  if (kind() != format.kind) {
    throw InputError(fmt::format("{} holds {}, not {}", path.string(), with_article(kind()),
                                 with_article(format.kind)));
  }
  file_->require_version(format.kind, format.version);
}

Reader::Reader(const Location& location, Format format) : Reader(location.file, format) {
  if (!location.group.empty())
    file_->id = file_->own(H5Gopen2(file_->id, location.group.c_str(), H5P_DEFAULT));
}

Reader::~Reader() = default;

std::string Reader::kind() const { return file_->text("kind"); }

int Reader::number(const std::string& name) const { return file_->number(name); }

Document Reader::record(const std::string& name) const {
  if (!file_->has(name)) {
    if (is_later_record(kind(), version(), name)) return {};
    throw InputError(fmt::format("{} has no record '{}'", file_->name.string(), name));
  }
  Json value = Json::parse(file_->text(name), nullptr, false);
  if (value.is_discarded()) {
    throw InputError(fmt::format("{} is damaged: '{}' is not JSON", file_->name.string(), name));
  }
  return migrated(name, Document(std::move(value)));
}

bool Reader::has(const std::string& table) const {
  return file_->check(H5Lexists(file_->id, table.c_str(), H5P_DEFAULT)) > 0;
}

TableShape Reader::shape(const std::string& table) const {
  const Handle data = file_->own(H5Dopen2(file_->id, table.c_str(), H5P_DEFAULT));
  const Handle space = file_->own(H5Dget_space(data));
  std::array<hsize_t, 2> size{};
  if (H5Sget_simple_extent_ndims(space) != 2) file_->fail();
  file_->check(H5Sget_simple_extent_dims(space, size.data(), nullptr));
  return {size[0], size[1]};
}

template <class T>
std::vector<T> Reader::slice(const std::string& table, std::uint64_t first,
                             std::uint64_t count) const {
  const TableShape whole = shape(table);
  if (first > whole.rows || count > whole.rows - first)
    throw InputError(
        fmt::format("{} is damaged: its table '{}' lacks rows", file_->name.string(), table));
  std::vector<T> values(count * whole.columns);
  if (values.empty()) return values;
  const Handle data = file_->own(H5Dopen2(file_->id, table.c_str(), H5P_DEFAULT));
  const hid_t type = std::is_same_v<T, double> ? H5T_NATIVE_DOUBLE : H5T_NATIVE_UINT64;
  file_->read_rows(data, first, {count, whole.columns}, type, values.data());
  return values;
}

std::vector<std::uint64_t> Reader::rows(const std::string& table, std::uint64_t first,
                                        std::uint64_t count) const {
  return slice<std::uint64_t>(table, first, count);
}

std::vector<double> Reader::reals(const std::string& table, std::uint64_t first,
                                  std::uint64_t count) const {
  return slice<double>(table, first, count);
}

std::vector<double> Reader::reals(const std::string& table) const {
  return reals(table, 0, shape(table).rows);
}

}  // namespace tessera::store
