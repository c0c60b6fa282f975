#include "api/models.hpp"

#include <fmt/core.h>

#include "api/memories.hpp"
#include "art/model.hpp"
#include "core/files.hpp"
#include "core/text.hpp"
#include "mlp/model.hpp"
#include "onnx/read.hpp"
#include "store/damage.hpp"
#include "tree/model.hpp"
#include "tsetlin/model.hpp"

namespace tessera {
namespace {

const std::array model_kinds{ModelKind{tsetlin::model_format.kind, tsetlin::load_model},
                             ModelKind{tree::model_format.kind, tree::load_model},
                             ModelKind{tree::forest_format.kind, tree::load_ensemble},
                             ModelKind{tree::boosted_format.kind, tree::load_ensemble},
                             ModelKind{mlp::model_format.kind, mlp::load_model},
                             ModelKind{art::model_format.kind, art::load_model}};

}  // namespace

const ModelKind* model_kind_of(const std::string& kind) {
  const auto* found = std::ranges::find(model_kinds, kind, &ModelKind::kind);
  return found == model_kinds.end() ? nullptr : found;
}

std::unique_ptr<Model> load_model(const std::filesystem::path& path,
                                  const kernels::Device& device) {
  if (extension_of(path) == ".onnx")
    return store::undamaged(path, [&] {
      return mlp::adopt_network(read_onnx(path), read_onnx_note(path), path, device);
    });
  const std::string kind = store::Reader(path).kind();
  if (const ModelKind* found = model_kind_of(kind))
    return store::undamaged(path, [&] { return found->load(path, device); });
  throw InputError(fmt::format("{} holds {}, not a model{}", path.string(), with_article(kind),
                               open_memory(path) ? "; use tessera recall" : ""));
}

}  // namespace tessera
