// Checksums find a file that was hurt by accident. One that was edited, as with h5py, keeps them
// right, and shows only in values that do not fit together.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>

namespace tessera::store {

// Within `undamaged`: refuses the file, with `why`, unless this holds.
void expect(bool holds, const char* why = "its parts do not fit together");

// Calls `read`. A failed `expect`, a record that lacks a key or has another type, and an index out
// of range become an InputError that names the file.
void check_intact(const std::filesystem::path& path, const std::function<void()>& read);

template <class Read>
auto undamaged(const std::filesystem::path& path, const Read& read) {
  std::optional<decltype(read())> made;
  check_intact(path, [&] { made.emplace(read()); });
  return std::move(*made);
}

}  // namespace tessera::store
