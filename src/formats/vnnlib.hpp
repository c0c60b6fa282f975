// Reads a VNN-LIB query, of version 1.0 or 2.0: a condition on the inputs and outputs of networks.
#pragma once

#include <filesystem>

#include "formats/condition.hpp"
#include "formats/onnx/read.hpp"

namespace tessera {

// Its members throw InputError that names the file and, where there is one, the place.
class VnnlibFile {
 public:
  struct Tensor {
    std::string name, type;
    std::vector<std::int64_t> shape;
    int size = 1;
  };

  // A file of version 1.0 has one, without a name and without tensors.
  struct Network {
    std::string name;
    std::string same_as = {};  // an earlier network that it is `equal-to`
    std::vector<Tensor> inputs = {}, outputs = {};
    int input_count = 0;
  };

  // Gives the node of a network's input or output, by its place among all of that network's.
  using Find = std::function<Formula::Id(std::size_t network, bool is_output, int place)>;

  // Reads the declarations of the networks.
  explicit VnnlibFile(const std::filesystem::path& path);

  [[nodiscard]] const std::vector<Network>& networks() const { return networks_; }
  // Reads the assertions, once. The `models` must fit the declarations.
  Condition read(const std::vector<const OnnxNetwork*>& models, Formula& formula, const Find& find);

 private:
  VnnlibFile(std::string path, const std::string& text);
  Network network();
  Tensor tensor();

  std::string path_;
  Tokens tokens_;
  std::vector<Network> networks_;
};

}  // namespace tessera
