// The JSON type of results and stored records. It keeps keys in the order they were written.
// Files that look inside a value also include <nlohmann/json.hpp>.
#pragma once

#include <concepts>
#include <limits>
#include <nlohmann/json_fwd.hpp>
#include <stdexcept>

namespace tessera {

using Json = nlohmann::ordered_json;

}  // namespace tessera

// The library casts a real number to whichever integer is asked for, which is undefined where it
// does not fit. The base is the library's own conversion.
template <std::integral Whole>
struct nlohmann::adl_serializer<Whole, void> : nlohmann::adl_serializer<Whole, Whole> {
  template <class Value>
  static void from_json(const Value& value, Whole& whole) {
    using Limits = std::numeric_limits<Whole>;
    const auto* real = value.template get_ptr<const double*>();
    if (real != nullptr && !(*real >= static_cast<double>(Limits::min()) &&
                             *real < static_cast<double>(Limits::max()) + 1))
      throw std::out_of_range("a number does not fit its integer");
    adl_serializer<Whole, Whole>::from_json(value, whole);
  }
};
