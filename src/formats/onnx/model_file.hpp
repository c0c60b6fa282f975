// What the ONNX files of all our models share.
#pragma once

#include <onnx/onnx_pb.h>

#include "ir/model.hpp"

namespace tessera {

using OnnxNotes = std::vector<std::pair<std::string, std::string>>;

// The metadata that names a table's columns, their categories and the classes, and has any decision
// threshold.
OnnxNotes notes_of(const datasets::Schema& schema, const datasets::Target& target);

// Declares a value that has so many numbers for each row, or without `width` a single one.
void declare_rows(onnx::ValueInfoProto& value, const char* name, onnx::TensorProto::DataType type,
                  std::optional<int> width);
// A model without nodes that takes rows of floats, `x`, and gives `y`.
onnx::ModelProto empty_model(const std::string& name, int inputs, int outputs,
                             const OnnxNotes& notes);

onnx::AttributeProto& add_attribute(onnx::NodeProto& node, const char* name,
                                    onnx::AttributeProto::AttributeType type);

// Throws InputError if an input of floats may fall on the wrong side of this value.
void require_floats_to_serve(const datasets::Column& column, double value);

// Throws InputError, which ends with `cure`, if the model is too large.
std::string serialized(const onnx::ModelProto& model, const std::string& cure);

}  // namespace tessera
