#include "datasets/formats/bytes.hpp"

#include <fmt/core.h>
#include <zlib.h>

#include <cerrno>
#include <cstring>
#include <filesystem>

#include "core/error.hpp"
#include "core/files.hpp"

namespace tessera::datasets {

Bytes::Bytes(const std::string& path, const std::string& shown_name)
    : path_(shown_name.empty() ? path : shown_name), file_(nullptr, gzclose) {
  if (is_pipe(path)) {
    throw InputError(fmt::format(
        "{} is a pipe or a device, and only predict, train tree and train art can make do with one "
        "reading; save it to a file",
        path_));
  }
  file_.reset(gzopen(path.c_str(), "rb"));
  if (!file_) throw InputError(fmt::format("cannot read {}: {}", path_, std::strerror(errno)));
  gzbuffer(file_.get(), 1U << 15U);
  const bool plain = gzdirect(file_.get()) != 0;
  check();
  if (plain) size_ = std::filesystem::file_size(path);
}

std::string_view Bytes::at(std::uint64_t offset, std::size_t length) {
  if (offset >= start_ && offset <= start_ + held_.size()) {
    held_.erase(0, offset - start_);
  } else {
    held_.clear();
    if (!index_) gzseek(file_.get(), static_cast<z_off_t>(offset), SEEK_SET);
  }
  start_ = offset;
  // In parts, so that a length from a damaged file takes no more memory than the file has bytes.
  for (bool more = true; more && held_.size() < length;) {
    const std::size_t had = held_.size();
    const std::size_t part = std::min(length - had, std::max<std::size_t>(had, 1 << 16));
    held_.resize(had + part);
    const std::size_t got = index_ ? index_->read(start_ + had, {&held_[had], part})
                                   : gzfread(&held_[had], 1, part, file_.get());
    held_.resize(had + got);
    more = got == part;
    ++partial_reads;
    check();
  }
  return std::string_view(held_).substr(0, length);
}

void Bytes::set_index(const std::string& built) {
  index_ = std::make_unique<GzipIndex>(path_, built);
  size_ = index_->size();
}

void Bytes::check() const {
  int status = Z_OK;
  gzerror(file_.get(), &status);
  if (status == Z_ERRNO)
    throw InputError(fmt::format("cannot read {}: {}", path_, std::strerror(errno)));
  if (status != Z_OK) throw damaged_gzip(path_);
}

}  // namespace tessera::datasets
