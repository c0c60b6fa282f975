#include "formats/onnx/read.hpp"

#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <climits>

#include "core/files.hpp"
#include "core/random.hpp"
#include "core/require.hpp"
#include "formats/onnx/import.hpp"
#include "formats/onnx/weights.hpp"
#include "formats/onnx/write.hpp"

namespace tessera {
namespace {

// Feeds the parser a megabyte at a time, and ends early at an interrupt.
class InterruptibleBytes final : public google::protobuf::io::ZeroCopyInputStream {
 public:
  explicit InterruptibleBytes(const std::string& bytes)
      : all_(bytes.data(), static_cast<int>(bytes.size()), 1 << 20) {}

  bool Next(const void** data, int* size) override {
    return !is_interrupted() && all_.Next(data, size);
  }
  void BackUp(int count) override { all_.BackUp(count); }
  bool Skip(int count) override { return all_.Skip(count); }
  [[nodiscard]] std::int64_t ByteCount() const override { return all_.ByteCount(); }

 private:
  google::protobuf::io::ArrayInputStream all_;
};

onnx::ModelProto parse(const std::filesystem::path& path) {
  onnx::ModelProto model;
  const std::string bytes = read_unpacked(path);
  require(bytes.size() <= INT_MAX, path.string() + " is larger than the 2 GB that ONNX holds");
  require(!bytes.starts_with("\x89HDF"),
          path.string() + " is HDF5, not ONNX; name it *.h5, and tessera export makes ONNX of it");
  // The operator sets follow the graph, so a file cut between the two lacks them.
  InterruptibleBytes stream(bytes);
  const bool is_parsed = model.ParseFromZeroCopyStream(&stream);
  check_interrupt();
  require(is_parsed && model.graph().node_size() > 0 &&
              (model.ir_version() < 3 || model.opset_import_size() > 0),
          path.string() + " is truncated, or is not an ONNX network; export or copy it again");
  return model;
}

onnx::ModelProto load(const std::filesystem::path& path) {
  onnx::ModelProto model = parse(path);
  try {
    require(
        extension_of(path) != ".gz" || importer::external_files(model, path.parent_path()).empty(),
        "it keeps its weights in another file, so unpack it beside that file");
    importer::load_external_weights(model, path.parent_path());
  } catch (const InputError& error) {
    throw InputError(path.string() + ": " + error.what());
  }
  return model;
}

// Whether no element of a graph for so many rows takes values from two of them.
bool keeps_rows_apart(const OnnxNetwork& network, int rows) {
  constexpr int none = -1;
  bool is_apart = true;
  const auto take = [&](int& own, int other) {
    is_apart = is_apart && (own == none || other == none || own == other);
    own = std::max(own, other);
  };
  std::vector<std::vector<int>> owners(1);
  for (const OnnxNetwork::Port& port : network.inputs) {
    for (int i = 0; i < port.size; ++i) owners[0].push_back(i / (port.size / rows));
  }
  for (const Graph::Node& node : std::span(network.graph.nodes).subspan(1)) {
    std::vector<int> own(node.size, none);
    for (const Graph::Term& term : node.terms)
      term.matrix->each(
          [&](int row, int column, Enclosed) { take(own[row], owners[term.source][column]); });
    for (const Graph::Id operand : node.operands) {
      for (int i = 0; i < node.size; ++i) take(own[i], owners[operand][i]);
    }
    owners.push_back(std::move(own));
  }
  return is_apart && network.graph.link != Activation::softmax;
}

// Whether each of several equal rows gives, at one point, what one row does alone. It does not if
// the network computes with the size of its batch.
bool gives_the_same(const OnnxNetwork& one, const OnnxNetwork& several) {
  const auto at_point = [&](const OnnxNetwork& network) {
    std::vector<double> point;
    for (std::size_t port = 0; port < one.inputs.size(); ++port) {
      for (int i = 0; i < network.inputs[port].size; ++i)
        point.push_back(0.25 + spread(port, static_cast<std::uint32_t>(i % one.inputs[port].size)) *
                                   0x1p-33);
    }
    return evaluate(with_link_applied(network.graph), Constants(std::move(point)));
  };
  const Constants alone = at_point(one), together = at_point(several);
  bool is_same = one.outputs.size() == several.outputs.size();
  for (std::size_t port = 0, first = 0, at = 0; is_same && port < one.outputs.size();
       first += one.outputs[port++].size) {
    for (int i = 0; i < several.outputs[port].size; ++i, ++at) {
      const Enclosed own = alone[first + i % one.outputs[port].size];
      is_same = is_same &&
                (is_empty(own) ? is_empty(together[at]) : !is_empty(intersect(own, together[at])));
    }
  }
  return is_same;
}

// A first dimension is a batch if the network also works for a few rows, and treats each alone.
std::optional<OnnxNetwork> for_one_row(const onnx::ModelProto& model, std::int64_t batch) {
  const auto rows = static_cast<int>(std::min<std::int64_t>(batch, 3));
  try {
    OnnxNetwork one = importer::import_model(model, 1, "");
    const OnnxNetwork several = importer::import_model(model, rows, "");
    if (several.graph.outputs() == rows * one.graph.outputs() && keeps_rows_apart(several, rows) &&
        gives_the_same(one, several))
      return one;
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): It is then read whole.
  }
  return std::nullopt;
}

}  // namespace

bool is_onnx(const std::filesystem::path& path) { return inner_extension_of(path) == ".onnx"; }

OnnxNetwork read_onnx(const std::filesystem::path& path, std::optional<int> inputs,
                      Arithmetic arithmetic) {
  const onnx::ModelProto model = load(path);
  const std::int64_t batch = importer::stated_batch(model);
  std::optional<OnnxNetwork> found = batch > 1 ? for_one_row(model, batch) : std::nullopt;
  const bool is_whole =
      !found || (inputs && *inputs % batch == 0 && *inputs / batch == found->graph.inputs());
  const bool is_real = arithmetic == Arithmetic::real;
  OnnxNetwork network = is_real && !is_whole ? std::move(*found)
                                             : importer::import_model(model, is_whole ? batch : 1,
                                                                      path.string(), arithmetic);
  // Any step of a runtime may overflow, so none may be folded away before that is ruled out.
  if (is_real) network.graph = with_link(simplified(std::move(network.graph)));
  for (const onnx::StringStringEntryProto& entry : model.metadata_props()) {
    if (entry.key() == onnx_note_key) network.note = entry.value();
  }
  return network;
}

// Each external weight has the key `location`, so most files need not be parsed for this.
std::vector<std::string> onnx_weight_files(const std::string& path) {
  if (std::error_code absent;
      extension_of(path) != ".onnx" || !std::filesystem::is_regular_file(path, absent))
    return {};
  try {
    if (read_file(path).find("location") == std::string::npos) return {};
    return importer::external_files(parse(path), std::filesystem::path(path).parent_path());
  } catch (const InputError&) {
    return {};
  }
}

std::optional<std::string> onnx_in_one_file(const std::filesystem::path& path) {
  if (onnx_weight_files(path).empty()) return read_file(path);
  const onnx::ModelProto model = load(path);
  return model.ByteSizeLong() <= INT_MAX ? std::optional(model.SerializeAsString()) : std::nullopt;
}

}  // namespace tessera
