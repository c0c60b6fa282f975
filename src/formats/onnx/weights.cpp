#include "formats/onnx/weights.hpp"

#include <fmt/core.h>

#include <bit>
#include <cstring>
#include <fstream>
#include <set>

#include "core/numbers.hpp"
#include "core/require.hpp"

namespace tessera::importer {
namespace {

using Proto = onnx::TensorProto;

double from_bfloat(std::uint16_t bits) { return std::bit_cast<float>(std::uint32_t{bits} << 16U); }

template <class T, class Listed, class Convert = std::identity>
std::vector<double> converted(const std::string& raw, const Listed& listed, Convert convert = {}) {
  std::vector<double> values;
  values.reserve(raw.size() / sizeof(T) + listed.size());
  for (T value{}; values.size() < raw.size() / sizeof(T);
       values.push_back(static_cast<double>(convert(value)))) {
    check_interrupt_at(values.size());
    std::memcpy(&value, &raw[values.size() * sizeof(T)], sizeof value);
  }
  for (int i = 0; raw.empty() && i < listed.size(); ++i)
    values.push_back(static_cast<double>(convert(static_cast<T>(listed[i]))));
  return values;
}

struct External {
  explicit External(const Proto& stored, const std::filesystem::path& folder) {
    std::filesystem::path location;
    for (const onnx::StringStringEntryProto& entry : stored.external_data()) {
      if (entry.key() == "location")
        location = std::filesystem::path(entry.value()).lexically_normal();
      if (entry.key() == "offset") offset = parse_integer(entry.value()).value_or(-1);
      if (entry.key() == "length") length = parse_integer(entry.value()).value_or(-1);
    }
    require(!location.empty() && location.is_relative() && *location.begin() != "..",
            fmt::format("the weights {} must lie in a file in the network's own folder, not in {}",
                        quoted_text(stored.name()), quoted_text(location.string())));
    file = folder / location;
  }

  std::filesystem::path file;
  std::int64_t offset = 0;
  std::optional<std::int64_t> length;
};

// The tensors are the caller's to change only if its model is.
std::vector<Proto*> external_tensors(const onnx::ModelProto& model) {
  std::vector<Proto*> found;
  const auto consider = [&](const Proto& stored) {
    if (stored.data_location() == Proto::EXTERNAL) found.push_back(const_cast<Proto*>(&stored));
  };
  std::ranges::for_each(model.graph().initializer(), consider);
  for (const onnx::NodeProto& node : model.graph().node()) {
    for (const onnx::AttributeProto& attribute : node.attribute()) consider(attribute.t());
  }
  return found;
}

}  // namespace

std::vector<double> numbers_of(const Proto& stored) {
  const std::string& raw = stored.raw_data();
  switch (stored.data_type()) {
    case Proto::FLOAT: return converted<float>(raw, stored.float_data());
    case Proto::DOUBLE: return converted<double>(raw, stored.double_data());
    case Proto::FLOAT16: return converted<std::uint16_t>(raw, stored.int32_data(), half_value);
    case Proto::BFLOAT16: return converted<std::uint16_t>(raw, stored.int32_data(), from_bfloat);
    case Proto::INT64: return converted<std::int64_t>(raw, stored.int64_data());
    case Proto::INT32: return converted<std::int32_t>(raw, stored.int32_data());
    case Proto::INT16: return converted<std::int16_t>(raw, stored.int32_data());
    case Proto::INT8: return converted<std::int8_t>(raw, stored.int32_data());
    case Proto::UINT64: return converted<std::uint64_t>(raw, stored.uint64_data());
    case Proto::UINT32: return converted<std::uint32_t>(raw, stored.uint64_data());
    case Proto::UINT16: return converted<std::uint16_t>(raw, stored.int32_data());
    case Proto::UINT8:
    case Proto::BOOL: return converted<std::uint8_t>(raw, stored.int32_data());
    case Proto::STRING: return std::vector<double>(stored.string_data_size());
    default:
      throw InputError(fmt::format("{} must be float, double, float16, bfloat16 or an integer",
                                   quoted_text(stored.name())));
  }
}

bool is_integer_type(int type) {
  return type != Proto::FLOAT && type != Proto::DOUBLE && type != Proto::FLOAT16 &&
         type != Proto::BFLOAT16 && type != Proto::UNDEFINED;
}

Tensor decode(const Proto& stored) {
  const Shape shape(stored.dims().begin(), stored.dims().end());
  std::vector<double> values = numbers_of(stored);
  if (const int size = size_of(shape, INT32_MAX); size != std::ssize(values))
    throw InputError(fmt::format("{} has {} values where its shape needs {}",
                                 quoted_text(stored.name()), values.size(), size));
  if (std::ranges::any_of(values, [](double x) { return std::isnan(x); }))
    throw InputError(quoted_text(stored.name()) + " holds a value that is not a number");
  return {.shape = shape,
          .value = Value(Constants(std::move(values))),
          .is_integer = is_integer_type(stored.data_type()),
          .texts = {stored.string_data().begin(), stored.string_data().end()}};
}

std::vector<std::string> external_files(const onnx::ModelProto& model,
                                        const std::filesystem::path& folder) {
  std::set<std::string> files;
  for (const Proto* stored : external_tensors(model)) files.insert(External(*stored, folder).file);
  return {files.begin(), files.end()};
}

void load_external_weights(onnx::ModelProto& model, const std::filesystem::path& folder) {
  for (Proto* stored : external_tensors(model)) {
    check_interrupt();
    const External place(*stored, folder);
    std::error_code failure;
    const auto size = static_cast<std::int64_t>(std::filesystem::file_size(place.file, failure));
    require(!failure,
            fmt::format("cannot read its weights in {}: {}; copy that file beside the network",
                        place.file.string(), failure.message()));
    const std::string cut = fmt::format("its weights in {} are truncated, or are another network's",
                                        place.file.string());
    require(place.offset >= 0 && place.offset <= size, cut);
    const std::int64_t length = place.length.value_or(size - place.offset);
    require(length >= 0 && length <= size - place.offset, cut);
    std::string& bytes = *stored->mutable_raw_data();
    bytes.resize(length);
    require(std::ifstream(place.file, std::ios::binary)
                .seekg(place.offset)
                .read(bytes.data(), length)
                .good(),
            "cannot read its weights in " + place.file.string());
    stored->clear_external_data();
    stored->clear_data_location();
  }
}

}  // namespace tessera::importer
