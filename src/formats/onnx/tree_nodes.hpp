// The attributes of ONNX's three tree operators, in one form.
#pragma once

#include <onnx/onnx_pb.h>

#include <string>
#include <vector>

namespace tessera::importer {

struct OnnxTrees {
  // The order is that of TreeEnsemble's `nodes_modes`.
  enum class Mode : std::uint8_t { at_most, below, at_least, above, equal, unequal, member, leaf };

  struct Node {
    Mode mode = Mode::leaf;
    std::int64_t column = 0, if_true = 0, if_false = 0;  // The children are places in `nodes`.
    std::vector<double> values = {};                     // its threshold, or the members
    bool missing_is_true = false;
    std::vector<std::pair<std::int64_t, double>> adds = {};  // A leaf adds to these outputs.
  };

  // Throws InputError, or std::out_of_range if the attributes do not fit each other.
  explicit OnnxTrees(const onnx::NodeProto& op);

  std::vector<Node> nodes;
  std::vector<std::int64_t> roots;
  std::vector<double> bases;
  std::vector<std::string> classes;  // of a classifier
  std::int64_t outputs = 1;
  std::string transform, aggregate;

 private:
  void read_by_ids(const onnx::NodeProto& op, const std::string& prefix);
  void read_by_places(const onnx::NodeProto& op);
};

}  // namespace tessera::importer
