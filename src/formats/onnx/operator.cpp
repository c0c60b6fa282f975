#include "formats/onnx/operator.hpp"

#include <fmt/core.h>

namespace tessera::importer {

const Tensor& Call::operator[](std::size_t input) const {
  if (input >= inputs.size() || !inputs[input]) throw InputError("it has too few inputs");
  return *inputs[input];
}

const Constants& Call::constants(std::size_t input) const {
  const Value& value = (*this)[input].value;
  if (!value.is_constant())
    throw InputError(fmt::format("{} must be a constant here, but depends on the network's input",
                                 quoted_text(node.input(static_cast<int>(input)))));
  return *value.constants;
}

// An end such as the greatest int64 stands for any that is far enough.
Shape Call::integers(std::size_t input) const {
  const Constants& numbers = constants(input);
  Shape found(numbers.size());
  for (std::size_t i = 0; i < found.size(); ++i) {
    require(is_point(numbers[i], std::floor(numbers[i].lo)),
            "a shape or an index is not an integer");
    found[i] = static_cast<std::int64_t>(std::clamp(numbers[i].lo, -0x1p40, 0x1p40));
  }
  return found;
}

const onnx::AttributeProto* Call::attribute(const std::string& name) const {
  const auto found = std::ranges::find(node.attribute(), name, &onnx::AttributeProto::name);
  return found == node.attribute().end() ? nullptr : &*found;
}

double Call::real(const std::string& name, double default_value) const {
  const onnx::AttributeProto* given = attribute(name);
  if (given == nullptr) return default_value;
  require(!std::isnan(given->f()), "its " + name + " is not a number");
  return given->has_i() ? static_cast<double>(given->i()) : given->f();
}

std::int64_t Call::integer(const std::string& name, std::int64_t default_value) const {
  return attribute(name) != nullptr ? attribute(name)->i() : default_value;
}

std::string Call::text(const std::string& name, const std::string& default_value) const {
  return attribute(name) != nullptr ? attribute(name)->s() : default_value;
}

Tensor Call::reals(const std::string& name) const {
  std::vector<double> values;
  if (const onnx::AttributeProto* given = attribute(name))
    values.assign(given->floats().begin(), given->floats().end());
  require(std::ranges::none_of(values, [](double x) { return std::isnan(x); }),
          "one of its " + name + " is not a number");
  return {{std::ssize(values)}, Value(Constants(std::move(values)))};
}

std::optional<Shape> Call::list(const std::string& name, std::size_t input) const {
  if (has(input)) return integers(input);
  const onnx::AttributeProto* given = attribute(name);
  if (given == nullptr) return std::nullopt;
  Shape found;
  for (const std::int64_t one : given->ints())
    found.push_back(std::clamp<std::int64_t>(one, -(1LL << 40), 1LL << 40));
  return found;
}

}  // namespace tessera::importer
