// The whole JSON library, for the few files that handle records whose keys no struct lists.
#pragma once

#include <concepts>
#include <limits>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "core/document.hpp"

// The library casts a real number to whichever integer is asked for, which is undefined where it
// does not fit. The base is the library's own conversion.
template <std::integral Integer>
struct nlohmann::adl_serializer<Integer, void> : nlohmann::adl_serializer<Integer, Integer> {
  template <class Value>
  static void from_json(const Value& value, Integer& integer) {
    using Limits = std::numeric_limits<Integer>;
    const auto* real = value.template get_ptr<const double*>();
    if (real != nullptr && !(*real >= static_cast<double>(Limits::min()) &&
                             *real < static_cast<double>(Limits::max()) + 1))
      throw std::out_of_range("a number does not fit its integer");
    adl_serializer<Integer, Integer>::from_json(value, integer);
  }
};
