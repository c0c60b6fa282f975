// The targets that load the files of tests/stored, once edited.
#include <cstring>
#include <nlohmann/json.hpp>

#include "core/digest.hpp"
#include "core/text.hpp"
#include "tests/fuzz/edit.hpp"
#include "tests/fuzz/targets.hpp"

namespace tessera::test {
namespace {

// An input in the corpus keeps its meaning only if these lists grow at their ends.
struct StoredModel {
  const char* file;
  const char* rows;
};
constexpr std::array<StoredModel, 23> models{{{"tsetlin-v1.h5", "table-v1.h5"},
                                              {"tsetlin-convolution-v2.h5", "images-v1.h5"},
                                              {"tsetlin-fuzzy-v2.h5", "images-v1.h5"},
                                              {"tree-v1.h5", "table-v1.h5"},
                                              {"forest-v1.h5", "table-v1.h5"},
                                              {"boost-v1.h5", "table-v1.h5"},
                                              {"mlp-v1.h5", "table-v1.h5"},
                                              {"art-v1.h5", "table-v1.h5"},
                                              {"clique-v1.h5", "iris.csv"},
                                              {"hopfield-v1.h5", "patterns.csv"},
                                              {"hopfield-modern-v1.h5", "iris.csv"},
                                              {"paving-v1.h5", "disc.mbx"},
                                              {"paving-v2.h5", "tree-v1.h5"},
                                              {"table-v1.h5", "tree-v1.h5"},
                                              {"images-v1.h5", "tsetlin-fuzzy-v2.h5"},
                                              {"artmap-v1.h5", "table-v1.h5"},
                                              {"boost-logistic-v1.h5", "images-v1.h5"},
                                              {"tree-regression-v1.h5", "iris.csv"},
                                              {"forest-regression-v1.h5", "iris.csv"},
                                              {"boost-regression-v1.h5", "iris.csv"},
                                              {"tsetlin-regression-v1.h5", "iris.csv"},
                                              {"mlp-regression-v1.h5", "iris.csv"},
                                              {"iris-mlp-v1.h5", "iris.csv"}}};
constexpr std::array checkpoints{
    "",     "network-", "tsetlin-",  "seeds-",    "tree-",   "forest-",  "boost-",    "mlp-",
    "art-", "clique-",  "hopfield-", "capacity-", "artmap-", "compare-", "validity-", "lm-"};

std::string stored(const fs::path& name) {
  const std::string path = source_file("tests/stored" / name.filename());
  return fs::exists(path) ? path : source_file("datasets" / name.filename());
}

std::size_t choice(const std::string& bytes, std::size_t at) {
  return at < bytes.size() ? static_cast<unsigned char>(bytes[at]) : 0;
}

std::vector<Edit> edits_in(const std::string& bytes) {
  std::vector<Edit> edits;
  for (std::size_t at = 2; at + sizeof(Edit) <= bytes.size(); at += sizeof(Edit))
    std::memcpy(&edits.emplace_back(), &bytes[at], sizeof(Edit));
  return edits;
}

// The job's record names files where they once were.
void move_paths(Json& value, const Scratch& scratch) {
  if (value.is_structured()) {
    for (Json& member : value) move_paths(member, scratch);
  } else if (value.is_string() && value.get<std::string>().starts_with('/')) {
    const std::string path = stored(value.get<std::string>());
    value = fs::exists(path) ? path : scratch / "made.h5";
  }
}

// The second byte chooses the command. `other` is the file that goes with the one that is edited.
void use_edited(const Scratch& scratch, const std::string& bytes, const std::string& original,
                const std::string& other) {
  const std::string path = scratch / "edited.h5";
  fs::copy_file(original, path);
  std::vector<Edit> left = edits_in(bytes);
  std::erase_if(left, [&](const Edit& edit) { return make_edit(edit, path); });
  for (const Edit& edit : left) damage(edit, path);

  const auto output = [&](const char* name) { return Argument("output", scratch / name); };
  const std::vector<std::pair<std::string, Arguments>> commands{
      {"info", {{"file", path}}},
      {"predict", {{"model", path}, {"data", other}, {"votes", true}, output("out.csv")}},
      {"predict", {{"model", other}, {"data", path}, output("out.csv")}},
      {"recall", {{"model", path}, {"data", other}, output("out.csv")}},
      {"explain", {{"model", path}}},
      {"report", {{"file", path}, output("out.html")}},
      {"plot", {{"file", path}, output("out.svg")}},
      {"export", {{"model", path}, output("out.onnx")}},
      {"export", {{"model", path}, output("out.csv")}},
      {"query", {{"paving", path}, {"point", "0.5,0.5"}}},
      {"invert", {{"problem", other}, {"from", path}, {"eps", 0.002}}},
      {"invert", {{"problem", path}, {"class", "k1"}, {"domain", "-3:3"}, {"gap", 0.9}}},
      {"train tsetlin", {{"data", other}, {"from", path}, {"epochs", 1}}},
      {"train mlp", {{"data", other}, {"from", path}, {"epochs", 1}}},
      {"train art", {{"data", other}, {"from", path}}},
      {"export", {{"model", path}, output("out.c")}},
      {"evaluate", {{"model", path}, {"data", other}}},
      {"predict", {{"model", path}, {"data", other}, {"shap", true}, output("out.csv")}},
      {"verify", {{"query", path}, {"robust", other}, {"radius", "0.1"}}}};
  // The first 15 keep their numbers in the corpus.
  const std::size_t chosen =
      choice(bytes, 1) < 240 ? choice(bytes, 1) % 15 : 15 + choice(bytes, 1) % 4;
  try_command(commands[chosen].first, commands[chosen].second);
}

}  // namespace

void use_edited_model(const Scratch& scratch, const std::string& bytes) {
  const StoredModel& model = models.at(choice(bytes, 0) % models.size());
  use_edited(scratch, bytes, stored(model.file), stored(model.rows));
}

void use_edited_new_model(const Scratch& scratch, const std::string& bytes) {
  const std::string notes = source_file("tests/fuzz/corpus/text/notes.csv");
  const std::string table = stored("table-v1.h5"), images = stored("images-v1.h5");
  const std::string dated = stored("dated.csv"), iris = stored("iris.csv");
  const Argument few("clauses", 4), once("epochs", 1);
  const std::vector<std::pair<std::string, Arguments>> jobs{
      {"train tsetlin",
       {{"data", notes}, {"text", "1"}, {"header", "yes"}, {"multi-label", true}, few, once}},
      {"train tsetlin", {{"data", table}, {"coalesced", true}, few, once}},
      {"train tsetlin", {{"data", table}, {"fuzzy", 3}, few, once}},
      {"train tsetlin", {{"data", images}, {"edges", true}, few, once}},
      {"train boost", {{"data", dated}, {"rounds", 2}}},
      {"train boost", {{"data", iris}, {"label", "1"}, {"loss", "poisson"}, {"rounds", 2}}},
      {"train forest", {{"data", table}, {"trees", 2}}},
      {"train mlp", {{"data", table}, {"hidden", "3"}, once}},
      {"convert", {{"data", dated}}}};
  static const Scratch made;
  const std::size_t chosen = choice(bytes, 0) % jobs.size();
  auto [command, arguments] = jobs[chosen];
  const std::string file = made / (std::to_string(chosen) + ".h5");
  arguments.emplace_back("output", file);
  if (!fs::exists(file)) Session().run(command, arguments);
  use_edited(scratch, bytes, file, std::get<std::string>(arguments.front().value));
}

void resume_edited_checkpoint(const Scratch& scratch, const std::string& bytes) {
  const fs::path folder = scratch / "run";
  const std::string name = checkpoints.at(choice(bytes, 0) % checkpoints.size());
  fs::copy(stored(name + "checkpoint-v1"), folder, fs::copy_options::recursive);
  std::vector<fs::path> files;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file()) files.push_back(entry.path());
  }
  std::ranges::sort(files);
  const fs::path& manifest = files.front();
  edit_record(manifest, "job", [&](Json& job) { move_paths(job, scratch); });

  std::vector<std::string> digests(files.size());
  std::ranges::transform(files, digests.begin(),
                         [](const fs::path& path) { return Digest::of_file(path); });
  const auto file_of = [&](const Edit& edit) { return files[edit.file % files.size()]; };
  std::vector<Edit> left = edits_in(bytes);
  std::erase_if(left, [&](const Edit& edit) { return make_edit(edit, file_of(edit)); });
  for (const Edit& edit : left) {
    if (file_of(edit) != manifest) damage(edit, file_of(edit));
  }
  for (const char* list : {"shards", "segments"}) {
    edit_record(manifest, list, [&](Json& listed) {
      std::string text = listed.dump();
      for (std::size_t i = 1; i < files.size(); ++i)
        text = replaced(text, digests[i], Digest::of_file(files[i]));
      listed = Json::parse(text);
    });
  }
  for (const Edit& edit : left) {
    if (file_of(edit) == manifest) damage(edit, manifest);
  }
  if (choice(bytes, 1) % 8 == 1) return try_command("info", {{"file", folder}});
  try_command("resume", {{"checkpoint", folder}, {"output", scratch / "made.h5"}});
}

}  // namespace tessera::test
