// What every exported model has.
#pragma once

#include <onnx/onnx_pb.h>

#include <climits>
#include <string>
#include <vector>
#include "core/require.hpp"

namespace tessera {

// Without nodes. It takes rows of floats, `x`, and gives `y`. The notes are its metadata.
inline onnx::ModelProto onnx_frame(const std::string& name, int inputs, int outputs,
                                   const std::vector<std::pair<std::string, std::string>>& notes) {
  onnx::ModelProto model;
  model.set_ir_version(7);
  model.set_producer_name("tessera");
  model.set_producer_version(TESSERA_VERSION);
  model.add_opset_import()->set_version(13);
  onnx::GraphProto& graph = *model.mutable_graph();
  graph.set_name(name);
  for (const bool is_input : {true, false}) {
    onnx::ValueInfoProto& value = is_input ? *graph.add_input() : *graph.add_output();
    value.set_name(is_input ? "x" : "y");
    auto& tensor = *value.mutable_type()->mutable_tensor_type();
    tensor.set_elem_type(onnx::TensorProto::FLOAT);
    tensor.mutable_shape()->add_dim()->set_dim_param("rows");
    tensor.mutable_shape()->add_dim()->set_dim_value(is_input ? inputs : outputs);
  }
  for (const auto& note : notes) {
    onnx::StringStringEntryProto& entry = *model.add_metadata_props();
    entry.set_key(note.first);
    entry.set_value(note.second);
  }
  return model;
}

inline std::string serialized(const onnx::ModelProto& model, const std::string& cure) {
  require(model.ByteSizeLong() <= INT_MAX,
          "the model needs more than the 2 GB that ONNX holds; " + cure);
  return model.SerializeAsString();
}

}  // namespace tessera
