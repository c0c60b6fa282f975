// Reads a network from an ONNX file, which may be compressed with gzip.
#pragma once

#include <filesystem>

#include "ir/graph.hpp"

namespace tessera {

struct OnnxNetwork {
  // One of the file's inputs or outputs. Their elements follow one another in the graph's.
  struct Port {
    std::string name;
    std::vector<std::int64_t> shape;
    int size;
  };

  Graph graph;
  std::vector<Port> inputs, outputs;
  std::vector<std::string> classes;  // if a classifier's tail names them
  bool has_label = false;  // The file also has the class of the greatest output, which is left out.
  bool is_decision = false;    // Its one output is above 0 for the second of two classes.
  bool is_normalised = false;  // Its outputs are not negative, and add up to 1.
  std::string note;            // that an export by Tessera has
};

// What a graph is to stand for.
enum class Arithmetic : std::uint8_t {
  real,
  float32,  // Its weights are intervals that hold every runtime's rounding, and it has no link.
  float32_order,  // The same, but a last softmax stays a link, which keeps only the runtime's
                  // class.
};

bool is_onnx(const std::filesystem::path& path);

// The graph takes one row of a batch, unless the file states the batch's size and either the rows
// bear on one another or there are `inputs` in all. Throws InputError naming the file and, where
// there is one, the node.
OnnxNetwork read_onnx(const std::filesystem::path& path, std::optional<int> inputs = std::nullopt,
                      Arithmetic arithmetic = Arithmetic::real);
// A graph for float32 holds only for inputs that pass this. Throws InputError.
void require_no_overflow(const Graph& graph, Constants inputs);

// The files with its external weights. There are none if it is no ONNX file, or cannot be read.
std::vector<std::string> onnx_weight_files(const std::string& path);
// Its bytes, with any external weights moved into them. They are none beyond ONNX's limit of 2 GB.
std::optional<std::string> onnx_in_one_file(const std::filesystem::path& path);

std::vector<std::string> onnx_operators();

}  // namespace tessera
