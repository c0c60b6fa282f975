#include "store/raw.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>
#include <cerrno>
#include <cstring>
#include <tuple>
#include "store/atomic.hpp"

namespace tessera::store {

RawFile::RawFile(std::filesystem::path path, Mode mode)
    : path_(std::move(path)),
      descriptor_(open(path_.c_str(),
                       O_CLOEXEC | (mode == Mode::read     ? O_RDONLY
                                    : mode == Mode::update ? O_RDWR | O_CREAT
                                                           : O_WRONLY | O_CREAT | O_APPEND),
                       0666)) {
  if (descriptor_ < 0 && mode == Mode::read)
    throw InputError(fmt::format("cannot read {}: {}", path_.string(), std::strerror(errno)));
  if (descriptor_ < 0) throw_write_error(path_, errno);
  if (mode != Mode::update) return;
  // Unless part of the file is locked, an NFS client may write back a whole page, and with it its
  // stale copy of what another host has written there.
  struct flock first_byte {};
  first_byte.l_type = F_RDLCK;
  first_byte.l_len = 1;
  fcntl(descriptor_, F_OFD_SETLK, &first_byte);
}

RawFile::~RawFile() { close(descriptor_); }

std::uint64_t RawFile::size() const {
  struct stat status {};
  return fstat(descriptor_, &status) == 0 ? status.st_size : 0;
}

std::string RawFile::read(std::uint64_t offset, std::size_t length) const {
  std::string bytes(length, '\0');
  for (std::size_t done = 0; done < length;) {
    const ssize_t count =
        pread(descriptor_, &bytes[done], length - done, static_cast<off_t>(offset + done));
    if (count < 0)
      throw InputError(fmt::format("cannot read {}: {}", path_.string(), std::strerror(errno)));
    if (count == 0) throw InputError(path_.string() + " is truncated or damaged");
    done += count;
  }
  return bytes;
}

void RawFile::write(std::uint64_t offset, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count =
        pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0) throw_write_error(path_, errno);
    bytes.remove_prefix(count);
    offset += count;
  }
}

// A write falls short only if it is beyond 2 GB or about to fail. What a failed one left is cut
// off.
void RawFile::append(std::string_view bytes) {
  for (std::size_t done = 0; done < bytes.size();) {
    const ssize_t count = ::write(descriptor_, &bytes[done], bytes.size() - done);
    if (count < 0) {
      const int error = errno;
      if (done > 0)
        std::ignore =
            ftruncate(descriptor_, lseek(descriptor_, 0, SEEK_CUR) - static_cast<off_t>(done));
      throw_write_error(path_, error);
    }
    done += count;
  }
}

void RawFile::resize(std::uint64_t size) {
  if (ftruncate(descriptor_, static_cast<off_t>(size)) != 0) throw_write_error(path_, errno);
}

void RawFile::sync() {
  if (fsync(descriptor_) != 0 && errno != EINVAL) throw_write_error(path_, errno);
}

}  // namespace tessera::store
