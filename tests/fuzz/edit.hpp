// Changes a stored file as a script would with h5py, so that its checksums hold. Changed bytes
// alone would hardly ever get past those.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>

#include "core/json.hpp"

namespace tessera::test {

struct Edit {
  std::uint8_t file;  // of a checkpoint's
  std::uint8_t part;  // a record, a table, or last of all the file's bytes
  std::uint16_t place;
  std::uint8_t change;
  std::uint8_t value;
};

// False if it is of the file's bytes. That is left to `damage`, after all other edits: HDF5 may
// crash when it writes to a damaged file, which Tessera never does.
bool make_edit(const Edit& edit, const std::filesystem::path& path);
void damage(const Edit& edit, const std::filesystem::path& path);
void edit_record(const std::filesystem::path& path, const std::string& name,
                 const std::function<void(Json&)>& change);

}  // namespace tessera::test
