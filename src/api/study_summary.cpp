#include "api/study_summary.hpp"

#include <fmt/core.h>

#include "api/commands.hpp"
#include "core/files.hpp"

namespace tessera {
namespace fs = std::filesystem;
namespace {

constexpr const char* file_name = "scaling.json";

}  // namespace

StudySummary StudySummary::read(const fs::path& folder) {
  if (!fs::exists(folder / "study.json"))
    throw InputError(folder.string() +
                     " holds no scaling study; for a checkpoint, use tessera info");
  const std::string cure = "give its tessera scale command again, with --collect";
  if (!fs::exists(folder / file_name))
    throw InputError(fmt::format("{} has no {} yet; {}", folder.string(), file_name, cure));
  try {
    const Json json = Json::parse(read_file(folder / file_name));
    StudySummary summary{json.at("title"),      json.at("job"),       json.at("weak"),
                         json.at("may_differ"), json.at("predicted"), {}};
    for (const Json& run : json.at("runs"))
      summary.runs.push_back({run.at("ranks"), run.at("size"), run.at("factor"), run.at("result")});
    if (!summary.runs.empty()) {
      static_cast<void>(summary.study());
      return summary;
    }
  } catch (const Json::exception&) {  // told below
  }
  throw InputError(fmt::format("{} is damaged; {}", (folder / file_name).string(), cure));
}

void StudySummary::write(const fs::path& folder) const {
  Json json{{"title", title},
            {"job", job},
            {"weak", is_weak},
            {"may_differ", may_differ},
            {"predicted", predicted}};
  for (const Study::Run& run : runs)
    json["runs"].push_back(
        {{"ranks", run.ranks}, {"size", run.size}, {"factor", run.factor}, {"result", run.result}});
  store::write_file(folder / file_name,
                    json.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n");
}

Study StudySummary::study() const { return {kind_of(job).scaling, is_weak, runs}; }

}  // namespace tessera
