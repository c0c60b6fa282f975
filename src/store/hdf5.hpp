// This folder's use of HDF5: checked calls and owned handles.
#pragma once

#include <hdf5.h>

#include <cstdint>
#include <exception>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>

namespace tessera::store {

class Handle {
 public:
  explicit Handle(hid_t id = H5I_INVALID_HID) : id_(id) {}
  Handle(Handle&& other) noexcept : id_(other.release()) {}
  Handle& operator=(Handle&& other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }
  ~Handle() {
    if (id_ >= 0) H5Idec_ref(id_);
  }

  operator hid_t() const { return id_; }
  hid_t release() { return std::exchange(id_, H5I_INVALID_HID); }

 private:
  hid_t id_;
};

// A chunk's bytes as they lie in the file; none if it was never written.
struct StoredChunk {
  std::vector<unsigned char> bytes;
  std::uint32_t skipped_filters = 0;
};

// An open file. A failure is a write error if the file is being written, and bad input if not.
struct OpenFile {
  OpenFile(std::filesystem::path path, bool is_written);

  template <class Status>
  Status check(Status status) const {
    if (status < 0) fail();
    return status;
  }
  [[nodiscard]] Handle own(hid_t made) const { return Handle(check(made)); }
  [[noreturn]] void fail() const;

  // For HDF5's functions that give a name's length, and then the name.
  template <class Get>
  [[nodiscard]] std::string name_from(const Get& get) const {
    std::string found(check(get(nullptr, 0)), '\0');
    check(get(found.data(), found.size() + 1));
    return found;
  }

  // The name of the file that holds an object, which a link may have led to.
  [[nodiscard]] std::string home_of(hid_t object) const {
    return name_from([&](char* to, std::size_t size) { return H5Fget_name(object, to, size); });
  }

  // Sets `id`. `as` is the name that HDF5 is given, if that is not the file's.
  void open_to_read(const std::string& as = {});

  // `size` is the shape of the block that is read, and `type` that of its values in memory.
  void read_rows(hid_t table, hsize_t first, const std::vector<hsize_t>& size, hid_t type,
                 void* to) const;
  // The table's chunks must be whole rows.
  [[nodiscard]] StoredChunk chunk_at(hid_t table, hsize_t row) const;

  // These read the root's attributes.
  [[nodiscard]] bool has(const std::string& key) const {
    return check(H5Aexists(id, key.c_str())) > 0;
  }
  [[nodiscard]] int number(const std::string& key) const;
  [[nodiscard]] std::string text(const std::string& key) const;
  // Throws NewerFormat if the file's version is later.
  void require_version(const std::string& kind, int version) const;

  std::filesystem::path name;
  bool writing;
  const std::exception_ptr* failure = nullptr;  // of a driver of our own
  Handle access;
  Handle id;
};

}  // namespace tessera::store
