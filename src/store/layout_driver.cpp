#include "store/layout_driver.hpp"

#include <algorithm>
#include <cstring>
#include <limits>

namespace tessera::store {
namespace {

struct DrivenFile : H5FD_t {
  LayoutDriver* driver = nullptr;
  haddr_t allocated = 0, written = 0;  // Each is the end of that part.
};

DrivenFile& driven(H5FD_t* file) { return *static_cast<DrivenFile*>(file); }

// No exception may pass through HDF5.
template <class Work>
herr_t guarded(H5FD_t* file, const Work& work) {
  LayoutDriver& driver = *driven(file).driver;
  try {
    if (!driver.is_abandoned) work(driver);
    return 0;
  } catch (...) {
    driver.failure = std::current_exception();
    return -1;
  }
}

H5FD_class_t driver_class() {
  H5FD_class_t own{};
#if H5_VERSION_GE(1, 13, 2)
  own.version = H5FD_CLASS_VERSION;
  own.value = H5_VFD_RESERVED;  // the first of those that are free for private use
#endif
  own.name = "tessera layout";
  own.maxaddr = std::numeric_limits<std::int64_t>::max();
  own.fc_degree = H5F_CLOSE_WEAK;
  own.fapl_size = sizeof(void*);
  own.open = [](const char*, unsigned, hid_t access, haddr_t) -> H5FD_t* {
    auto* file = new (std::nothrow) DrivenFile{};
    if (file != nullptr)
      file->driver = *static_cast<LayoutDriver* const*>(H5Pget_driver_info(access));
    return file;
  };
  own.close = [](H5FD_t* file) -> herr_t {
    delete &driven(file);
    return 0;
  };
  own.get_eoa = [](const H5FD_t* file, H5FD_mem_t) {
    return static_cast<const DrivenFile*>(file)->allocated;
  };
  own.set_eoa = [](H5FD_t* file, H5FD_mem_t, haddr_t end) -> herr_t {
    driven(file).allocated = end;
    return 0;
  };
  own.get_eof = [](const H5FD_t* file, H5FD_mem_t) {
    return static_cast<const DrivenFile*>(file)->written;
  };
  own.read = [](H5FD_t* file, H5FD_mem_t, hid_t, haddr_t address, std::size_t size, void* to) {
    return guarded(file, [&](LayoutDriver& driver) {
      const std::uint64_t end =
          std::clamp<std::uint64_t>(driver.file.size(), address, address + size);
      std::memset(to, 0, size);
      driver.file.read(address, end - address).copy(static_cast<char*>(to), size);
    });
  };
  own.write = [](H5FD_t* file, H5FD_mem_t type, hid_t, haddr_t address, std::size_t size,
                 const void* from) {
    driven(file).written = std::max<haddr_t>(driven(file).written, address + size);
    return guarded(file, [&](LayoutDriver& driver) {
      if (driver.skips_chunks && type == H5FD_MEM_DRAW) {
        driver.last_skipped = address;
      } else {
        driver.file.write(address, {static_cast<const char*>(from), size});
      }
    });
  };
  own.truncate = [](H5FD_t* file, hid_t, hbool_t closing) {
    return guarded(file, [&](LayoutDriver& driver) {
      if (closing) driver.file.resize(driven(file).allocated);
    });
  };
  return own;
}

}  // namespace

void LayoutDriver::attach(OpenFile& open) {
  static const H5FD_class_t description = driver_class();
  static const hid_t id = H5FDregister(&description);
  const LayoutDriver* self = this;
  open.check(H5Pset_driver(open.access, id, static_cast<const void*>(&self)));
  open.failure = &failure;
}

}  // namespace tessera::store
