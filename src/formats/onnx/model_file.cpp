#include "formats/onnx/model_file.hpp"

#include <fmt/core.h>

#include <climits>
#include <cmath>

#include "core/require.hpp"
#include "core/text.hpp"

namespace tessera {

OnnxNotes notes_of(const datasets::Schema& schema, const datasets::Target& target) {
  std::vector<std::string> types, inputs;
  std::map<std::string, std::vector<std::string>> categories;
  for (const datasets::Column& column : schema.features) {
    inputs.push_back(column.name);
    types.push_back(column.type_name());
    if (column.kind == datasets::Column::Kind::text) categories[column.name] = column.categories;
  }
  OnnxNotes notes{{"inputs", Document::of(inputs).dump()},
                  {"types", Document::of(types).dump()},
                  {"classes", Document::of(target.classes).dump()},
                  {"categories", Document::of(categories).dump()},
                  {"schema", Document::of(schema).dump()}};
  if (target.decision) notes.emplace_back("decision", Document::of(*target.decision).dump());
  return notes;
}

void declare_rows(onnx::ValueInfoProto& value, const char* name, onnx::TensorProto::DataType type,
                  std::optional<int> width) {
  value.set_name(name);
  auto& tensor = *value.mutable_type()->mutable_tensor_type();
  tensor.set_elem_type(type);
  tensor.mutable_shape()->add_dim()->set_dim_param("rows");
  if (width) tensor.mutable_shape()->add_dim()->set_dim_value(*width);
}

onnx::ModelProto empty_model(const std::string& name, int inputs, int outputs,
                             const OnnxNotes& notes) {
  onnx::ModelProto model;
  model.set_ir_version(7);
  model.set_producer_name("tessera");
  model.set_producer_version(TESSERA_VERSION);
  model.add_opset_import()->set_version(13);
  onnx::GraphProto& graph = *model.mutable_graph();
  graph.set_name(name);
  declare_rows(*graph.add_input(), "x", onnx::TensorProto::FLOAT, inputs);
  declare_rows(*graph.add_output(), "y", onnx::TensorProto::FLOAT, outputs);
  for (const auto& note : notes) {
    onnx::StringStringEntryProto& entry = *model.add_metadata_props();
    entry.set_key(note.first);
    entry.set_value(note.second);
  }
  return model;
}

onnx::AttributeProto& add_attribute(onnx::NodeProto& node, const char* name,
                                    onnx::AttributeProto::AttributeType type) {
  onnx::AttributeProto& made = *node.add_attribute();
  made.set_name(name);
  made.set_type(type);
  return made;
}

// Floats hold neither all integers from 2^24 on, nor a timestamp to the minute.
void require_floats_to_serve(const datasets::Column& column, double value) {
  const bool is_large =
      std::abs(value) >= 0x1p24 && std::abs(value) < 0x1p53 && 2 * value == std::floor(2 * value);
  if (column.needs_double || column.calendar == Calendar::timestamp || is_large)
    throw InputError(fmt::format(
        "the model separates values of {} that round to the same float, so an export that takes "
        "floats would predict otherwise; give --double for one that takes doubles",
        quoted_text(column.name)));
}

std::string serialized(const onnx::ModelProto& model, const std::string& cure) {
  require(model.ByteSizeLong() <= INT_MAX,
          "the model needs more than the 2 GB that ONNX holds; " + cure);
  return model.SerializeAsString();
}

}  // namespace tessera
