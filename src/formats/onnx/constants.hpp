// The tensors of a graph that do not depend on its input.
#pragma once

#include <onnx/onnx_pb.h>

#include <list>
#include <map>
#include <string>
#include <vector>

namespace tessera {

using Shape = std::vector<std::int64_t>;

struct Tensor {
  Shape shape;
  std::vector<double> values;
};

// Its errors are InputErrors that do not yet name the file.
class Constants {
 public:
  explicit Constants(const onnx::GraphProto& graph);

  [[nodiscard]] bool has(const std::string& name) const { return stored_.contains(name); }
  // Takes in a Constant, or an Identity of one. Returns false for any other node.
  bool absorb(const onnx::NodeProto& node);

  [[nodiscard]] Tensor reals(const std::string& name) const;
  [[nodiscard]] Shape integers(const std::string& name) const;

 private:
  [[nodiscard]] const onnx::TensorProto& find(const std::string& name) const;

  std::map<std::string, const onnx::TensorProto*> stored_;  // in the graph, or in `made_`
  std::list<onnx::TensorProto> made_;
};

}  // namespace tessera
