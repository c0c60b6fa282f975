// A shared library that is opened when it is first needed, since linking it would slow every start
// or keep the program from running without it.
#pragma once

#include <string>

namespace tessera {

class Library {
 public:
  // The one that the loader finds as `name` comes first, then the one found at build time, if its
  // path is not empty. `cure` ends the message of a function that is not found.
  Library(std::string name, const std::string& built_with, std::string cure);

  [[nodiscard]] bool is_open() const { return handle_ != nullptr; }

  // Throws Error.
  template <class Function>
  Function* find(const char* function) const {
    return reinterpret_cast<Function*>(address_of(function));
  }

 private:
  void* address_of(const char* function) const;

  std::string name_, cure_;
  void* handle_;  // never closed
};

}  // namespace tessera
