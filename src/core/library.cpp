#include "core/library.hpp"

#include <dlfcn.h>

#include "core/error.hpp"

namespace tessera {

Library::Library(std::string name, const std::string& built_with, std::string cure)
    : name_(std::move(name)), cure_(std::move(cure)), handle_(dlopen(name_.c_str(), RTLD_NOW)) {
  if (handle_ == nullptr && !built_with.empty()) handle_ = dlopen(built_with.c_str(), RTLD_NOW);
}

void* Library::address_of(const char* function) const {
  if (!is_open()) throw Error(name_ + " cannot be loaded; " + cure_);
  void* found = dlsym(handle_, function);
  if (found == nullptr) throw Error(name_ + " lacks " + function + "; " + cure_);
  return found;
}

}  // namespace tessera
