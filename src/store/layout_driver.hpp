// An HDF5 file driver that can give a chunk its place in the file without writing it, so that other
// processes may. It never truncates what they have written, so the same calls made again lay out
// the same file around their chunks.
#pragma once

#include <exception>
#include "store/hdf5.hpp"
#include "store/raw.hpp"

namespace tessera::store {

struct LayoutDriver {
  explicit LayoutDriver(const std::filesystem::path& path) : file(path, RawFile::Mode::update) {}

  // Makes a file that is created with this access list go through this object, which must outlast
  // it.
  void attach(OpenFile& open);

  RawFile file;
  bool skips_chunks = false;
  std::uint64_t last_skipped = 0;  // the address of that chunk
  bool is_abandoned = false;       // Nothing more is written.
  std::exception_ptr failure;
};

}  // namespace tessera::store
