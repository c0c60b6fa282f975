#include "store/hdf5.hpp"

#include <fmt/core.h>

#include <array>
#include <cstdlib>

#include "core/error.hpp"
#include "core/files.hpp"
#include "core/text.hpp"
#include "store/file.hpp"

namespace tessera::store {
namespace {

herr_t set_locking([[maybe_unused]] hid_t access, [[maybe_unused]] bool locks) {
#if H5_VERSION_GE(1, 12, 1) || (H5_VERSION_GE(1, 10, 7) && !H5_VERSION_GE(1, 11, 0))
  return H5Pset_file_locking(access, locks, true);
#else
  return 0;
#endif
}

}  // namespace

bool is_thread_safe() {
  H5dont_atexit();
  hbool_t safe = false;
  return H5is_library_threadsafe(&safe) >= 0 && safe;
}

OpenFile::OpenFile(std::filesystem::path path, bool is_written)
    : name(std::move(path)), writing(is_written) {
  // HDF5's exit handler crashes on a file that a full disk kept it from closing.
  H5dont_atexit();
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  access = own(H5Pcreate(H5P_FILE_ACCESS));
  // This format has a checksum on all metadata.
  if (writing) check(H5Pset_libver_bounds(access, H5F_LIBVER_V110, H5F_LIBVER_V110));
  // Our files never change once written, and NFS and Lustre may have no locks.
  check(set_locking(access, false));
  // The usual driver insists on resolving a link, and a file in memory has no path to resolve to.
  if (is_memory_file(name)) check(H5Pset_fapl_stdio(access));
}

void OpenFile::open_to_read(const std::string& as) {
  const char* path = as.empty() ? name.c_str() : as.c_str();
  id = Handle(H5Fopen(path, H5F_ACC_RDONLY, access));
  if (id >= 0) return;
  // A file that h5py has open in this process opens again only with the same locking.
  check(set_locking(access, true));
  id = own(H5Fopen(path, H5F_ACC_RDONLY, access));
}

void OpenFile::fail() const {
  if (failure != nullptr && *failure) std::rethrow_exception(*failure);
  std::string cause;  // the innermost
  const auto keep_first = [](unsigned position, const H5E_error2_t* error, void* text) -> herr_t {
    if (position == 0 && error->desc != nullptr) *static_cast<std::string*>(text) = error->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_first, &cause);
  if (!writing) {
    throw InputError(fmt::format("{} is truncated or damaged ({}){}", name.string(), cause,
                                 cause.find("version") == std::string::npos
                                     ? ""
                                     : ", or needs a later HDF5 than " + library_version() +
                                           "; save it without libver='latest'"));
  }
  // HDF5 gives the system's error only within its text.
  const std::string mark = "errno = ";
  if (const std::size_t at = cause.rfind(mark); at != std::string::npos) {
    throw_write_error(name, static_cast<int>(std::strtol(&cause[at + mark.size()], nullptr, 10)));
  }
  throw WriteFailed(fmt::format("cannot write {}: {}", name.string(), cause));
}

void OpenFile::read_rows(hid_t table, hsize_t first, const std::vector<hsize_t>& size, hid_t type,
                         void* to) const {
  std::vector<hsize_t> start(size.size());
  start[0] = first;
  const Handle space = own(H5Dget_space(table));
  check(H5Sselect_hyperslab(space, H5S_SELECT_SET, start.data(), nullptr, size.data(), nullptr));
  const Handle memory = own(H5Screate_simple(static_cast<int>(size.size()), size.data(), nullptr));
  check(H5Dread(table, type, memory, space, H5P_DEFAULT, to));
  ++partial_reads;
}

StoredChunk OpenFile::chunk_at(hid_t table, hsize_t row) const {
  const std::array<hsize_t, 2> at{row, 0};
  hsize_t stored = 0;
  if (H5Dget_chunk_storage_size(table, at.data(), &stored) < 0 || stored == 0) return {};
  StoredChunk chunk{std::vector<unsigned char>(stored)};
#if H5_VERSION_GE(2, 0, 0)
  std::size_t room = stored;
  check(H5Dread_chunk2(table, H5P_DEFAULT, at.data(), &chunk.skipped_filters, chunk.bytes.data(),
                       &room));
#else
  check(H5Dread_chunk(table, H5P_DEFAULT, at.data(), &chunk.skipped_filters, chunk.bytes.data()));
#endif
  return chunk;
}

int OpenFile::number(const std::string& key) const {
  const Handle attribute = own(H5Aopen(id, key.c_str(), H5P_DEFAULT));
  int value = 0;
  if (H5Sget_simple_extent_npoints(own(H5Aget_space(attribute))) != 1) fail();
  check(H5Aread(attribute, H5T_NATIVE_INT, &value));
  return value;
}

std::string OpenFile::text(const std::string& key) const {
  const Handle attribute = own(H5Aopen(id, key.c_str(), H5P_DEFAULT));
  const Handle type = own(H5Aget_type(attribute));
  if (H5Tget_class(type) != H5T_STRING || H5Tis_variable_str(type) != 0 ||
      H5Sget_simple_extent_npoints(own(H5Aget_space(attribute))) != 1) {
    throw InputError(
        fmt::format("{} is not as Tessera wrote it: its attribute '{}' is not one "
                    "string of fixed length",
                    name.string(), key));
  }
  std::string value(H5Tget_size(type), '\0');
  check(H5Aread(attribute, type, value.data()));
  return value;
}

void OpenFile::require_version(const std::string& kind, int version) const {
  if (number("format_version") <= version) return;
  throw NewerFormat(
      fmt::format("{} is {} of format version {}, and this Tessera reads up to {}; "
                  "use a newer Tessera",
                  name.string(), with_article(kind), number("format_version"), version));
}

}  // namespace tessera::store
