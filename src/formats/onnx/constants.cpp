#include "formats/onnx/constants.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/interrupt.hpp"
#include "core/require.hpp"

namespace tessera {
namespace {

using Proto = onnx::TensorProto;

template <class To, class T, class Listed>
std::vector<To> numbers_of(const std::string& raw, const Listed& listed) {
  if (raw.empty()) return {listed.begin(), listed.end()};
  std::vector<To> values;
  values.reserve(raw.size() / sizeof(T));
  for (T value{}; values.size() < raw.size() / sizeof(T); values.push_back(value)) {
    check_interrupt_at(values.size());
    std::memcpy(&value, &raw[values.size() * sizeof(T)], sizeof value);
  }
  return values;
}

Proto value_of(const onnx::AttributeProto& given) {
  if (given.name() == "value") return given.t();
  Proto made;
  if (given.name() == "value_float" || given.name() == "value_floats") {
    made.set_data_type(Proto::FLOAT);
    *made.mutable_float_data() = given.floats();
    given.has_f() ? made.add_float_data(given.f()) : made.add_dims(given.floats_size());
  } else if (given.name() == "value_ints") {
    made.set_data_type(Proto::INT64);
    *made.mutable_int64_data() = given.ints();
  }
  return made;
}

}  // namespace

Constants::Constants(const onnx::GraphProto& graph) {
  for (const Proto& tensor : graph.initializer()) stored_[tensor.name()] = &tensor;
}

bool Constants::absorb(const onnx::NodeProto& node) {
  if (node.output_size() != 1) return false;
  if (node.op_type() == "Constant" && node.attribute_size() == 1) {
    stored_[node.output(0)] = &made_.emplace_back(value_of(node.attribute(0)));
  } else if (node.op_type() == "Identity" && node.input_size() == 1 && has(node.input(0))) {
    stored_[node.output(0)] = stored_.at(node.input(0));
  } else {
    return false;
  }
  return true;
}

const Proto& Constants::find(const std::string& name) const {
  require(has(name),
          "'" + name + "' is not a stored weight; the graph must be one chain of layers");
  if (stored_.at(name)->data_location() == Proto::EXTERNAL)
    throw InputError(
        fmt::format("'{}' is kept in another file; save the network as one file (in PyTorch, give "
                    "external_data=False)",
                    name));
  return *stored_.at(name);
}

Tensor Constants::reals(const std::string& name) const {
  const Proto& stored = find(name);
  const bool single = stored.data_type() == Proto::FLOAT;
  require(single || stored.data_type() == Proto::DOUBLE, "'" + name + "' must be float or double");
  Tensor read{{stored.dims().begin(), stored.dims().end()},
              single ? numbers_of<double, float>(stored.raw_data(), stored.float_data())
                     : numbers_of<double, double>(stored.raw_data(), stored.double_data())};
  double size = 1;
  for (const std::int64_t side : read.shape)
    size *= static_cast<double>(std::max<std::int64_t>(side, 0));
  if (size == 0 || size != static_cast<double>(read.values.size()))
    throw InputError(
        fmt::format("'{}' has {} values where its shape needs {}", name, read.values.size(), size));
  if (!std::ranges::all_of(read.values, [](double x) { return std::isfinite(x); }))
    throw InputError(fmt::format("'{}' holds a value that is infinite or not a number", name));
  return read;
}

Shape Constants::integers(const std::string& name) const {
  const Proto& stored = find(name);
  require(stored.data_type() == Proto::INT64, "'" + name + "' must be int64");
  return numbers_of<std::int64_t, std::int64_t>(stored.raw_data(), stored.int64_data());
}

}  // namespace tessera
