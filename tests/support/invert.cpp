#include "tests/support/invert.hpp"

#include "api/commands.hpp"

namespace tessera::test {

Inversion invert(const std::string& problem, const Flags& flags) {
  const Command& command = *std::ranges::find(commands(), "invert", &Command::name);
  Options options = command.defaults();
  options.set("problem", problem).set("device", "cpu").set("threads", "1");
  for (const auto& [name, value] : flags) options.set(name, value);
  Cluster cluster;
  const Json json = command.run({cluster}, options).values;
  return {json["digest"],
          json["ending"].is_null() ? "" : json["ending"],
          json["volume"]["lower"],
          json["volume"]["upper"],
          json["gap"],
          json["reached"],
          json["boxes"]["inner"],
          json["boxes"]["outer"],
          json["boxes"]["boundary"],
          json["boxes_evaluated"],
          json["box_volume"]["inner"],
          json["box_volume"]["boundary"],
          json.value("estimate", Json::object())};
}

}  // namespace tessera::test
