// A result as the front ends show it: JSON for a program, and labelled lines for a person.
#pragma once

#include "core/document.hpp"
#include "core/error.hpp"
#include "core/lines.hpp"

namespace tessera {

struct Report {
  Document values = {};
  Lines lines = {};
  Status status = Status::done;

  [[nodiscard]] std::string json() const {
    return values.is_null() ? "{}\n" : values.dump(2) + "\n";
  }
};

// A result is a struct with `void fields(Archive&)` and `Lines describe() const`.
template <class Result>
Report report_of(const Result& result) {
  return {Document::of(result), result.describe()};
}

}  // namespace tessera
